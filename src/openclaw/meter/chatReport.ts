import * as Order from "effect/Order"
import { type ContextTier, costsNothing, type ListedModel, type Prices } from "../../domain/account/Model.ts"
import type { Pool, Quota, Unit } from "../../domain/account/Quota.ts"
import { addUsage, inputOf, noUsage } from "../../domain/turn/Usage.ts"
import { usageSum } from "../transcript/messages.ts"
import { isOnSubscription, type LedgerLine, totalOf, unitOf } from "./LedgerLine.ts"
import { whyMissed } from "./miss.ts"
import * as words from "./words.ts"

// What `/copilot` answers: short lines of plain text, so that a phone neither wraps nor formats them.

const costOf = (lines: ReadonlyArray<LedgerLine>) =>
  lines.every(({ byok }) => byok) ? "not billed by GitHub (BYOK)" : words.spent(totalOf(lines), unitOf(lines))

const cacheOf = (turn: ReadonlyArray<LedgerLine>) => {
  const total = turn.reduce((sum, { usage = noUsage }) => addUsage(sum, usage), noUsage)
  const sent = inputOf(total)
  return sent > 0 ? `From cache: ${words.percent(total.cacheRead / sent)} of input` : []
}

const contextOf = (own: ReadonlyArray<LedgerLine>) => {
  const { usage, promptLimit, kind } = own.findLast((line) => line.usage && line.kind !== "memory") ?? {}
  if (!usage) return []
  if (kind === "compaction") return "Context: just summarized"
  const inUse = usageSum(usage)
  return promptLimit
    ? `Context: ${words.tokens(inUse)} of ${words.tokens(promptLimit)} tokens (${words.percent(inUse / promptLimit)})`
    : `Context: ${words.tokens(inUse)} tokens`
}

/** `lines` are those of the chat and of its sub-agents. */
export const chatReport = (lines: ReadonlyArray<LedgerLine>, chat: string): Array<string> => {
  const own = lines.filter((line) => line.chat === chat)
  // A summary may end after the next turn has.
  const last = own.findLast(({ kind }) => kind !== "compaction" && kind !== "memory")
  const inAll = `This chat: ${costOf(lines)}`
  if (!last) return [lines.length > 0 ? inAll : "This chat has had no turn on Copilot yet."]
  const turn = own.filter((line) => line.turn === last.turn)
  const bySubAgents = lines.filter((line) => line.chat !== chat && isOnSubscription(line))
  const first = turn.find(({ usage, kind }) => usage && kind === last.kind)
  const miss = first && whyMissed(first, own.slice(0, own.indexOf(first)))
  return [
    `Last turn${last.kind === "chat" ? "" : ` (${last.kind})`}: ${costOf(turn)}`,
    inAll,
    bySubAgents.length > 0 ? `Of that, sub-agents: ${costOf(bySubAgents)}` : [],
    `Model: ${last.model}${last.auto && last.usage ? ", chosen by auto" : ""}`,
    cacheOf(turn),
    miss ? `Missed, because ${miss}` : [],
    contextOf(own),
  ].flat()
}

const seatReport = ({ used, mayGoOn }: Pool, { allowance, unit, resetsAt }: Quota) => {
  const spent = used === undefined ? "GitHub did not say how much is used" : `${words.amount(used, unit)} used`
  const obstacle = allowance?.left === 0 ? "its own budget is spent" : "the pool is empty"
  return [
    `Account: ${allowance ? words.used(allowance, unit) : spent}`,
    allowance
      ? `Left of its own budget: ${words.left(allowance, unit, resetsAt)}`
      : `No budget of its own${words.resets(resetsAt)}`,
    `A seat in its organization's pool: ${mayGoOn ? "it may go on" : `it cannot go on, because ${obstacle}`}`,
  ]
}

export const accountReport = (quota: Quota): Array<string> => {
  const { allowance, unit, resetsAt, pool } = quota
  if (pool) return seatReport(pool, quota)
  return allowance
    ? [`Account: ${words.used(allowance, unit)}`, `Left: ${words.left(allowance, unit, resetsAt)}`]
    : [`Account: ${unit ? "no limit" : "GitHub reports no allowance"}`]
}

const priceList = ({ input, cachedInput, cacheWrite, output }: Prices) =>
  Object.entries({ in: input, cached: cachedInput, "cache write": cacheWrite, out: output })
    .flatMap(([name, price]) => (price === undefined ? [] : `${name} ${words.number(price)}`))
    .join(", ")

export const priceOf = (model: ListedModel, unit: Unit | undefined): string => {
  const { id, prices, multiplier, discountPercent } = model
  // GitHub's list does not always have the discount that its price list states.
  const discount = discountPercent === undefined ? "10% on a paid plan" : `${discountPercent}%`
  if (id === "auto") return `billed as the model that it picks, less ${discount}`
  if (costsNothing(model, unit)) return "free"
  if (unit === "premium-requests") return multiplier === undefined ? "no price listed" : `${words.number(multiplier)}x`
  return prices ? priceList(prices) : "no price listed"
}

/** For a model with two tiers: the limit in force, and what the long one costs. */
export const tiersOf = (model: ListedModel, unit: Unit | undefined, tier: ContextTier | undefined): Array<string> => {
  const { promptLimit, longContext: long } = model
  if (!promptLimit || !long?.promptLimit) return []
  const [usual, longest] = [words.tokens(promptLimit), words.tokens(long.promptLimit)]
  const price = unit !== "premium-requests" && long.prices ? `: ${priceList(long.prices)}` : ""
  return tier === "long_context"
    ? [`Up to ${longest} tokens, by contextTier`, `Past ${usual}${price || ": no price listed"}`]
    : [`Up to ${usual} tokens`, `Up to ${longest} with contextTier "long_context"${price}`]
}

/** Cheapest first. `auto` leads, and a model with no price comes last. */
export const byPrice = (unit: Unit | undefined): Order.Order<ListedModel> =>
  Order.combine(
    Order.mapInput(Order.Number, ({ id, prices, multiplier }: ListedModel) =>
      id === "auto" ? -1 : ((unit === "premium-requests" ? multiplier : prices?.input) ?? Infinity),
    ),
    Order.mapInput(Order.Number, ({ prices }) => prices?.output ?? Infinity),
  )

export const modelsReport = (
  models: ReadonlyArray<ListedModel>,
  unit: Unit | undefined,
  tier: ContextTier | undefined,
): Array<string> => [
  unit === "premium-requests" ? "Premium requests per prompt:" : "Credits per million tokens:",
  ...models
    .toSorted((a, b) => Number(a.disabled) - Number(b.disabled) || byPrice(unit)(a, b))
    .flatMap((model) => [
      "",
      `${model.id}: ${priceOf(model, unit)}`,
      ...tiersOf(model, unit, tier),
      ...(model.efforts.length > 0 ? [`Efforts: ${model.efforts.join(", ")}`] : []),
      ...(model.disabled ? ["Disabled by policy"] : []),
    ]),
]
