import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import type { Conversation, Cursor } from "../domain/history/Binding.ts"
import type { EntryQuery } from "../domain/history/queries.ts"
import type { Entry, KeyedRow } from "../domain/history/Row.ts"
import { groupLine, headerLine, idOf } from "../domain/history/transcriptFile.ts"
import { makeWindow, type Window } from "../domain/history/Window.ts"
import { mustBeSynced } from "../domain/turn/OpenCalls.ts"
import { asOwn } from "../services/OwnStore.ts"
import { MirrorWriteFailed, type Page, Transcript } from "../services/Transcript.ts"
import { fileOf, syncFoldersOf } from "./files/disk.ts"
import { storedIdsIn } from "./files/storedIds.ts"
import { indexedEntries, indexFilesOf } from "./files/transcriptIndex.ts"
import { forEachGroup, groupsIn, revisionOf, sizeOf, textAt, unreadable } from "./files/transcriptLines.ts"
import { listFiles } from "./files/transcriptList.ts"

const pathOf = (conversation: Conversation) => fileOf(conversation, "transcripts", "jsonl")

const pageOf = Effect.fnUntraced(function* (path: string, start: number, end: Cursor, window: Window | undefined) {
  const all: Array<Entry> = []
  const kept = window
    ? makeWindow(window)
    : { add: (entry: Entry) => all.push(entry), result: () => ({ entries: all }) }
  yield* forEachGroup(path, start, Number(end.position), ({ entries }) =>
    entries.forEach(({ key: _, ...entry }) => kept.add(entry)),
  )
  return { ...kept.result(), cursor: end } satisfies Page
})

const endOf = (path: string) =>
  Effect.try({
    try: (): Cursor => {
      const size = sizeOf(path)
      return { revision: revisionOf(path, size), position: String(size) }
    },
    catch: unreadable,
  })

const read = (path: string, window: Window | undefined) =>
  Effect.flatMap(endOf(path), (end) => pageOf(path, 0, end, window))

const since = Effect.fnUntraced(function* (path: string, { revision, position }: Cursor, window: Window | undefined) {
  const end = yield* endOf(path)
  // A place from before the file existed is its start, whatever revision the file then got.
  if (position === "0") return yield* pageOf(path, 0, end, window)
  const start = Number(position)
  const isWithin = end.revision === revision && start <= Number(end.position)
  // An edit that changes the length of an earlier line moves the place into the middle of one.
  const next = isWithin && (yield* Effect.try({ try: () => textAt(path, start, 1), catch: unreadable }))
  return next === "" || next === "\n" ? yield* pageOf(path, start, end, window) : undefined
})

/** A shorter file is not worth an index. */
const longBytes = 2 ** 16

const entries = Effect.fnUntraced(function* (path: string, query: EntryQuery) {
  const [{ position }, { turnId, before, limit = Infinity }] = [yield* endOf(path), query]
  const wantsFew = turnId !== undefined || limit < Infinity
  const indexed = wantsFew && Number(position) > longBytes ? yield* indexedEntries(path, query) : undefined
  if (indexed) return indexed
  // Most lines are of other turns, and need not be decoded.
  const part = JSON.stringify(turnId ?? "").slice(1, -1)
  const found: Array<Entry> = []
  let reached = false
  yield* groupsIn(path, 0, Number(position), part).pipe(
    Stream.map((group) => group.entries),
    Stream.flattenIterable,
    Stream.takeWhile(({ id }) => !(reached = id === before)),
    Stream.filter((entry) => turnId === undefined || entry.turnId === turnId),
    Stream.runForEach(({ key: _, ...entry }) => Effect.sync(() => found.push(entry) > limit && found.shift())),
  )
  return before === undefined || reached ? found : []
})

const append = (conversation: Conversation, group: ReadonlyArray<KeyedRow>) => {
  const path = pathOf(conversation)
  const size = sizeOf(path)
  if (size === 0) mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  else revisionOf(path, size)
  const header = size === 0 ? headerLine(randomUUID(), conversation.id) : ""
  const flush = mustBeSynced(group.map(({ row }) => row))
  appendFileSync(path, `${header}\n${groupLine(group)}`, { mode: 0o600, flush })
  if (flush) syncFoldersOf(path)
  return group.map(({ key }) => idOf(key))
}

const writing = <A>(run: () => A) => Effect.try({ try: run, catch: (cause) => new MirrorWriteFailed({ cause }) })

/** Writes a new file beside the old one, so that a crash leaves either whole. */
const truncate = Effect.fnUntraced(
  function* (conversation: Conversation, entry: string) {
    const path = pathOf(conversation)
    const draft = `${path}.new`
    const { position } = yield* endOf(path)
    yield* writing(() => writeFileSync(draft, headerLine(randomUUID(), conversation.id), { mode: 0o600 }))
    yield* groupsIn(path, 0, Number(position)).pipe(
      Stream.map((group) => ({ ...group, cut: group.entries.findIndex(({ id }) => id === entry) })),
      Stream.takeUntil(({ cut }) => cut >= 0),
      Stream.filter((group) => group.cut !== 0 && group.entries.length > 0),
      Stream.map((group) =>
        group.cut < 0 ? group.line : groupLine(group.entries.slice(0, group.cut).map(({ id: _, ...keyed }) => keyed)),
      ),
      Stream.runForEach((line) => writing(() => appendFileSync(draft, `\n${line}`))),
    )
    yield* writing(() => renameSync(draft, path))
  },
  Effect.catchTag("TranscriptUnreadable", ({ cause }) => new MirrorWriteFailed({ cause })),
)

const clear = (path: string) =>
  [`${path}.new`, ...indexFilesOf(path), path].forEach((file) => rmSync(file, { force: true }))

const store = Transcript.of({
  read: (conversation, window) => read(pathOf(conversation), window),
  since: (conversation, cursor, window) => since(pathOf(conversation), cursor, window),
  append: (conversation, group) => writing(() => append(conversation, group)),
  clear: (conversation) => writing(() => clear(pathOf(conversation))),
  entries: (conversation, query) => entries(pathOf(conversation), query),
  truncate,
  list: (home, query) => Effect.try({ try: () => listFiles(home, query), catch: unreadable }),
})

/** Keeps each transcript in a file under its conversation's home. */
export const layer: Layer.Layer<Transcript> = Layer.succeed(
  Transcript,
  asOwn(store, { isInHome: true, storedIds: storedIdsIn("transcripts", "jsonl") }),
)
