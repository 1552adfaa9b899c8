import * as Struct from "effect/Struct"
import type { Unit } from "./Quota.ts"

export const reasoningEfforts = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const
export type ReasoningEffort = (typeof reasoningEfforts)[number]

/** Many models have two limits on a request. The long one has prices of its own, and holds only if it is asked for. */
export const contextTiers = ["default", "long_context"] as const
export type ContextTier = (typeof contextTiers)[number]

/** What `auto` prefers when it chooses a model. */
export const autoTiers = ["efficiency", "balance", "intelligence"] as const
export type AutoTier = (typeof autoTiers)[number]

/** What the runtime assumes of a model whose limit it is not told. */
export const defaultPromptLimit = 128_000

/** A model that an account may use. */
export interface AccountModel {
  readonly id: string
  readonly name: string
  readonly efforts: ReadonlyArray<string>
  readonly vision: boolean
  /** Its wire can hold a reply to a JSON Schema. */
  readonly structuredOutputs?: boolean | undefined
  readonly contextWindow: number | undefined
  /** In the default tier. */
  readonly promptLimit: number | undefined
  /** On `auto`: the account's other models. It may also pick one that GitHub does not list. */
  readonly choices?: ReadonlyArray<Pick<AccountModel, "id" | "efforts" | "promptLimit" | "longContext">> | undefined
  /** What holds with `contextTier: "long_context"`, if the model has that tier. */
  readonly longContext?: { readonly promptLimit: number | undefined; readonly prices?: Prices | undefined } | undefined
}

/** A model that GitHub lists for an account. */
export interface ListedModel extends AccountModel {
  /** By a policy of the account or its organization. */
  readonly disabled: boolean
  /** In credits for a million tokens, on a plan that bills credits. */
  readonly prices?: Prices | undefined
  /** The premium requests that one prompt counts as, on a plan that counts those. */
  readonly multiplier?: number | undefined
  /** What `auto` takes off the price of the model that it picks, where GitHub says. */
  readonly discountPercent?: number | undefined
}

/** The fix for a model that a policy has disabled. */
export const howToEnable = "Enable it in the Copilot settings on GitHub, or ask the organization's owner to."

export interface Prices {
  readonly input: number
  readonly cachedInput?: number | undefined
  /** For input that is written to the cache, in place of `input`. Undefined if that costs no more. */
  readonly cacheWrite?: number | undefined
  readonly output: number
}

export const findModel = <Model extends Pick<AccountModel, "id">>(
  models: ReadonlyArray<Model>,
  typed: string,
): Model | undefined => models.find((model) => model.id.toLowerCase() === typed.toLowerCase())

/** The model with the limit and the prices of a tier. */
export const inTier = <Model extends Pick<AccountModel, "longContext">>(
  model: Model,
  tier: ContextTier | undefined,
): Model => (tier === "long_context" ? { ...model, ...model.longContext } : model)

/** The most tokens of a request. `auto` goes by the model that it last chose, which may have been in another tier. */
export const promptLimitOf = (
  model: Partial<Pick<AccountModel, "promptLimit" | "longContext" | "choices">>,
  tier: ContextTier | undefined,
  chosen: { readonly model: string; readonly promptLimit?: number | undefined } | undefined,
): number => {
  const listed = model.choices ? model.choices.find(({ id }) => id === chosen?.model) : model
  return (listed && inTier(listed, tier).promptLimit) || (model.choices && chosen?.promptLimit) || defaultPromptLimit
}

export const costsNothing = ({ prices, multiplier }: ListedModel, unit: Unit | undefined): boolean =>
  unit === "premium-requests" ? multiplier === 0 : prices?.input === 0 && prices.output === 0

const usualEfforts: ReadonlyArray<string> = ["low", "medium", "high"]

/** A Free or Student plan has only `auto`, and does not say what that chooses from. */
const unlistedChoice = { efforts: usualEfforts, vision: true, structuredOutputs: false }

/**
 * GitHub says nothing of what `auto` can do, so it gets the abilities of the models that it chooses from.
 * The runtime drops an effort that the chosen one lacks. So a rare effort counts only if all that reason have it.
 */
export const withAuto = <Model extends AccountModel & { readonly disabled?: boolean }>(
  models: ReadonlyArray<Model>,
): Array<Model> => {
  const listed = models.filter(({ id, disabled }) => id !== "auto" && !disabled)
  const choices = listed.length > 0 ? listed : [unlistedChoice]
  const reasoning = choices.filter(({ efforts }) => efforts.length > 0)
  const efforts = reasoningEfforts.filter((effort) => {
    const offering = reasoning.filter((model) => model.efforts.includes(effort)).length
    return offering > 0 && (usualEfforts.includes(effort) || offering === reasoning.length)
  })
  const vision = choices.some((model) => model.vision)
  const structuredOutputs = choices.every((model) => model.structuredOutputs)
  const limits = listed.map((model) => Struct.pick(model, ["id", "efforts", "promptLimit", "longContext"]))
  const abilities = { efforts, vision, structuredOutputs, choices: limits }
  return models.map((model) => (model.id === "auto" ? { ...model, ...abilities } : model))
}

/**
 * The runtime fails the turn on an effort that the model lacks: take the nearest one below, else the lowest.
 * Someone who asks for a little reasoning does not get none.
 */
export const clampEffort = (wanted: ReasoningEffort | undefined, model: AccountModel): ReasoningEffort | undefined => {
  if (!wanted) return undefined
  const offered = reasoningEfforts.filter(
    (effort) => model.efforts.includes(effort) && (effort !== "none" || wanted === "none"),
  )
  return (
    offered.findLast((effort) => reasoningEfforts.indexOf(effort) <= reasoningEfforts.indexOf(wanted)) ?? offered[0]
  )
}
