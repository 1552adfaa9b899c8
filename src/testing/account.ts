import { catalogEntry, type ExtraModel, pricesFor } from "./catalog.ts"
import { hasQuota, type Plan, quotaHeaders, userFields } from "./plan.ts"
import { makePromptCache } from "./promptCache.ts"
import { accountModels, type ModelRequest, type Reply } from "./Script.ts"

/** One model call that the scripted account has billed, in the unit of its plan. */
export interface Bill {
  readonly model: string
  readonly amount: number
  readonly usage: Reply["usage"]
}

const noQuota = { status: 402, code: "quota_exceeded", message: "You have no quota" }
const notOnPlan = { status: 400, code: "model_not_supported", message: "The requested model is not supported." }

const creditsFor = (model: ExtraModel, usage: Reply["usage"]) => {
  const { input, cached, written = 0, writtenForAnHour: long = 0, output } = usage
  const prices = pricesFor(model, input)
  const { cachedInput = prices.input, cacheWrite = prices.input } = prices
  const plain = input - cached - written
  const writes = (written - long) * cacheWrite + long * 2 * prices.input
  return (plain * prices.input + cached * cachedInput + writes + output * prices.output) / 1e6
}

/** GitHub's side of a subscription: its models, its quota, and the bill for each model call. */
export const makeAccount = (extraModels: ReadonlyArray<ExtraModel>) => {
  const models: Array<ExtraModel> = [...accountModels, ...extraModels]
  const bills: Array<Bill> = []
  let clockShift = 0
  const countTokens = makePromptCache(() => Date.now() + clockShift)
  let plan: Plan | undefined
  let chosen = accountModels[0]?.id

  /** The plan with all that has been billed under it, and `more`. */
  const spent = (given: Plan, more = 0): Plan => ({
    ...given,
    used: bills.reduce((sum, { amount }) => sum + amount, (given.used ?? 0) + more),
  })
  const entryOf = (model: ExtraModel) => catalogEntry(model, !plan?.free)

  /** What the runtime asks GitHub before its first model call. */
  const answer = (path: string, url: string): object | undefined => {
    if (path === "/models") return { data: models.map(entryOf) }
    if (path === "/copilot_internal/user")
      return {
        login: "scripted",
        copilot_plan: "individual",
        endpoints: { api: url },
        ...(plan && userFields(spent(plan))),
      }
    const selected = models.find(({ id }) => id === chosen)
    const session = { session_token: "scripted", expires_at: 4_000_000_000 }
    if (selected && path === "/models/session")
      return { available_models: [selected.id], selected_model: selected.id, ...session }
    return selected && path === "/auto" ? { selected_model: entryOf(selected), ...session } : undefined
  }

  /** Undefined for a call that the plan has no part in, such as one on BYOK. */
  const open = (request: ModelRequest) => {
    const { headers, url, body } = request
    if (!plan || !(plan.billsByok || headers["copilot-integration-id"])) return undefined
    const current = plan
    const model = models.find(({ id }) => id === request.model) ?? { id: request.model }
    const { multiplier = 1 } = model
    const prices = pricesFor(model, 0)
    const isFree = current.unit === "credits" ? prices.input + prices.output === 0 : multiplier === 0
    // The runtime sends this header with the model that `auto` has picked.
    if (current.free && !request.headers["copilot-session-token"]) return { refusal: notOnPlan }
    if (!isFree && !hasQuota(spent(current))) return { refusal: noQuota }

    /** The reply with its cost. `record` is for when the client has been sent that. */
    const price = (reply: Reply) => {
      const credits = reply.credits ?? creditsFor(model, reply.usage)
      const requests = request.headers["x-initiator"] === "user" ? multiplier : 0
      const bill = { model: request.model, usage: reply.usage, amount: current.unit === "credits" ? credits : requests }
      return {
        reply: { ...reply, credits },
        headers: quotaHeaders(spent(current, bill.amount)),
        record: () => void bills.push(bill),
      }
    }
    const tokens = countTokens(headers["x-api-key"] ?? headers["authorization"], model, url, body)
    return typeof tokens === "string"
      ? { refusal: { status: 400, code: "invalid_request_error", message: tokens } }
      : { price, tokens }
  }

  const addModel = (model: ExtraModel) => {
    if (!models.some(({ id }) => id === model.id)) models.push(model)
  }

  return {
    answer,
    open,
    bills,
    bill: (next: Plan | undefined) => {
      plan = next
      bills.length = 0
    },
    moveClock: (minutes: number) => void (clockShift += minutes * 60_000),
    addModel,
    chooseForAuto: (id: string) => addModel({ id: (chosen = id) }),
  }
}
