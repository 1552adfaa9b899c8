import type { Unit } from "../domain/account/Quota.ts"

/** How the scripted account is billed. */
export interface Plan {
  readonly unit: Unit
  /** `Infinity` for no limit. For a seat in a pool, its own budget. */
  readonly allowed: number
  /** What other apps have used. */
  readonly used?: number
  /** Makes it a seat in an organization's pool of credits. */
  readonly pool?: "open" | "empty"
  /** Makes it the Free plan, which has only `auto`. */
  readonly free?: boolean
  /** By default the start of the next month. */
  readonly resetsAt?: Date
  /** Also bills the calls that come as BYOK, such as another runtime's. */
  readonly billsByok?: boolean
  /** False keeps the quota out of each reply's headers. */
  readonly quotaInReplies?: boolean
}

const resetOf = ({ resetsAt }: Plan, now = new Date()) =>
  (resetsAt ?? new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1))).toISOString()

export const hasQuota = ({ allowed, used = 0, pool }: Plan): boolean => pool !== "empty" && used < allowed

const standingOf = (plan: Plan) => {
  const { allowed, used = 0, pool, unit } = plan
  const unlimited = allowed === Infinity
  const remaining = unlimited ? 0 : allowed - used
  return {
    // GitHub calls a seat without a budget unlimited, with an entitlement of nothing.
    entitlement: unlimited ? (pool ? 0 : -1) : allowed,
    unlimited,
    remaining: Math.floor(remaining),
    quota_remaining: remaining,
    percent_remaining: unlimited ? 100 : allowed && (100 * Math.max(0, remaining)) / allowed,
    overage_count: Math.max(0, -remaining),
    overage_permitted: pool === "open",
    timestamp_utc: new Date().toISOString(),
    ...(unit === "credits" && {
      token_based_billing: true,
      has_quota: hasQuota(plan),
      credits_used: pool ? Math.ceil(used) : 0,
    }),
  }
}

/** The Free plan has no premium allowance, and limits its chat instead. */
const standingsOf = (plan: Plan) =>
  plan.free
    ? { chat: standingOf(plan), premium_interactions: standingOf({ unit: plan.unit, allowed: 0 }) }
    : { chat: standingOf({ unit: plan.unit, allowed: Infinity }), premium_interactions: standingOf(plan) }

/** A plan as GitHub's `/copilot_internal/user` has it. */
export const userFields = (plan: Plan): object => ({
  ...(plan.pool && { copilot_plan: "business", access_type_sku: "copilot_for_business_seat_quota" }),
  ...(plan.free && { access_type_sku: "free_limited_copilot" }),
  ...(plan.unit === "credits" && { token_based_billing: true }),
  quota_reset_date_utc: resetOf(plan),
  quota_snapshots: standingsOf(plan),
})

/** A plan as the headers of a model's reply have it. */
export const quotaHeaders = (plan: Plan): Record<string, string> =>
  Object.fromEntries(
    Object.entries(plan.quotaInReplies === false ? {} : standingsOf(plan)).map(([name, standing]) => {
      const { unlimited, entitlement, percent_remaining: rem, overage_count: ov } = standing
      const fields = { ent: `${unlimited ? -1 : entitlement}`, rem: `${rem}`, ov: `${ov}`, rst: resetOf(plan) }
      return [`x-quota-snapshot-${name}`, new URLSearchParams(fields).toString()]
    }),
  )
