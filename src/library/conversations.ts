import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { claimConversation } from "../attempt/claim.ts"
import { unlessHung } from "../attempt/history.ts"
import { conversationOf, homeOf, type ResetInput } from "../attempt/reset.ts"
import { entriesOf, lastTurnOf, newestOf, payOwed, unlessWriteHangs } from "../attempt/stored.ts"
import { runTask } from "../attempt/task.ts"
import { type Conversation, emptyBinding, withSummary } from "../domain/Binding.ts"
import { optional } from "../domain/fields.ts"
import type { HomeInput } from "../domain/Identity.ts"
import { openCallsOf, startOf } from "../domain/OpenCalls.ts"
import type { ListedConversation } from "../domain/queries.ts"
import { malformed, RequestRefused } from "../domain/refusals.ts"
import { Entry, type KeyedRow, keyer, nameOfRow, ToolCall } from "../domain/Row.ts"
import { isEndMark } from "../domain/storedResult.ts"
import { Bindings } from "../services/Bindings.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { Transcript } from "../services/Transcript.ts"

/** One page of a conversation. */
export const HistoryPage = Schema.Struct({
  /** Oldest first. */
  entries: Schema.Array(Entry),
  /** Pass it as `before` for the page of older entries. Absent on the last page. */
  next: optional(Schema.String),
  /** The calls that wait for a decision. */
  pending: Schema.Array(ToolCall),
}).annotate({ identifier: "HistoryPage" })
export type HistoryPage = typeof HistoryPage.Type

export interface EntryInput extends ResetInput {
  /** An entry's id. */
  readonly before?: string | undefined
}

export interface ListInput extends HomeInput {
  /** Only those whose ids start with this, such as one user's. */
  readonly prefix?: string | undefined
  /** The `next` of the page before. */
  readonly after?: ListedConversation | undefined
  readonly limit?: number | undefined
}

const refused = (reason: RequestRefused["reason"], message: string) => new RequestRefused({ reason, message })

const pageSize = (limit = 100) =>
  limit === Infinity || (Number.isInteger(limit) && limit > 0)
    ? Effect.succeed(limit)
    : malformed(`limit is ${limit}. Give a whole number from 1 up.`)

const withoutEndMarks = (entries: ReadonlyArray<Entry>) => entries.filter(({ row }) => !isEndMark(row))

const isSameEntry = (a: Entry, b: Entry) =>
  a.at === b.at && a.turnId === b.turnId && nameOfRow(a.row) === nameOfRow(b.row)

const indexOfEntry = (entry: string, all: ReadonlyArray<Entry>) => {
  const at = all.findIndex(({ id }) => id === entry)
  return at < 0
    ? refused("no-such-entry", `That conversation has no entry ${entry}. Take an id from history.`)
    : Effect.succeed(at)
}

export const readHistoryPage = Effect.fnUntraced(function* (
  conversation: Conversation,
  input: Pick<EntryInput & ListInput, "before" | "limit">,
) {
  const limit = yield* pageSize(input.limit)
  const found = yield* entriesOf(conversation, {
    before: input.before,
    limit: limit === Infinity ? undefined : limit + 1,
  })
  if (input.before !== undefined && found.length === 0)
    yield* indexOfEntry(input.before, yield* entriesOf(conversation, {}))
  const page = found.slice(-limit)
  const { started = [], unwritten } = yield* (yield* Bindings).peek(conversation)
  const newest = input.before === undefined ? found.at(-1) : yield* newestOf(conversation)
  const lastTurn = yield* lastTurnOf(conversation, newest)
  // The store may have taken a row without confirming it. The binding then still owes it, and it would show twice.
  const owed = unwritten
    .flat()
    .map(({ key: id, ...entry }): Entry => ({ id, ...entry }))
    .filter((entry) => ![...found, ...lastTurn].some((stored) => isSameEntry(stored, entry)))
  const open = openCallsOf([...lastTurn, ...owed])
  const pending = open?.pending.filter((call) => !started.includes(startOf(open.entry, call))) ?? []
  const entries = withoutEndMarks(input.before === undefined ? [...page, ...owed] : page)
  const result: HistoryPage = { entries, pending, ...(found.length > limit && { next: page[0]?.id }) }
  return result
})

/** The newest `limit` entries, by default 100. It does not wait for a running turn. */
export const history = Effect.fn("history")(function* (input: EntryInput & { readonly limit?: number | undefined }) {
  return yield* readHistoryPage(yield* conversationOf(input), input)
})

export const conversationsIn = Effect.fnUntraced(function* (home: string, input: Omit<ListInput, keyof HomeInput>) {
  const [limit, transcript] = [yield* pageSize(input.limit), yield* Transcript]
  const query = { prefix: input.prefix ?? "", after: input.after, limit: Math.min(limit + 1, Number.MAX_SAFE_INTEGER) }
  const found = yield* unlessHung(transcript.list(home, query))
  return { conversations: found.slice(0, limit), next: found.length > limit ? found[limit - 1] : undefined }
})

/** A home's conversations, the one that was last written to first. */
export const conversations = Effect.fn("conversations")(function* (input: ListInput = {}) {
  return yield* conversationsIn(yield* homeOf(input), input)
})

/** Claims the conversation until the scope ends, and splits its entries at `before`. */
const claimAndSplit = Effect.fnUntraced(function* (
  input: EntryInput,
  byDefault: (all: ReadonlyArray<Entry>) => number,
) {
  const conversation = yield* conversationOf(input)
  const claim = yield* claimConversation(conversation)
  yield* payOwed(conversation, claim)
  const [all, { before }] = [yield* entriesOf(conversation, {}), input]
  if (all.length === 0) return yield* refused("no-such-entry", "That conversation has no entries. Check its id.")
  const at = before === undefined ? byDefault(all) : yield* indexOfEntry(before, all)
  return { conversation, claim, kept: all.slice(0, at), rest: all.slice(at) }
})

/** Gives each entry the key that its turn would have given it in this conversation. */
const keyedFor = ({ id }: Conversation, entries: ReadonlyArray<Entry>): Array<KeyedRow> => {
  const keyers = new Map<string, ReturnType<typeof keyer>>()
  return entries.map(({ id: _, imagesLeftOut: __, ...entry }) => {
    const { turnId = "" } = entry
    const keyed = keyers.get(turnId) ?? keyer(id, turnId)
    keyers.set(turnId, keyed)
    return { ...keyed(entry.row), ...entry }
  })
}

/** Where the last turn's last try starts. An earlier try may lie before other turns, which must stay. */
const startOfLastTry = (all: ReadonlyArray<Entry>) => {
  const turnId = all.at(-1)?.turnId
  return turnId === undefined
    ? Math.max(
        0,
        all.findLastIndex(({ row }) => row.role === "user"),
      )
    : all.findLastIndex((entry) => entry.turnId !== turnId) + 1
}

/** Removes the entry `before` and all after it, by default the last turn. Gives the entries that it removed. */
export const rewind = Effect.fn("rewind")(
  function* (input: EntryInput) {
    const { conversation, claim, kept, rest } = yield* claimAndSplit(input, startOfLastTry)
    const { summary, epoch, chosen, started, asked } = claim.get()
    claim.update(() => ({ ...emptyBinding, summary, epoch, chosen, started, asked }))
    yield* (yield* Sessions).forget(conversation)
    if (rest[0]) yield* unlessWriteHangs((yield* Transcript).truncate(conversation, rest[0].id))
    // A summary whose last entry is removed is void from then on.
    if (!kept.some(({ id }) => id === summary?.entry)) claim.update(withSummary(undefined))
    return withoutEndMarks(rest)
  },
  Effect.scoped,
  runTask,
)

/** Copies a conversation to the new one `to`: all of it, or what lies before an entry. */
export const fork = Effect.fn("fork")(
  function* (input: EntryInput & { readonly to: string }) {
    // The source is released before the copy is claimed, or two forks in opposite directions would wait for each other.
    const source = yield* Effect.scoped(claimAndSplit(input, ({ length }) => length))
    const { summary, epoch, chosen, asked, started = [] } = source.claim.get()
    const copy = { ...source.conversation, id: input.to }
    const claim = yield* claimConversation(copy)
    if ((yield* entriesOf(copy, { limit: 1 })).length + claim.get().unwritten.length > 0)
      return yield* refused("exists", `The conversation ${input.to} exists. Fork to a new id, or reset that one first.`)
    if (source.kept.length === 0) return

    const ids = yield* unlessWriteHangs((yield* Transcript).append(copy, keyedFor(copy, source.kept)))
    const newIds = new Map(source.kept.map(({ id }, index) => [id, ids[index]]))
    const entry = summary && newIds.get(summary.entry)
    const cutOff = source.kept.flatMap(({ id, row }) =>
      (row.role === "assistant" ? row.toolCalls : [])
        .filter((call) => started.includes(startOf({ id }, call)))
        .map((call) => startOf({ id: newIds.get(id) ?? id }, call)),
    )
    claim.update((binding) => ({
      ...binding,
      epoch,
      chosen,
      asked,
      started: cutOff,
      summary: summary && entry ? { ...summary, entry } : undefined,
    }))
    // The copy gets the messages as they were sent. It then sends the same bytes, and hits the provider's prompt cache.
    const memory = yield* SentMessages
    for (const [id, newId] of newIds) {
      const remembered = memory.of(source.conversation, epoch).get(id)
      if (remembered && newId) memory.of(copy, epoch).set(newId, remembered)
    }
  },
  Effect.scoped,
  runTask,
)
