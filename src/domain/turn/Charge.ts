import * as Schema from "effect/Schema"
import { type Quota, quotaInReply, type Unit } from "../account/Quota.ts"
import type { Usage } from "./Usage.ts"

/** What the runtime reports of model calls. An account is billed only one of the two. */
export const Cost = Schema.Struct({
  premiumRequests: Schema.Finite,
  /** A billion of these are one AI credit. */
  nanoAiu: Schema.Finite,
})
export type Cost = typeof Cost.Type

export const noCost: Cost = { premiumRequests: 0, nanoAiu: 0 }

export const addCost = (a: Cost, b: Cost): Cost => ({
  premiumRequests: a.premiumRequests + b.premiumRequests,
  nanoAiu: a.nanoAiu + b.nanoAiu,
})

const nanoAiuPerCredit = 1e9

/** One model call, as the runtime reports it. */
export interface CallReport {
  readonly model: string
  readonly usage: Usage
  readonly premiumRequests: number
  /** Undefined if the reply did not say. */
  readonly nanoAiu: number | undefined
  readonly promptLimit?: number | undefined
  readonly quotaSnapshots?: unknown
  readonly summary?: boolean | undefined
  readonly cacheMinutes?: number | undefined
}

/** One model call, and what GitHub billed for it. */
export interface Charge {
  /** The model that answered, which tells what `auto` chose. */
  readonly model: string
  readonly usage: Usage
  readonly cost: Cost
  /** The figure that counts against the allowance. Undefined on BYOK, and where GitHub reported none. */
  readonly billed: { readonly unit: Unit; readonly amount: number } | undefined
  /** The call made a summary of the conversation. */
  readonly summary: boolean
  /** The most tokens that the model takes in a request. */
  readonly promptLimit: number | undefined
  /** How long Claude keeps the request in its cache. */
  readonly cacheMinutes?: number | undefined
  /** The account's quota, if the reply came with it. */
  readonly quota: Quota | undefined
}

/** The runtime counts premium requests on any plan, so they are the bill only where the plan is known to count them. */
const billedOf = ({ premiumRequests, nanoAiu }: CallReport, { unit }: Quota): Charge["billed"] => {
  if (unit === "premium-requests") return { unit, amount: premiumRequests }
  return nanoAiu === undefined ? undefined : { unit: "credits", amount: nanoAiu / nanoAiuPerCredit }
}

/** `account` is undefined on BYOK. */
export const chargeOf = (call: CallReport, account: Quota | undefined): Charge => {
  const billed = account && billedOf(call, account)
  return {
    model: call.model,
    usage: call.usage,
    cost: { premiumRequests: call.premiumRequests, nanoAiu: call.nanoAiu ?? 0 },
    billed,
    summary: call.summary ?? false,
    promptLimit: call.promptLimit,
    ...(call.cacheMinutes !== undefined && { cacheMinutes: call.cacheMinutes }),
    quota: account && quotaInReply({ ...account, unit: account.unit ?? billed?.unit }, call.quotaSnapshots),
  }
}

/** Whether a call looks as if the account had another plan by now. Only GitHub's answer about the user can tell. */
export const suggestsNewPlan = ({ nanoAiu, quotaSnapshots }: CallReport, account: Quota): boolean => {
  const { allowance } = quotaInReply(account, quotaSnapshots) ?? account
  const fitsUnit = (account.unit === "credits") === (nanoAiu !== undefined)
  return account.unit !== undefined && (!fitsUnit || allowance?.allowed !== account.allowance?.allowed)
}

export const creditsIn = ({ billed }: Pick<Charge, "billed">): number | undefined =>
  billed?.unit === "credits" ? billed.amount : undefined

export const creditsOf = (charges: ReadonlyArray<Charge>): number =>
  charges.reduce((sum, charge) => sum + (creditsIn(charge) ?? 0), 0)
