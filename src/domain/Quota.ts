import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { maybe } from "./maybe.ts"

/** What GitHub counts against an account's allowance. */
export const Unit = Schema.Literal("credits", "premium-requests")
export type Unit = typeof Unit.Type

/** An account's allowance for this billing period, in the unit of its plan. */
export interface Allowance {
  readonly allowed: number
  /** By all of the account's apps. It is over `allowed` where the plan lets the account go on. */
  readonly used: number
  readonly left: number
}

/** What GitHub says of an account. A field is undefined where it says nothing. */
export interface Quota {
  readonly login: string | undefined
  readonly plan: string | undefined
  readonly unit: Unit | undefined
  /** Undefined for an unlimited plan too. */
  readonly allowance: Allowance | undefined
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

const byName = <A, I>(schema: Schema.Schema<A, I>) =>
  Schema.Struct({ premium_interactions: maybe(schema), chat: maybe(schema) })

const decodeSnapshots = Schema.decodeUnknownOption(
  byName(
    Schema.Struct({
      isUnlimitedEntitlement: maybe(Schema.Boolean),
      entitlementRequests: Schema.Number,
      usedRequests: Schema.Number,
      remainingPercentage: Schema.Number,
      overage: maybe(Schema.Number),
      tokenBasedBilling: maybe(Schema.Boolean),
      resetDate: maybe(Schema.String),
    }),
  ),
)

const decodeUser = Schema.decodeUnknownOption(
  Schema.Struct({
    login: maybe(Schema.String),
    copilot_plan: maybe(Schema.String),
    token_based_billing: maybe(Schema.Boolean),
    quota_reset_date_utc: maybe(Schema.String),
    quota_reset_date: maybe(Schema.String),
    limited_user_reset_date: maybe(Schema.String),
    quota_snapshots: maybe(
      byName(Schema.Struct({ quota_remaining: maybe(Schema.Number), remaining: maybe(Schema.Number) })),
    ),
  }),
)

const dateOf = (text: string | undefined) => Option.getOrUndefined(Schema.decodeUnknownOption(Schema.Date)(text))

/** The snapshot that limits the account. A free plan has no premium allowance, and limits its chat instead. */
const limiting = (snapshots: unknown) => {
  const { premium_interactions: premium, chat } = Option.getOrUndefined(decodeSnapshots(snapshots)) ?? {}
  const isFree = !premium?.isUnlimitedEntitlement && !premium?.entitlementRequests && chat?.entitlementRequests
  const snapshot = isFree ? chat : premium
  return snapshot && { ...snapshot, name: isFree ? ("chat" as const) : ("premium_interactions" as const) }
}

type Snapshot = NonNullable<ReturnType<typeof limiting>>

const allowanceOf = (snapshot: Snapshot, remaining: number): Allowance | undefined => {
  const { entitlementRequests: allowed, overage = 0 } = snapshot
  if (snapshot.isUnlimitedEntitlement || allowed <= 0) return undefined
  const left = Math.max(0, remaining)
  return { allowed, left, used: allowed - left + Math.max(overage, -remaining) }
}

/**
 * From the runtime's snapshots, and GitHub's own answer about the user where the runtime shows it.
 * The snapshots round what is left, and their `resetDate` is the time of the lookup, so neither is used if avoidable.
 */
export const quotaOf = (snapshots: unknown, copilotUser: unknown): Quota => {
  const user = Option.getOrUndefined(decodeUser(copilotUser))
  const snapshot = limiting(snapshots)
  const exact = snapshot && user?.quota_snapshots?.[snapshot.name]
  const remaining = exact?.quota_remaining ?? exact?.remaining
  const byToken = snapshot?.tokenBasedBilling ?? user?.token_based_billing
  return {
    login: user?.login,
    plan: user?.copilot_plan,
    unit: byToken ? "credits" : snapshot && "premium-requests",
    allowance: snapshot && allowanceOf(snapshot, remaining ?? snapshot.entitlementRequests - snapshot.usedRequests),
    resetsAt: dateOf(user?.quota_reset_date_utc ?? user?.quota_reset_date ?? user?.limited_user_reset_date),
  }
}

/** The quota as the headers of a model's reply have it. They name no plan, so that is taken from `known`. */
export const quotaInReply = (known: Quota, snapshots: unknown): Quota | undefined => {
  const snapshot = limiting(snapshots)
  if (!snapshot) return undefined
  const remaining = Math.round(snapshot.entitlementRequests * snapshot.remainingPercentage * 1e4) / 1e6
  return {
    ...known,
    allowance: allowanceOf(snapshot, remaining),
    resetsAt: dateOf(snapshot.resetDate) ?? known.resetsAt,
  }
}
