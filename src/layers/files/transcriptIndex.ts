import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { rmSync, statSync } from "node:fs"
import { DatabaseSync } from "node:sqlite"
import { shortDigest } from "../../domain/digest.ts"
import type { EntryQuery } from "../../domain/history/queries.ts"
import type { Entry } from "../../domain/history/Row.ts"
import { entriesIn, idOf } from "../../domain/history/transcriptFile.ts"
import { createIfAbsent } from "./disk.ts"
import { bytesAt, revisionOf, textAt } from "./transcriptLines.ts"

/*
 * Where each entry of a long transcript lies in its file. It has only hashes and numbers, and can be deleted at any
 * time. Readers bring it up to date, so a write costs nothing more, and a release that has no index cannot spoil it.
 */

/** Its name has the format's version. */
const indexOf = (path: string) => `${path}.index-1`

export const indexFilesOf = (path: string) => [`${indexOf(path)}-journal`, indexOf(path)]

const tables = `
  CREATE TABLE IF NOT EXISTS file (upTo INTEGER, mark TEXT, size INTEGER, changed REAL);
  CREATE TABLE IF NOT EXISTS entries (
    place INTEGER PRIMARY KEY, key TEXT UNIQUE, id TEXT, turn TEXT, start INTEGER, length INTEGER, slot INTEGER);
  CREATE INDEX IF NOT EXISTS by_id ON entries (id);
  CREATE INDEX IF NOT EXISTS by_turn ON entries (turn)`

const { Number: number, String: text } = Schema
const decodeFile = Schema.decodeUnknownSync(
  Schema.UndefinedOr(Schema.Struct({ upTo: number, mark: text, size: number, changed: number })),
)
const decodePlaces = Schema.decodeUnknownSync(
  Schema.Array(Schema.Struct({ id: text, start: number, length: number, slot: number })),
)

/** It changes with a rewind, and with any edit that moves the bytes before `upTo`. */
const markOf = (path: string, upTo: number) =>
  shortDigest(revisionOf(path, upTo), textAt(path, Math.max(0, upTo - 256), Math.min(256, upTo)))

/** How much is indexed before other work gets its turn. */
const stepBytes = 2 ** 18

/** Whole lines from `start`, with a character for each byte. */
const linesFrom = (path: string, start: number, size: number, length = stepBytes): Array<string> => {
  const lines = bytesAt(path, start, Math.min(length, size - start))
    .toString("latin1")
    .split(/[\r\n]/)
  if (start + length >= size) return lines
  lines.pop()
  return lines.some(Boolean) ? lines : linesFrom(path, start, size, 4 * length)
}

/** Indexes the next lines. Gives how many bytes those were, and whether they were the last. */
const catchUp = (index: DatabaseSync, path: string) => {
  const { size, mtimeMs } = statSync(path)
  const known = decodeFile(index.prepare("SELECT * FROM file").get())
  const isSound = known && (size > known.size || mtimeMs === known.changed) && markOf(path, known.upTo) === known.mark
  if (!isSound) index.exec("DELETE FROM entries")
  const from = isSound ? known.upTo : 0

  const insert = index.prepare("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)")
  let [start, upTo] = [from, from]
  for (const line of linesFrom(path, from, size)) {
    const entries = entriesIn(new TextDecoder().decode(Buffer.from(line, "latin1")))
    if (!entries) throw new Error("A line is no transcript's.")
    for (const [slot, { key, id, turnId }] of entries.entries())
      insert.run(idOf(key), id, shortDigest(turnId), start, line.length, slot)
    // Another process may still be writing the last line.
    if (entries.length > 0 || start + line.length < size) upTo = start + line.length
    start += line.length + 1
  }
  if (upTo > from || !isSound) {
    index.exec("DELETE FROM file")
    index.prepare("INSERT INTO file VALUES (?, ?, ?, ?)").run(upTo, markOf(path, upTo), size, mtimeMs)
  }
  return { bytes: upTo - from, isDone: start > size }
}

const select = (index: DatabaseSync, path: string, { turnId, before, limit = Infinity }: EntryQuery) => {
  const conditions = [
    ...(turnId === undefined ? [] : [{ sql: "turn = ?", value: shortDigest(turnId) }]),
    ...(before === undefined ? [] : [{ sql: "place < (SELECT place FROM entries WHERE id = ?)", value: before }]),
  ]
  const where = ["TRUE", ...conditions.map(({ sql }) => sql)].join(" AND ")
  const places = index
    .prepare(`SELECT id, start, length, slot FROM entries WHERE ${where} ORDER BY place DESC LIMIT ?`)
    .all(...conditions.map(({ value }) => value), limit < Infinity ? limit : -1)
  const lines = new Map<number, ReturnType<typeof entriesIn>>()
  return decodePlaces(places)
    .toReversed()
    .map(({ id, start, length, slot }): Entry => {
      if (!lines.has(start)) lines.set(start, entriesIn(textAt(path, start, length)))
      const found = lines.get(start)?.[slot]
      if (found?.id !== id) throw new Error("The file has been edited.")
      const { key: _, ...entry } = found
      return entry
    })
}

/** To commit waits for the disk, which costs more than to index this much again. */
const worthKeepingBytes = 2 ** 13

/** Undefined while the index is still behind. */
const step = (path: string, query: EntryQuery) => {
  createIfAbsent(indexOf(path))
  const index = new DatabaseSync(indexOf(path), { timeout: 100 })
  try {
    index.exec(`BEGIN IMMEDIATE; ${tables}`)
    const { bytes, isDone } = catchUp(index, path)
    const found = isDone ? select(index, path, query) : undefined
    if (!isDone || bytes >= worthKeepingBytes) index.exec("COMMIT")
    return found
  } finally {
    index.close()
  }
}

const sqliteBusy = 5

/** Undefined if the index is of no use, as in a folder that cannot be written. The file must then be read itself. */
export const indexedEntries = (path: string, query: EntryQuery): Effect.Effect<ReadonlyArray<Entry> | undefined> =>
  Effect.try({ try: () => step(path, query), catch: (error) => error }).pipe(
    Effect.tap((found) => (found ? Effect.void : Effect.yieldNow)),
    Effect.repeat({ until: Predicate.isNotUndefined }),
    Effect.tapError((error) =>
      Predicate.hasProperty(error, "errcode") && error.errcode === sqliteBusy
        ? Effect.void
        : Effect.try(() => indexFilesOf(path).forEach((file) => rmSync(file, { force: true }))),
    ),
    Effect.orElseSucceed(() => undefined),
  )
