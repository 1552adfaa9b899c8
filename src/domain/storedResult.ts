import { noCost } from "./Charge.ts"
import type { AssistantRow, Entry, Row } from "./Row.ts"
import type { TurnResult } from "./TurnEvent.ts"
import { addUsage, noUsage } from "./Usage.ts"

// A turn that must run once keeps its result in its last reply, so that it can give the result again.

/** An empty row that holds the result of a turn which ended with no reply. Neither the model nor a reader sees it. */
export const isEndMark = (row: Row): boolean =>
  row.role === "assistant" && row.result !== undefined && !row.text && row.toolCalls.length === 0

export const isFinalReply = (row: Row | undefined): row is AssistantRow =>
  row?.role === "assistant" && row.toolCalls.length === 0 && !row.aborted

/** The result of the run that ended with the last of these replies. A run that stored none gets its rows' sums. */
export const storedResult = (turn: ReadonlyArray<Entry>): TurnResult => {
  const replies = turn.flatMap(({ row }) => (row.role === "assistant" ? row : []))
  const last = replies.at(-1)
  const credits = replies.reduce((sum, reply) => sum + (reply.credits ?? 0), 0)
  const { finishReason, usage, cost, replyKey } = last?.result ?? {
    finishReason: last?.pending ? "tool-calls" : "stop",
    usage: replies.reduce((sum, reply) => addUsage(sum, reply.usage ?? noUsage), noUsage),
    cost: { ...noCost, nanoAiu: Math.round(credits * 1e9) },
  }
  const said = finishReason === "tool-calls" ? replies.findLast((reply) => !isEndMark(reply)) : last
  return { text: said?.text ?? "", finishReason, usage, model: last?.model, cost, replyKey }
}
