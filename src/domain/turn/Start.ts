import { RequestRefused } from "../failure/refusals.ts"
import type { AssistantRow, Entry, Row } from "../history/Row.ts"
import { type Cost, noCost } from "./Charge.ts"
import { type Decision, openIn, pendingIn } from "./OpenCalls.ts"
import { type Turn, turnAfter } from "./Turn.ts"
import type { TurnResult } from "./TurnEvent.ts"
import { addUsage, noUsage } from "./Usage.ts"

// A turn that must run once keeps its result in its last reply, so that it can give the result again.

/** An empty row that holds the result of a turn which ended with no reply. Neither the model nor a reader sees it. */
export const isEndMark = (row: Row): boolean =>
  row.role === "assistant" && row.result !== undefined && !row.text && row.toolCalls.length === 0

export const isFinalReply = (row: Row | undefined): row is AssistantRow =>
  row?.role === "assistant" && row.toolCalls.length === 0 && !row.aborted

const sumOf = (replies: ReadonlyArray<AssistantRow>) => ({
  usage: replies.reduce((sum, reply) => addUsage(sum, reply.usage ?? noUsage), noUsage),
  cost: { ...noCost, nanoAiu: Math.round(replies.reduce((sum, reply) => sum + (reply.credits ?? 0), 0) * 1e9) },
})

/** The result of the run that ended with the last of these replies. A run that stored none gets its rows' sums. */
const storedResult = (replies: ReadonlyArray<AssistantRow>): TurnResult => {
  const last = replies.at(-1)
  const { finishReason, usage, cost, replyKey, ...work } = last?.result ?? {
    finishReason: last?.pending ? "tool-calls" : "stop",
    ...sumOf(replies),
  }
  const said = finishReason === "tool-calls" || replyKey ? replies.findLast((reply) => !isEndMark(reply)) : last
  return { text: said?.text ?? "", finishReason, usage, model: last?.model, cost, replyKey, ...work }
}

/** How a turn starts. `turn` and `cost` are what it has behind it, and `stored` its entries. */
export type Start = { readonly turn: Turn; readonly cost: Cost; readonly stored: ReadonlyArray<Entry> } &
  /** With `again`, its prompt is stored a second time, because other turns lie between. */
  (
    | { readonly _tag: "Send"; readonly again?: boolean }
    /** From the end of the history, with no new prompt. */
    | { readonly _tag: "Continue" }
    | { readonly _tag: "Done"; readonly result: TurnResult }
  )

export const afresh = { turn: turnAfter(), cost: noCost, stored: [] }

const notPending = (message: string) => new RequestRefused({ reason: "not-pending", message })

/** What has become of a turn that must run once, by its entries. `isLast` says that no other turn follows them. */
export const startOf = (
  stored: ReadonlyArray<Entry>,
  isLast: boolean,
  decisions: ReadonlyArray<Decision> | undefined,
): Start | RequestRefused => {
  if (stored.length === 0)
    return decisions
      ? notPending("The conversation has no such turn to resume. Check the ids.")
      : { _tag: "Send", ...afresh }
  const rows = stored.map(({ row }) => row)
  const asked = rows.flatMap((row) => (row.role === "assistant" && row.pending) || [])
  const stray = decisions?.find(({ id }) => !asked.includes(id))
  if (stray) return notPending(`The call ${stray.id} does not wait for a decision. Read history for those that do.`)
  const isOver = isFinalReply(rows.at(-1))
  if (decisions && !isLast && !isOver)
    return notPending("The conversation has gone on since that turn, so its calls can no longer run.")

  const whole = rows.filter((row) => row.role !== "assistant" || !row.aborted)
  const [replies, open] = [whole.filter((row) => row.role === "assistant"), openIn(whole)]
  const waits = pendingIn(open).length > 0
  if (isOver || (!isLast && waits))
    return { _tag: "Done", result: storedResult(replies), turn: turnAfter(replies), cost: noCost, stored }
  if (!isLast) return { _tag: "Send", again: true, ...afresh }
  // The caller was told what the turn had cost when a call last began to wait.
  const { usage, cost } =
    waits && !decisions ? storedResult(replies) : sumOf(replies.slice(replies.findLastIndex((it) => it.pending) + 1))
  return { _tag: "Continue", turn: turnAfter(replies, open, usage), cost, stored }
}
