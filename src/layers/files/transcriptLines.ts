import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs"
import { partsOfKey } from "../../domain/history/rowKeys.ts"
import { decodeHeader, entriesIn, headerBytes, transcriptVersion } from "../../domain/history/transcriptFile.ts"
import { TranscriptUnreadable } from "../../services/Transcript.ts"

export const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0

export const bytesAt = (path: string, position: number, length: number) => {
  const file = openSync(path, "r")
  try {
    const buffer = Buffer.allocUnsafe(length)
    return buffer.subarray(0, readSync(file, buffer, { position }))
  } finally {
    closeSync(file)
  }
}

/** The decoder drops the byte order mark that an editor may have added. */
export const textAt = (path: string, position: number, length: number) =>
  new TextDecoder().decode(bytesAt(path, position, length))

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

const chunkBytes = 2 ** 20

/** Line by line, so that a file of any size takes only the memory of what is kept. */
const linesOf = (path: string, start: number, size: number) =>
  start >= size
    ? Stream.empty
    : Stream.suspend(() =>
        Stream.fromAsyncIterable<Uint8Array, TranscriptUnreadable>(
          createReadStream(path, { start, end: size - 1, highWaterMark: chunkBytes }),
          unreadable,
        ),
      ).pipe(Stream.decodeText(), Stream.splitLines)

/** Reads a file's lines in order. It gives each with those of its entries whose keys have not come before. */
const makeGroupReader = (path: string) => {
  const seen = new Set<string>()
  return (line: string) => {
    const entries = entriesIn(line)
    if (!entries) throw notATranscript(path)
    return { line, entries: entries.filter(({ key }) => !seen.has(key) && seen.add(key)) }
  }
}

type Group = ReturnType<ReturnType<typeof makeGroupReader>>

/** The groups whose lines have `part` in them. */
export const groupsIn = (path: string, start: number, size: number, part = "") =>
  Stream.suspend(() => {
    const groupOf = makeGroupReader(path)
    return linesOf(path, start, size).pipe(
      Stream.filter((line) => line.includes(part)),
      Stream.mapEffect((line) => Effect.try({ try: () => groupOf(line), catch: unreadable })),
    )
  })

/** Calls `take` for each group between two places. */
export const forEachGroup = (path: string, start: number, size: number, take: (group: Group) => void) => {
  if (start >= size) return Effect.void
  if (size - start > chunkBytes)
    return Stream.runForEach(groupsIn(path, start, size), (group) => Effect.sync(() => take(group)))
  // Each turn reads the rows of the one before, and a stream for so few would cost more than all its other file work.
  const readAtOnce = () =>
    textAt(path, start, size - start)
      .split(/\r\n?|\n/)
      .map(makeGroupReader(path))
      .forEach(take)
  return Effect.try({ try: readAtOnce, catch: unreadable })
}
