import { digest } from "../domain/digest.ts"
import type { Prices } from "../domain/Model.ts"
import type { Unit } from "../domain/Quota.ts"
import { accountModels, type ModelRequest, type Reply, tokensIn } from "./Script.ts"

/** A model that the scripted account has besides its own. */
export interface ExtraModel {
  readonly id: string
  readonly contextWindow?: number
  readonly promptLimit?: number
  readonly wire?: "completions" | "responses" | "messages"
  readonly efforts?: ReadonlyArray<string>
  readonly prices?: Prices
  readonly multiplier?: number
  readonly disabled?: boolean
  readonly structuredOutputs?: boolean
}

/** How the scripted account is billed. */
export interface Plan {
  readonly unit: Unit
  /** `Infinity` for no limit. */
  readonly allowed: number
  /** What other apps have used. */
  readonly used?: number
  /** By default the start of the next month. */
  readonly resetsAt?: Date
  /** False keeps the quota out of each reply's headers. */
  readonly quotaInReplies?: boolean
}

/** One model call that the scripted account has billed, in the unit of its plan. */
export interface Bill {
  readonly model: string
  readonly amount: number
  readonly usage: Reply["usage"]
}

const usualPrices: Prices = { input: 100, cachedInput: 10, output: 500 }

const endpoints = { completions: "/chat/completions", responses: "/responses", messages: "/v1/messages" }

const catalogEntry = (model: ExtraModel) => {
  const { id, efforts = [], wire = "completions", prices = usualPrices, multiplier = 1 } = model
  const { contextWindow = 128_000, promptLimit = 120_000 } = model
  const tier = { input_price: prices.input, cache_read_price: prices.cachedInput, output_price: prices.output }
  return {
    id,
    name: id,
    object: "model",
    model_picker_enabled: true,
    supported_endpoints: [endpoints[wire]],
    billing: { multiplier, token_prices: { batch_size: 1e6, default: tier } },
    ...(model.disabled && { policy: { state: "disabled" } }),
    capabilities: {
      type: "chat",
      supports: {
        vision: true,
        tool_calls: true,
        streaming: true,
        structured_outputs: model.structuredOutputs ?? true,
        ...(efforts.length > 0 && { reasoning_effort: efforts }),
      },
      limits: { max_context_window_tokens: contextWindow, max_prompt_tokens: promptLimit, max_output_tokens: 8000 },
    },
  }
}

const nextMonth = (now = new Date()) => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1))

/** GitHub's side of a subscription: its models, its quota, and the bill for each model call. */
export const makeAccount = (extraModels: ReadonlyArray<ExtraModel>) => {
  const models: Array<ExtraModel> = [...accountModels, ...extraModels]
  const bills: Array<Bill> = []
  const prefixes = new Set<string>()
  let plan: Plan | undefined
  let chosen = accountModels[0]?.id

  const standing = ({ allowed, used = 0, resetsAt = nextMonth() }: Plan) => {
    const remaining = bills.reduce((left, { amount }) => left - amount, allowed - used)
    const resets = resetsAt.toISOString()
    return allowed === Infinity
      ? { entitlement: -1, remaining: 0, percent: 100, overage: 0, resets }
      : {
          entitlement: allowed,
          remaining,
          percent: (100 * Math.max(0, remaining)) / allowed,
          overage: Math.max(0, -remaining),
          resets,
        }
  }

  const quotaFields = (current: Plan) => {
    const { entitlement, remaining, percent, overage, resets } = standing(current)
    const premium_interactions = {
      entitlement,
      unlimited: entitlement < 0,
      remaining: Math.floor(remaining),
      quota_remaining: remaining,
      percent_remaining: percent,
      overage_count: overage,
      token_based_billing: current.unit === "credits",
      timestamp_utc: new Date().toISOString(),
    }
    return { quota_reset_date_utc: resets, quota_snapshots: { premium_interactions } }
  }

  /** What the runtime asks GitHub before its first model call. */
  const answer = (path: string, url: string): object | undefined => {
    if (path === "/models") return { data: models.map(catalogEntry) }
    if (path === "/copilot_internal/user")
      return { login: "scripted", copilot_plan: "individual", endpoints: { api: url }, ...(plan && quotaFields(plan)) }
    const selected = models.find(({ id }) => id === chosen)
    return path === "/auto" && selected
      ? { selected_model: catalogEntry(selected), session_token: "scripted", expires_at: 4_000_000_000 }
      : undefined
  }

  /** A token is four characters, and the longest start that this model has been sent before comes from the cache. */
  const countTokens = ({ model, system, tools, messages }: ModelRequest) => {
    let [prefix, input, cached] = [model, 0, 0]
    for (const part of [{ system, tools }, ...messages]) {
      prefix = digest(prefix, part)
      input += tokensIn(part)
      if (prefixes.has(prefix)) cached = input
      prefixes.add(prefix)
    }
    return { input, cached }
  }

  /** Undefined for a call that the plan has no part in, such as one on BYOK. */
  const open = (request: ModelRequest) => {
    if (!plan || !request.headers["copilot-integration-id"]) return undefined
    const { unit, allowed, quotaInReplies = true } = plan
    const { prices = usualPrices, multiplier = 1 } = models.find(({ id }) => id === request.model) ?? {}
    const isFree = unit === "credits" ? prices.input + prices.output === 0 : multiplier === 0
    const current = plan

    /** The reply with its cost. `record` is for when the client has been sent that. */
    const price = (reply: Reply) => {
      const { input, cached, output } = reply.usage
      const perMillion =
        (input - cached) * prices.input + cached * (prices.cachedInput ?? prices.input) + output * prices.output
      const credits = reply.credits ?? perMillion / 1e6
      const requests = request.headers["x-initiator"] === "user" ? multiplier : 0
      const bill = { model: request.model, usage: reply.usage, amount: unit === "credits" ? credits : requests }
      const { entitlement, percent, overage, resets } = standing({
        ...current,
        used: (current.used ?? 0) + bill.amount,
      })
      const snapshot = new URLSearchParams({ ent: `${entitlement}`, rem: `${percent}`, ov: `${overage}`, rst: resets })
      return {
        reply: { ...reply, credits },
        headers: quotaInReplies ? { "x-quota-snapshot-premium_interactions": snapshot.toString() } : {},
        record: () => void bills.push(bill),
      }
    }
    const usedUp = !isFree && allowed !== Infinity && standing(plan).remaining <= 0
    return { usedUp, price, tokens: usedUp ? undefined : countTokens(request) }
  }

  return {
    answer,
    open,
    bills,
    bill: (next: Plan | undefined) => {
      plan = next
      bills.length = 0
    },
    addModel: (model: ExtraModel) => {
      if (!models.some(({ id }) => id === model.id)) models.push(model)
    },
    chooseForAuto: (model: string) => void (chosen = model),
  }
}
