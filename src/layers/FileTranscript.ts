import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, readSync, rmSync, statSync } from "node:fs"
import { dirname } from "node:path"
import type { Conversation, Cursor } from "../domain/Binding.ts"
import { digest } from "../domain/digest.ts"
import { type Entry, KeyedRow } from "../domain/Row.ts"
import { makeWindow, type Window } from "../domain/Window.ts"
import { MirrorWriteFailed, type Page, Transcript, TranscriptUnreadable } from "../services/Transcript.ts"
import { fileOf } from "./shared/files.ts"

/*
 * A file is a header line, then one line a group. A group starts with its newline, so one that a crash
 * cut short spoils only itself. A key that is written again is dropped on reading, so a write reads nothing.
 */
const version = 1
const decodeHeader = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ version: Schema.Number, revision: Schema.String })),
)
const decodeGroup = Schema.decodeUnknownOption(Schema.parseJson(Schema.Array(KeyedRow)))

const pathOf = (conversation: Conversation) => fileOf(conversation, "transcripts", "jsonl")
const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0

const firstLine = (path: string) => {
  const file = openSync(path, "r")
  try {
    const buffer = Buffer.allocUnsafe(256)
    return buffer.toString("utf8", 0, readSync(file, buffer)).split("\n")[0]
  } finally {
    closeSync(file)
  }
}

const revisionOf = (path: string, size: number) => {
  const header = Option.getOrUndefined(decodeHeader(size > 0 && firstLine(path)))
  if (header && header.version > version)
    throw new Error(`a newer release wrote ${path}. Upgrade openclaw-copilot-effect.`)
  return header?.revision ?? ""
}

const idOf = (key: string) => digest(key).slice(0, 16)

const unreadable = (cause: unknown) => new TranscriptUnreadable({ cause })

/** Line by line, so that a file of any size takes only the memory of what is kept. */
const linesOf = (path: string, start: number, size: number) =>
  start >= size
    ? Stream.empty
    : Stream.suspend(() =>
        Stream.fromAsyncIterable<string, TranscriptUnreadable>(
          createReadStream(path, { start, end: size - 1, encoding: "utf8", highWaterMark: 2 ** 20 }),
          unreadable,
        ),
      ).pipe(Stream.splitLines)

const pageOf = Effect.fnUntraced(function* (path: string, start: number, end: Cursor, window: Window | undefined) {
  const all: Array<Entry> = []
  const kept = window
    ? makeWindow(window)
    : { add: (entry: Entry) => all.push(entry), result: () => ({ entries: all }) }
  const ids = new Set<string>()
  yield* Stream.runForEach(linesOf(path, start, Number(end.position)), (line) =>
    Effect.sync(() => {
      for (const { key, row } of Option.getOrElse(decodeGroup(line), () => [])) {
        const id = idOf(key)
        if (!ids.has(id)) kept.add({ id, row })
        ids.add(id)
      }
    }),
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
  const valid = (end.revision === revision || position === "0") && Number(position) <= Number(end.position)
  return valid ? yield* pageOf(path, Number(position), end, window) : undefined
})

const append = (path: string, group: ReadonlyArray<KeyedRow>) => {
  const size = sizeOf(path)
  if (size === 0) mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  else revisionOf(path, size)
  const header = size === 0 ? JSON.stringify({ version, revision: randomUUID() }) : ""
  appendFileSync(path, `${header}\n${JSON.stringify(group)}`, { mode: 0o600 })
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
