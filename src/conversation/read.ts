import * as Effect from "effect/Effect"
import type { Conversation } from "../domain/history/Binding.ts"
import type { EntryQuery } from "../domain/history/queries.ts"
import type { Entry } from "../domain/history/Row.ts"
import { nameOfRow } from "../domain/history/rowKeys.ts"
import { openIn, pendingIn, startMark } from "../domain/turn/OpenCalls.ts"
import { startOf } from "../domain/turn/Start.ts"
import { Bindings } from "../services/Bindings.ts"
import { MirrorWriteFailed, Transcript, TranscriptUnreadable } from "../services/Transcript.ts"
import { appTimeoutSeconds, timeLimit } from "../waits/timeLimit.ts"

// Reads need no lock. A store that never answers would still keep its conversation from every later turn.

const cause = `no answer in ${appTimeoutSeconds} seconds. Check the store.`
export const unlessHung = timeLimit(appTimeoutSeconds, () => new TranscriptUnreadable({ cause }))
export const unlessWriteHangs = timeLimit(appTimeoutSeconds, () => new MirrorWriteFailed({ cause }))

export const entriesOf = Effect.fnUntraced(function* (conversation: Conversation, query: EntryQuery) {
  return yield* (yield* Transcript).entries(conversation, query)
}, unlessHung)

export const newestOf = (conversation: Conversation) =>
  Effect.map(entriesOf(conversation, { limit: 1 }), ([newest]) => newest)

/** The entries of the newest entry's turn. In a store that keeps no turn's id, they start at the newest prompt. */
export const lastTurnOf = Effect.fnUntraced(function* (conversation: Conversation, last: Entry | undefined) {
  const entries = last ? yield* entriesOf(conversation, { turnId: last.turnId }) : []
  const prompt = last?.turnId === undefined ? entries.findLastIndex(({ row }) => row.role === "user") : 0
  return entries.slice(Math.max(0, prompt))
})

/** What the transcript has of a turn that must run once: the result of its last run, or why there is none. */
export const resultOf = Effect.fnUntraced(function* (conversation: Conversation, turnId: string) {
  const stored = yield* entriesOf(conversation, { turnId })
  if (stored.length === 0) return "unknown"
  const [start, { pending }] = [
    startOf(stored, false, undefined),
    yield* tailOf(conversation, yield* entriesOf(conversation, { limit: 1 })),
  ]
  if (start._tag !== "Done") return "unfinished"
  const own = pendingIn(openIn(stored.map(({ row }) => row))).filter((call) => pending.some(({ id }) => id === call.id))
  return own.length > 0 ? { ...start.result, pending: own } : start.result
})

const isSameEntry = (a: Entry, b: Entry) =>
  a.at === b.at && a.turnId === b.turnId && nameOfRow(a.row) === nameOfRow(b.row)

/** What follows a conversation's `newest` entries: the rows that are owed, and the calls that wait for a decision. */
export const tailOf = Effect.fnUntraced(function* (conversation: Conversation, newest: ReadonlyArray<Entry>) {
  const { started = [], unwritten } = yield* (yield* Bindings).peek(conversation)
  const lastTurn = yield* lastTurnOf(conversation, newest.at(-1))
  // The store may have taken a row without confirming it. The binding then still owes it, and it would show twice.
  const owed = unwritten
    .flat()
    .map(({ key: id, ...entry }): Entry => ({ id, ...entry }))
    .filter((entry) => ![...newest, ...lastTurn].some((stored) => isSameEntry(stored, entry)))
  const turn = [...lastTurn, ...owed]
  const replyId = turn.findLast(({ row }) => row.role === "assistant")?.id ?? ""
  const pending = pendingIn(openIn(turn.map(({ row }) => row)))
  return { owed, pending: pending.filter(({ id }) => !started.includes(startMark(replyId, id))) }
})
