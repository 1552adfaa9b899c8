import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs"
import { partsOfKey } from "../../domain/Row.ts"
import { decodeHeader, entriesIn, headerBytes, transcriptVersion } from "../../domain/transcriptFile.ts"
import { TranscriptUnreadable } from "../../services/Transcript.ts"

export const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0

/** The decoder drops the byte order mark that an editor may have added. */
export const textAt = (path: string, position: number, length: number) => {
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
export const revisionOf = (path: string, size: number) => {
  const lines = size > 0 ? textAt(path, 0, headerBytes).split("\n") : []
  const header = Option.getOrUndefined(decodeHeader(lines[0]))
  if (header && header.version > transcriptVersion)
    throw new Error(`a newer release wrote ${path}. Upgrade openclaw-copilot-effect.`)
  if (!header && !lines.every(entriesIn)) throw notATranscript(path)
  return header?.revision ?? ""
}

/** Undefined for a file with no row. One from version 0.1.0 names its conversation only in its keys. */
export const conversationIn = (path: string) => {
  const [header, first] = textAt(path, 0, 2 * headerBytes).split("\n")
  const [, key = '""'] = /^\[\{"key":("(?:[^"\\]|\\.)*")/.exec(first ?? "") ?? []
  const named = Option.getOrUndefined(decodeHeader(header))?.conversation
  return first === undefined ? undefined : (named ?? partsOfKey(String(JSON.parse(key))).conversation)
}

export const unreadable = (cause: unknown) => new TranscriptUnreadable({ cause })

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

/** Each line that has `part` in it, with those of its entries whose keys have not come before. */
export const groupsIn = (path: string, start: number, size: number, part = "") =>
  Stream.suspend(() => {
    const seen = new Set<string>()
    const isNew = ({ key }: { readonly key: string }) => !seen.has(key) && seen.add(key)
    return linesOf(path, start, size).pipe(
      Stream.filter((line) => line.includes(part)),
      Stream.mapEffect((line) => {
        const entries = entriesIn(line)
        return entries ? Effect.succeed({ line, entries: entries.filter(isNew) }) : unreadable(notATranscript(path))
      }),
    )
  })
