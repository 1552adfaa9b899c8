import { stamped } from "../cache/stamp.ts"
import { withAllResults } from "../turn/OpenCalls.ts"
import { isEndMark } from "../turn/Start.ts"
import type { Summary } from "./Binding.ts"
import type { Passage } from "./History.ts"
import { imageNotes, imagesOf, type Message } from "./Message.ts"
import type { Remembered } from "./PackedGroups.ts"
import type { AssistantRow, Entry, Row } from "./Row.ts"
import { weightOf } from "./Window.ts"

/** An entry, or a row that is still to be stored. That has a key, and an empty id. */
export type HistoryRow = Entry & { readonly key?: string | undefined }

export const nameOf = ({ id, key = "" }: HistoryRow): string => id || key

/** The entries that a summary does not cover. Undefined if there is no summary, or its entry is gone. */
export const uncovered = (summary: Summary | undefined, entries: ReadonlyArray<Entry>): Array<Entry> | undefined => {
  const anchor = entries.findIndex(({ id }) => id === summary?.entry)
  return anchor < 0 ? undefined : entries.slice(anchor + (summary?.inclusive ? 1 : 0))
}

export const withSummaryInPlace = (summary: Summary | undefined, entries: ReadonlyArray<Entry>): Array<Row> => {
  const rest = uncovered(summary, entries)
  const rows = (rest ?? entries).map(({ row }) => row)
  return summary && rest ? [{ role: "summary", text: summary.text }, ...rows] : rows
}

/** Each reply with the results of its calls, and every other row alone. */
export const groupsOf = (lines: ReadonlyArray<HistoryRow>): Array<[HistoryRow, ...Array<HistoryRow>]> => {
  const groups: Array<[HistoryRow, ...Array<HistoryRow>]> = []
  for (const line of lines) {
    const last = groups.at(-1)
    if (line.row.role === "tool" && last?.[0].row.role === "assistant") last.push(line)
    else groups.push([line])
  }
  return groups
}

const sameCall = (a: Row, b: Row) => a.role === "tool" && b.role === "tool" && a.callId === b.callId

/** A call that waits may be stored under another id than the runtime's. */
const withIdsOf = ({ toolCalls }: AssistantRow, sent: Message & AssistantRow): Message => ({
  ...sent,
  toolCalls: sent.toolCalls.map((call, at) => ({ ...call, id: toolCalls[at]?.id ?? call.id })),
})

/** What was sent, and what the rows have besides: a result that the turn's end cut off, or an image that a model could not see. */
export const completed = (all: ReadonlyArray<Message>, rows: ReadonlyArray<Row>): Array<Message> => {
  const [first] = rows
  if (!all.some(({ role }) => role === first?.role)) return [...rows]
  // The runtime has a made-up result for a call that waits.
  const sent = all.filter((message) => message.role !== "tool" || rows.some((row) => sameCall(row, message)))
  const prompt = first?.role === "user" ? sent.find(({ role }) => role === "user") : undefined
  const filledIn = sent.map((message): Message => {
    if (message.role === "assistant" && first?.role === "assistant" && first.pending) return withIdsOf(first, message)
    const row = message === prompt ? first : rows.find((other) => sameCall(other, message))
    if (!row || message.role === "assistant" || message.role === "summary") return message
    const named = message.role === "tool" && row.role === "tool" ? { ...message, name: row.name } : message
    return imagesOf(message).length === 0 && imagesOf(row).length > 0
      ? {
          ...named,
          text: named.text.replaceAll(imageNotes.blind, "").replaceAll(imageNotes.huge, ""),
          images: imagesOf(row),
          origin: undefined,
        }
      : named
  })
  const results = rows.flatMap((row) => (row.role === "tool" ? (filledIn.find((it) => sameCall(row, it)) ?? row) : []))
  if (results.every((result) => filledIn.includes(result))) return filledIn
  // The missing ones take their places among the others, right after the reply.
  const rest = filledIn.filter((message) => !results.includes(message))
  return rest.toSpliced(rest.findLastIndex(({ role }) => role === "assistant") + 1, 0, ...results)
}

/** A stored row as the model was sent it. `next` is the row after it. */
const asSent = ({ row, at }: HistoryRow, next: Row | undefined): Message => {
  if (row.role === "assistant") return row.origin?.text === undefined ? row : { ...row, text: row.origin.text }
  if (row.role !== "user" || row.notice) return row
  // The model that answered has had its images.
  const model = next?.role === "assistant" && imagesOf(row).length > 0 && next.origin?.model
  return { ...stamped(row, at), ...(model && { origin: { model, opaque: {} } }) }
}

/** A group as the model had it if that is remembered, and else as it is stored. */
export const passageOf = (
  group: ReadonlyArray<HistoryRow>,
  remembered: Remembered | undefined,
  started?: ReadonlyArray<string>,
  next?: Row,
): Passage => {
  const [first] = group
  const rows = withAllResults(group, started).map((row) => (row === first?.row ? asSent(first, next) : row))
  // A group grows when a call that was left open gets its result.
  const usable = remembered && remembered.rows <= group.length && !group.some(({ imagesLeftOut }) => imagesLeftOut)
  return {
    messages: (usable ? completed(remembered.messages, rows) : rows).filter((message) => !isEndMark(message)),
    last: group.at(-1)?.id || undefined,
    task: first?.row.role === "user" && !first.row.notice ? first.row.text : undefined,
    imageWeight: weightOf(rows.flatMap(imagesOf)),
  }
}
