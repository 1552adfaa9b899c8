import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, readSync, rmSync, statSync } from "node:fs"
import { dirname } from "node:path"
import type { Conversation, Cursor } from "../domain/Binding.ts"
import type { Entry, KeyedRow } from "../domain/Row.ts"
import { decodeHeader, entriesIn, groupLine, headerLine, idOf, transcriptVersion } from "../domain/transcriptFile.ts"
import { makeWindow, type Window } from "../domain/Window.ts"
import { MirrorWriteFailed, type Page, Transcript, TranscriptUnreadable } from "../services/Transcript.ts"
import { fileOf } from "./shared/files.ts"

const pathOf = (conversation: Conversation) => fileOf(conversation, "transcripts", "jsonl")
const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0

/** The decoder drops the byte order mark that an editor may have added. */
const textAt = (path: string, position: number, length: number) => {
  const file = openSync(path, "r")
  try {
    const buffer = Buffer.allocUnsafe(length)
    return new TextDecoder().decode(buffer.subarray(0, readSync(file, buffer, { position })))
  } finally {
    closeSync(file)
  }
}

const notATranscript = (path: string) =>
  new Error(`${path} has a line that is not a transcript's JSON. Repair or move that file, or reset the conversation.`)

/** It throws for a file that we must neither read nor add to. */
const revisionOf = (path: string, size: number) => {
  const lines = size > 0 ? textAt(path, 0, 256).split("\n") : []
  const header = Option.getOrUndefined(decodeHeader(lines[0]))
  if (header && header.version > transcriptVersion)
    throw new Error(`a newer release wrote ${path}. Upgrade openclaw-copilot-effect.`)
  if (!header && !lines.every(entriesIn)) throw notATranscript(path)
  return header?.revision ?? ""
}

const unreadable = (cause: unknown) => new TranscriptUnreadable({ cause })

/** Line by line, so that a file of any size takes only the memory of what is kept. */
const linesOf = (path: string, start: number, size: number) =>
  start >= size
    ? Stream.empty
    : Stream.suspend(() =>
        Stream.fromAsyncIterable<Uint8Array, TranscriptUnreadable>(
          createReadStream(path, { start, end: size - 1, highWaterMark: 2 ** 20 }),
          unreadable,
        ),
      ).pipe(Stream.decodeText(), Stream.splitLines)

const pageOf = Effect.fnUntraced(function* (path: string, start: number, end: Cursor, window: Window | undefined) {
  const all: Array<Entry> = []
  const kept = window
    ? makeWindow(window)
    : { add: (entry: Entry) => all.push(entry), result: () => ({ entries: all }) }
  const seen = new Set<string>()
  yield* Stream.runForEach(linesOf(path, start, Number(end.position)), (line) => {
    const entries = entriesIn(line)
    if (!entries) return unreadable(notATranscript(path))
    for (const { key, ...entry } of entries) {
      if (!seen.has(key)) kept.add(entry)
      seen.add(key)
    }
    return Effect.void
  })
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

const append = (path: string, group: ReadonlyArray<KeyedRow>) => {
  const size = sizeOf(path)
  if (size === 0) mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  else revisionOf(path, size)
  const header = size === 0 ? headerLine(randomUUID()) : ""
  appendFileSync(path, `${header}\n${groupLine(group)}`, { mode: 0o600 })
  return group.map(({ key }) => idOf(key))
}

const writing = <A>(run: () => A) => Effect.try({ try: run, catch: (cause) => new MirrorWriteFailed({ cause }) })

/** Keeps each transcript in a file under its conversation's home. */
export const layer: Layer.Layer<Transcript> = Layer.succeed(Transcript, {
  read: (conversation, window) => read(pathOf(conversation), window),
  since: (conversation, cursor, window) => since(pathOf(conversation), cursor, window),
  append: (conversation, group) => writing(() => append(pathOf(conversation), group)),
  clear: (conversation) => writing(() => rmSync(pathOf(conversation), { force: true })),
})
