import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { homeOf } from "../attempt/account.ts"
import { runTask } from "../attempt/task.ts"
import * as Edit from "../conversation/edit.ts"
import { entriesOf, tailOf, unlessHung } from "../conversation/read.ts"
import type { Conversation } from "../domain/Binding.ts"
import { optional } from "../domain/fields.ts"
import type { HomeInput } from "../domain/Identity.ts"
import type { ListedConversation } from "../domain/queries.ts"
import { malformed } from "../domain/refusals.ts"
import { Entry, ToolCall } from "../domain/Row.ts"
import { isEndMark } from "../domain/Start.ts"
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

export interface ResetInput extends HomeInput {
  readonly conversation: string
}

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

const conversationOf = (input: ResetInput) =>
  Effect.map(homeOf(input), (home): Conversation => ({ id: input.conversation, home }))

const pageSize = (limit = 100) =>
  limit === Infinity || (Number.isInteger(limit) && limit > 0)
    ? Effect.succeed(limit)
    : malformed(`limit is ${limit}. Give a whole number from 1 up.`)

const withoutEndMarks = (entries: ReadonlyArray<Entry>) => entries.filter(({ row }) => !isEndMark(row))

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
    yield* Edit.indexOfEntry(input.before, yield* entriesOf(conversation, {}))
  const page = found.slice(-limit)
  const newest = input.before === undefined ? found : yield* entriesOf(conversation, { limit: 1 })
  const { owed, pending } = yield* tailOf(conversation, newest)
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

/** Deletes a conversation: its transcript, its summary and its session. */
export const reset = Effect.fn("reset")(function* (input: ResetInput) {
  yield* Edit.forget(yield* conversationOf(input), { transcript: true })
}, runTask)

/** Removes the entry `before` and all after it, by default the last turn. Gives the entries that it removed. */
export const rewind = Effect.fn("rewind")(function* (input: EntryInput) {
  return withoutEndMarks(yield* Edit.rewind(yield* conversationOf(input), input.before))
}, runTask)

/** Copies a conversation to the new one `to`: all of it, or what lies before an entry. */
export const fork = Effect.fn("fork")(function* (input: EntryInput & { readonly to: string }) {
  yield* Edit.fork(yield* conversationOf(input), input.before, input.to)
}, runTask)
