import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { maybe } from "../json/nullable.ts"

/** What GitHub counts against an account's allowance. */
export const Unit = Schema.Literals(["credits", "premium-requests"])
export type Unit = typeof Unit.Type

/** An account's allowance for this billing period, in the unit of its plan. */
export interface Allowance {
  readonly allowed: number
  /** By all of the account's apps. It is over `allowed` where the plan lets the account go on. */
  readonly used: number
  readonly left: number
}

/** A seat's part in the pool of credits that its organization shares. GitHub does not say how large that is. */
export interface Pool {
  /** The credits that this seat has used in the billing period. */
  readonly used: number | undefined
  /** False once the pool is empty, or the seat's own budget is spent. */
  readonly mayGoOn: boolean
}

/** What GitHub says of an account. A field is undefined where it says nothing. */
export interface Quota {
  readonly login: string | undefined
  readonly plan: string | undefined
  readonly unit: Unit | undefined
  /** For a seat in a pool, its own budget. Undefined for a seat without one, and for an unlimited plan. */
  readonly allowance: Allowance | undefined
  readonly pool?: Pool | undefined
  readonly resetsAt: Date | undefined
}

export const unknownQuota: Quota = {
  login: undefined,
  plan: undefined,
  unit: undefined,
  allowance: undefined,
  resetsAt: undefined,
}

export const shareUsed = ({ used, allowed }: Allowance): number => used / allowed

export const isUsedUp = ({ pool, allowance }: Quota): boolean => (pool ? !pool.mayGoOn : allowance?.left === 0)

/** One of an account's quotas, in GitHub's words. */
const Standing = Schema.Struct({
  entitlement: Schema.Number,
  unlimited: maybe(Schema.Boolean),
  quota_remaining: maybe(Schema.Number),
  remaining: maybe(Schema.Number),
  percent_remaining: maybe(Schema.Number),
  overage_count: maybe(Schema.Number),
  has_quota: maybe(Schema.Boolean),
  token_based_billing: maybe(Schema.Boolean),
  credits_used: maybe(Schema.Number),
})
type Standing = typeof Standing.Type

const byName = <A, I>(schema: Schema.Codec<A, I>) =>
  Schema.Struct({ premium_interactions: maybe(schema), chat: maybe(schema) })

const decodeUser = Schema.decodeUnknownOption(
  Schema.Struct({
    login: maybe(Schema.String),
    copilot_plan: maybe(Schema.String),
    token_based_billing: maybe(Schema.Boolean),
    quota_reset_date_utc: maybe(Schema.String),
    quota_reset_date: maybe(Schema.String),
    limited_user_reset_date: maybe(Schema.String),
    quota_snapshots: Schema.optional(Schema.Unknown),
  }),
)
const decodeStandings = Schema.decodeUnknownOption(byName(Standing))

/** The same in the runtime's words, which round what is left. */
const Snapshot = Schema.Struct({
  isUnlimitedEntitlement: maybe(Schema.Boolean),
  entitlementRequests: Schema.Number,
  remainingPercentage: Schema.Number,
  overage: maybe(Schema.Number),
  hasQuota: maybe(Schema.Boolean),
  tokenBasedBilling: maybe(Schema.Boolean),
  resetDate: maybe(Schema.String),
})
const decodeSnapshots = Schema.decodeUnknownOption(byName(Snapshot))

const standingOf = (snapshot: typeof Snapshot.Type) => ({
  entitlement: snapshot.entitlementRequests,
  unlimited: snapshot.isUnlimitedEntitlement ?? false,
  percent_remaining: snapshot.remainingPercentage,
  overage_count: snapshot.overage ?? 0,
  has_quota: snapshot.hasQuota ?? true,
  token_based_billing: snapshot.tokenBasedBilling ?? false,
  resetDate: snapshot.resetDate,
})

/** The quota that limits the account. A free plan has no premium allowance, and limits its chat instead. */
const limiting = <S extends Standing>(premium: S | undefined, chat: S | undefined) =>
  !premium?.unlimited && !premium?.entitlement && chat?.entitlement ? chat : premium

const inSnapshots = (snapshots: unknown) => {
  const { premium_interactions: premium, chat } = Option.getOrUndefined(decodeSnapshots(snapshots)) ?? {}
  return limiting(premium && standingOf(premium), chat && standingOf(chat))
}

const allowanceOf = (standing: Standing): Allowance | undefined => {
  const { entitlement: allowed, unlimited, percent_remaining: percent = 100, overage_count: overage = 0 } = standing
  if (unlimited || allowed <= 0) return undefined
  const remaining = standing.quota_remaining ?? standing.remaining ?? Math.round(allowed * percent * 1e4) / 1e6
  const left = Math.max(0, remaining)
  return { allowed, left, used: allowed - left + Math.max(overage, -remaining) }
}

/** GitHub calls a seat with no budget of its own unlimited, even when the pool is empty. Only `has_quota` tells. */
const poolOf = (standing: Standing, plan: string | undefined): Pool | undefined => {
  const isSeat = plan ? /business|enterprise/i.test(plan) : standing.unlimited && standing.entitlement === 0
  if (!isSeat) return undefined
  return { used: standing.credits_used ?? allowanceOf(standing)?.used, mayGoOn: standing.has_quota !== false }
}

const dateOf = (text: string | undefined) =>
  Option.getOrUndefined(Schema.decodeUnknownOption(Schema.DateFromString)(text))

/** From GitHub's answer about the user. The runtime's snapshots serve where it does not show that answer. */
export const quotaOf = (copilotUser: unknown, snapshots?: unknown): Quota => {
  const user = Option.getOrUndefined(decodeUser(copilotUser))
  const { premium_interactions: premium, chat } = Option.getOrUndefined(decodeStandings(user?.quota_snapshots)) ?? {}
  const standing = limiting(premium, chat) ?? inSnapshots(snapshots)
  const byToken = standing?.token_based_billing || user?.token_based_billing
  const pool = standing && byToken && poolOf(standing, user?.copilot_plan)
  return {
    login: user?.login,
    plan: user?.copilot_plan,
    unit: byToken ? "credits" : standing && "premium-requests",
    allowance: standing && allowanceOf(standing),
    ...(pool && { pool }),
    // A snapshot's `resetDate` is the time of the lookup.
    resetsAt: dateOf(user?.quota_reset_date_utc ?? user?.quota_reset_date ?? user?.limited_user_reset_date),
  }
}

/** The quota as the headers of a model's reply have it. They name no plan, so that is taken from `known`. */
export const quotaInReply = (known: Quota, snapshots: unknown): Quota | undefined => {
  const standing = inSnapshots(snapshots)
  if (!standing) return undefined
  const allowance = allowanceOf(standing)
  return {
    ...known,
    allowance,
    ...(known.pool && { pool: { used: allowance?.used, mayGoOn: standing.has_quota } }),
    resetsAt: dateOf(standing.resetDate) ?? known.resetsAt,
  }
}
