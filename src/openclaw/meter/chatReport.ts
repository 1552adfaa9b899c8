import { costsNothing, type ListedModel } from "../../domain/Model.ts"
import type { Quota, Unit } from "../../domain/Quota.ts"
import { addUsage, inputOf, noUsage } from "../../domain/Usage.ts"
import { usageSum } from "../transcript/messages.ts"
import { isOnSubscription, type LedgerLine, totalOf, unitOf } from "./LedgerLine.ts"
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
  return [
    `Last turn${last.kind === "chat" ? "" : ` (${last.kind})`}: ${costOf(turn)}`,
    inAll,
    bySubAgents.length > 0 ? `Of that, sub-agents: ${costOf(bySubAgents)}` : [],
    `Model: ${last.model}${last.auto && last.usage ? ", chosen by auto" : ""}`,
    cacheOf(turn),
    contextOf(own),
  ].flat()
}

export const accountReport = ({ allowance, unit, resetsAt }: Quota): Array<string> =>
  allowance
    ? [`Account: ${words.used(allowance, unit)}`, `Left: ${words.left(allowance, unit, resetsAt)}`]
    : [`Account: ${unit ? "no limit" : "GitHub reports no allowance"}`]

export const priceOf = (model: ListedModel, unit: Unit | undefined): string => {
  const { id, prices, multiplier } = model
  if (id === "auto") return "billed as the model that it picks"
  if (costsNothing(model, unit)) return "free"
  if (unit === "premium-requests") return multiplier === undefined ? "no price listed" : `${words.number(multiplier)}x`
  if (!prices) return "no price listed"
  const cached = prices.cachedInput === undefined ? [] : `cached ${words.number(prices.cachedInput)}`
  return [`in ${words.number(prices.input)}`, cached, `out ${words.number(prices.output)}`].flat().join(", ")
}

export const modelsReport = (models: ReadonlyArray<ListedModel>, unit: Unit | undefined): Array<string> => [
  unit === "premium-requests" ? "Premium requests per prompt:" : "Credits per million tokens:",
  ...models
    .toSorted((a, b) => Number(a.disabled) - Number(b.disabled))
    .flatMap((model) => [
      "",
      `${model.id}: ${priceOf(model, unit)}`,
      ...(model.efforts.length > 0 ? [`Efforts: ${model.efforts.join(", ")}`] : []),
      ...(model.disabled ? ["Disabled by policy"] : []),
    ]),
]
