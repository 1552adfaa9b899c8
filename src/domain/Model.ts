export const reasoningEfforts = ["low", "medium", "high", "xhigh"] as const
export type ReasoningEffort = (typeof reasoningEfforts)[number]

/** What the runtime assumes of a model whose limit it is not told. */
export const defaultPromptLimit = 128_000

/** A model that an account may use. */
export interface AccountModel {
  readonly id: string
  readonly name: string
  readonly efforts: ReadonlyArray<string>
  readonly vision: boolean
  readonly contextWindow: number | undefined
  readonly promptLimit: number | undefined
}

/** A model that GitHub lists for an account. */
export interface ListedModel extends AccountModel {
  /** By a policy of the account or its organization. */
  readonly disabled: boolean
}

export const findModel = <Model extends AccountModel>(models: ReadonlyArray<Model>, typed: string): Model | undefined =>
  models.find((model) => model.id.toLowerCase() === typed.toLowerCase())

/** The runtime fails the turn on an effort that the model lacks: take the nearest one below, else the lowest. */
export const clampEffort = (wanted: ReasoningEffort | undefined, model: AccountModel): ReasoningEffort | undefined => {
  if (!wanted) return undefined
  const offered = reasoningEfforts.filter((effort) => model.efforts.includes(effort))
  return (
    offered.findLast((effort) => reasoningEfforts.indexOf(effort) <= reasoningEfforts.indexOf(wanted)) ?? offered[0]
  )
}
