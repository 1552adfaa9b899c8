import * as Effect from "effect/Effect"
import { rmSync } from "node:fs"
import { outputFolderOf } from "../domain/agent/output.ts"
import { RequestRefused } from "../domain/failure/refusals.ts"
import { type Conversation, emptyBinding } from "../domain/history/Binding.ts"
import type { Entry, KeyedRow } from "../domain/history/Row.ts"
import { keyer } from "../domain/history/rowKeys.ts"
import { startMark } from "../domain/turn/OpenCalls.ts"
import { Bindings } from "../services/Bindings.ts"
import { extrasOf } from "../services/OwnStore.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { MirrorWriteFailed, Transcript } from "../services/Transcript.ts"
import { timeLimit } from "../waits/timeLimit.ts"
import { hold } from "./Held.ts"
import { busy, takenIn } from "./lock.ts"
import { entriesOf, unlessHung, unlessWriteHangs } from "./read.ts"

const refused = (reason: RequestRefused["reason"], message: string) => new RequestRefused({ reason, message })

export const indexOfEntry = (entry: string, all: ReadonlyArray<Entry>) => {
  const at = all.findIndex(({ id }) => id === entry)
  return at < 0
    ? refused("no-such-entry", `That conversation has no entry ${entry}. Take an id from history.`)
    : Effect.succeed(at)
}

/** A cluster's request that is answered after a deletion would leave its words behind, so those that are open come first. */
const afterOpenRequests = Effect.fnUntraced(function* (ref: Conversation) {
  const [transcript, { queueTimeoutSeconds: seconds }] = [yield* Transcript, yield* Settings]
  yield* extrasOf(transcript)
    .awaitRequests(ref)
    .pipe(timeLimit(seconds, () => busy(seconds, "turn")))
})

/** Deletes all that we keep of a conversation beside its transcript, and then the transcript if that is ours. */
export const forget = Effect.fnUntraced(function* (ref: Conversation, what: { readonly transcript: boolean }) {
  if (what.transcript) yield* afterOpenRequests(ref)
  const { claim, transcript } = yield* hold(ref)
  const memory = yield* SentMessages
  memory.forget(ref)
  // A copy, because a damaged binding reads as the empty one itself, and would seem unchanged.
  claim.update(() => ({ ...emptyBinding }))
  yield* (yield* Sessions).forget(ref)
  if (!what.transcript) return
  yield* Effect.try({
    try: () => rmSync(outputFolderOf(ref), { recursive: true, force: true }),
    catch: (cause) => new MirrorWriteFailed({ cause }),
  })
  // Only the transcript tells whose a binding is, so a crash must not leave the binding alone.
  yield* claim.save
  yield* unlessWriteHangs(transcript.clear(ref))
  yield* extrasOf(transcript).purge(ref)
}, Effect.scoped)

/** Deletes every conversation whose id has this prefix, and gives their ids. */
export const erase = Effect.fnUntraced(function* (home: string, prefix: string) {
  const [transcript, bindings] = [yield* Transcript, yield* Bindings]
  const listed = yield* unlessHung(transcript.list(home, { prefix, after: undefined, limit: Number.MAX_SAFE_INTEGER }))
  const storedIds = yield* Effect.forEach([transcript, bindings], (store) => extrasOf(store).storedIds(home, prefix))
  const ids = [...new Set([...listed.map(({ id }) => id), ...storedIds.flat(), ...(yield* takenIn(home, prefix))])]
  for (const id of ids) yield* forget({ id, home }, { transcript: true })
  return ids.toSorted()
})

/** Takes the conversation for the scope, and splits its entries at `before`. */
const holdAndSplit = Effect.fnUntraced(function* (
  ref: Conversation,
  before: string | undefined,
  byDefault: (all: ReadonlyArray<Entry>) => number,
) {
  const held = yield* hold(ref)
  yield* held.payOwed
  const all = yield* entriesOf(ref, {})
  if (all.length === 0) return yield* refused("no-such-entry", "That conversation has no entries. Check its id.")
  const at = before === undefined ? byDefault(all) : yield* indexOfEntry(before, all)
  return { held, kept: all.slice(0, at), rest: all.slice(at) }
})

/** Where the last turn's last try starts. An earlier try may lie before other turns, which must stay. */
const startOfLastTry = (all: ReadonlyArray<Entry>) => {
  const [turnId, prompt] = [all.at(-1)?.turnId, all.findLastIndex(({ row }) => row.role === "user")]
  return turnId === undefined ? Math.max(0, prompt) : all.findLastIndex((entry) => entry.turnId !== turnId) + 1
}

/** Gives the entries that it has removed. */
export const rewind = Effect.fnUntraced(function* (ref: Conversation, before: string | undefined) {
  yield* afterOpenRequests(ref)
  const { held, kept, rest } = yield* holdAndSplit(ref, before, startOfLastTry)
  const { summary, epoch, chosen, started, asked } = held.get()
  held.claim.update(() => ({ ...emptyBinding, summary, epoch, chosen, started, asked }))
  yield* (yield* Sessions).forget(ref)
  if (rest[0]) yield* unlessWriteHangs(held.transcript.truncate(ref, rest[0].id))
  // A summary whose last entry is removed is void from then on.
  if (!kept.some(({ id }) => id === summary?.entry)) held.set({ summary: undefined })
  yield* held.claim.save
  yield* extrasOf(held.transcript).purge(ref)
  return rest
}, Effect.scoped)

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

export const fork = Effect.fnUntraced(function* (ref: Conversation, before: string | undefined, to: string) {
  // The source is released before the copy is taken, or two forks in opposite directions would wait for each other.
  const { held: source, kept } = yield* Effect.scoped(holdAndSplit(ref, before, ({ length }) => length))
  const { summary, epoch, chosen, asked, started = [] } = source.get()
  const copy = yield* hold({ ...ref, id: to })
  if ((yield* entriesOf(copy.ref, { limit: 1 })).length + copy.get().unwritten.length > 0)
    return yield* refused("exists", `The conversation ${to} exists. Fork to a new id, or reset that one first.`)
  if (kept.length === 0) return

  const ids = yield* unlessWriteHangs(copy.transcript.append(copy.ref, keyedFor(copy.ref, kept)))
  const newIds = new Map(kept.map(({ id }, index) => [id, ids[index]]))
  const entry = summary && newIds.get(summary.entry)
  const cutOff = kept.flatMap(({ id, row }) =>
    (row.role === "assistant" ? row.toolCalls : [])
      .filter((call) => started.includes(startMark(id, call.id)))
      .map((call) => startMark(newIds.get(id) ?? id, call.id)),
  )
  copy.set({ epoch, chosen, asked, started: cutOff, summary: summary && entry ? { ...summary, entry } : undefined })
  // The copy gets the messages as they were sent. It then sends the same bytes, and hits the provider's prompt cache.
  const memory = (yield* SentMessages).of(copy.ref, epoch)
  for (const [id, newId] of newIds) {
    const remembered = source.memory.get(id)
    if (remembered && newId) memory.set(newId, remembered)
  }
}, Effect.scoped)
