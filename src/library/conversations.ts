import * as Effect from "effect/Effect"
import { compact as summarize } from "../attempt/compact.ts"
import { runTask } from "../attempt/task.ts"
import * as Edit from "../conversation/edit.ts"
import { entriesOf, tailOf, unlessHung } from "../conversation/read.ts"
import type { HomeInput } from "../domain/account/Identity.ts"
import { malformed } from "../domain/failure/refusals.ts"
import type { Conversation } from "../domain/history/Binding.ts"
import type { HistoryPage } from "../domain/history/HistoryPage.ts"
import { withoutOrigin } from "../domain/history/Message.ts"
import type { ListedConversation } from "../domain/history/queries.ts"
import type { Entry } from "../domain/history/Row.ts"
import type { CompactInput } from "../domain/turn/Attempt.ts"
import { isEndMark } from "../domain/turn/Start.ts"
import { Transcript } from "../services/Transcript.ts"
import { admitConversation, flawInId, flawInIds, storeHomeOf } from "./admit.ts"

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

export interface EraseInput extends HomeInput {
  /** How the ids start. End a user's name with its separator, as in `ann/`, or `anna/` goes too. */
  readonly prefix: string
}

const pageSize = (limit = 100) =>
  limit === Infinity || (Number.isInteger(limit) && limit > 0)
    ? Effect.succeed(limit)
    : malformed(`limit is ${limit}. Give a whole number from 1 up.`)

const forReaders = (entries: ReadonlyArray<Entry>): Array<Entry> =>
  entries.flatMap((entry) => (isEndMark(entry.row) ? [] : { ...entry, row: withoutOrigin(entry.row) }))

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
  const entries = forReaders(input.before === undefined ? [...page, ...owed] : page)
  const result: HistoryPage = { entries, pending, ...(found.length > limit && { next: page[0]?.id }) }
  return result
})

/** The newest `limit` entries, by default 100. It does not wait for a running turn. */
export const history = Effect.fn("history")(function* (input: EntryInput & { readonly limit?: number | undefined }) {
  return yield* readHistoryPage(yield* admitConversation(input), input)
})

export const conversationsIn = Effect.fnUntraced(function* (home: string, input: Omit<ListInput, keyof HomeInput>) {
  yield* flawInIds({ prefix: input.prefix }) ?? Effect.void
  const [limit, transcript] = [yield* pageSize(input.limit), yield* Transcript]
  const query = { prefix: input.prefix ?? "", after: input.after, limit: Math.min(limit + 1, Number.MAX_SAFE_INTEGER) }
  const found = yield* unlessHung(transcript.list(home, query))
  return { conversations: found.slice(0, limit), next: found.length > limit ? found[limit - 1] : undefined }
})

/** A home's conversations, the one that was last written to first. */
export const conversations = Effect.fn("conversations")(function* (input: ListInput = {}) {
  return yield* conversationsIn(yield* storeHomeOf(input), input)
})

/** The changes to a conversation that has been admitted. A cluster's client makes the same. */
export const edits = {
  reset: (conversation: Conversation) => runTask(Edit.forget(conversation, { transcript: true })),
  rewind: (conversation: Conversation, before: string | undefined) =>
    runTask(Effect.map(Edit.rewind(conversation, before), forReaders)),
  fork: Effect.fnUntraced(function* (conversation: Conversation, before: string | undefined, to: string) {
    yield* flawInId("to", to) ?? Effect.void
    yield* Edit.fork(conversation, before, to)
  }, runTask),
  erase: Effect.fnUntraced(function* (home: string, prefix: string) {
    yield* flawInId("prefix", prefix) ?? Effect.void
    if (!prefix.trim()) return yield* malformed("prefix is empty, which would erase everyone. Give how the ids start.")
    return yield* Edit.erase(home, prefix)
  }, runTask),
}

/** Deletes a conversation: its transcript, its summary and its session. */
export const reset = Effect.fn("reset")(function* (input: ResetInput) {
  yield* edits.reset(yield* admitConversation(input))
})

/** Resets every conversation whose id starts with `prefix`, and gives their ids. */
export const erase = Effect.fn("erase")(function* (input: EraseInput) {
  return yield* edits.erase(yield* storeHomeOf(input), input.prefix)
})

/** Removes the entry `before` and all after it, by default the last turn. Gives the entries that it removed. */
export const rewind = Effect.fn("rewind")(function* (input: EntryInput) {
  return yield* edits.rewind(yield* admitConversation(input), input.before)
})

/** Copies a conversation to the new one `to`: all of it, or what lies before an entry. */
export const fork = Effect.fn("fork")(function* (input: EntryInput & { readonly to: string }) {
  yield* edits.fork(yield* admitConversation(input), input.before, input.to)
})

/** Has the model summarize the conversation. Later turns start from the summary, and the transcript stays whole. */
export const compact = <ChargeR = never, TokenR = ChargeR>(input: CompactInput<ChargeR, TokenR>) =>
  Effect.andThen(admitConversation(input), summarize<ChargeR | TokenR>(input))
