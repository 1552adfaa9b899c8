import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { appendFileSync, closeSync, mkdirSync, openSync, readSync, rmSync, statSync } from "node:fs"
import { dirname } from "node:path"
import type { Conversation, Cursor } from "../domain/Binding.ts"
import { digest } from "../domain/digest.ts"
import { KeyedRow } from "../domain/Row.ts"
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

const readRange = (path: string, start: number, end: number) => {
  if (start >= end) return ""
  const file = openSync(path, "r")
  try {
    const buffer = Buffer.allocUnsafe(end - start)
    return buffer.toString("utf8", 0, readSync(file, buffer, 0, buffer.length, start))
  } finally {
    closeSync(file)
  }
}

const revisionOf = (path: string, size: number) => {
  const header = Option.getOrUndefined(decodeHeader(readRange(path, 0, Math.min(size, 256)).split("\n")[0]))
  if (header && header.version > version)
    throw new Error(`a newer release wrote ${path}. Upgrade openclaw-copilot-effect.`)
  return header?.revision ?? ""
}

const page = (path: string, start: number, size: number, revision: string): Page => {
  const groups = readRange(path, start, size)
    .split("\n")
    .flatMap((line) => Option.getOrElse(decodeGroup(line), () => []))
  const rows = new Map(groups.map(({ key, row }) => [key, row]))
  return {
    entries: [...rows].map(([key, row]) => ({ id: idOf(key), row })),
    cursor: { revision, position: String(size) },
  }
}

const idOf = (key: string) => digest(key).slice(0, 16)

const read = (path: string) => {
  const size = sizeOf(path)
  return page(path, 0, size, revisionOf(path, size))
}

const since = (path: string, { revision, position }: Cursor) => {
  const size = sizeOf(path)
  return revisionOf(path, size) === revision && Number(position) <= size
    ? page(path, Number(position), size, revision)
    : undefined
}

const append = (path: string, group: ReadonlyArray<KeyedRow>) => {
  const size = sizeOf(path)
  if (size === 0) mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  else revisionOf(path, size)
  const header = size === 0 ? JSON.stringify({ version, revision: randomUUID() }) : ""
  appendFileSync(path, `${header}\n${JSON.stringify(group)}`, { mode: 0o600 })
  return group.map(({ key }) => idOf(key))
}

const reading = <A>(run: () => A) => Effect.try({ try: run, catch: (cause) => new TranscriptUnreadable({ cause }) })
const writing = <A>(run: () => A) => Effect.try({ try: run, catch: (cause) => new MirrorWriteFailed({ cause }) })

/** Keeps each transcript in a file under its conversation's home. */
export const layer: Layer.Layer<Transcript> = Layer.succeed(Transcript, {
  read: (conversation) => reading(() => read(pathOf(conversation))),
  since: (conversation, cursor) => reading(() => since(pathOf(conversation), cursor)),
  append: (conversation, group) => writing(() => append(pathOf(conversation), group)),
  clear: (conversation) => writing(() => rmSync(pathOf(conversation), { force: true })),
})
