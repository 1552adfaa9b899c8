import { digest } from "../domain/digest.ts"
import { catalogEntry, type ExtraModel, pricesFor } from "./catalog.ts"
import { hasQuota, type Plan, quotaHeaders, userFields } from "./plan.ts"
import { accountModels, type ModelRequest, type Reply, tokensIn } from "./Script.ts"

/** One model call that the scripted account has billed, in the unit of its plan. */
export interface Bill {
  readonly model: string
  readonly amount: number
  readonly usage: Reply["usage"]
}

const noQuota = { status: 402, code: "quota_exceeded", message: "You have no quota" }
const notOnPlan = { status: 400, code: "model_not_supported", message: "The requested model is not supported." }

const creditsFor = (model: ExtraModel, { input, cached, written = 0, output }: Reply["usage"]) => {
  const prices = pricesFor(model, input)
  const { cachedInput = prices.input, cacheWrite = prices.input } = prices
  const plain = input - cached - written
  return (plain * prices.input + cached * cachedInput + written * cacheWrite + output * prices.output) / 1e6
}

/** GitHub's side of a subscription: its models, its quota, and the bill for each model call. */
export const makeAccount = (extraModels: ReadonlyArray<ExtraModel>) => {
  const models: Array<ExtraModel> = [...accountModels, ...extraModels]
  const bills: Array<Bill> = []
  const prefixes = new Set<string>()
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
    return path === "/auto" && selected
      ? { selected_model: entryOf(selected), session_token: "scripted", expires_at: 4_000_000_000 }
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
    const { input, cached } = countTokens(request)
    return { price, tokens: { input, cached, ...(prices.cacheWrite && { written: input - cached }) } }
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
