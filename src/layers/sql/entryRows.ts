import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { shortDigest } from "../../domain/digest.ts"
import { imagesOf } from "../../domain/history/Message.ts"
import { Entry, Image } from "../../domain/history/Row.ts"
import { makeWindow, textAllowance, type Window } from "../../domain/history/Window.ts"
import { readLong, unlessLong } from "./longTexts.ts"
import { rowsOf } from "./statements.ts"

// The table `copilot_entries`. An entry's place counts from 1 with no gap, and its images have a column of their own.

/**
 * An entry or a turn is looked up by this alone. Given the conversation too, PostgreSQL may take a conversation that
 * has grown since its last statistics for a short one, and search all of it.
 */
export const hashIn = (key: string, id: string | undefined): string => shortDigest(key, id)

const withImages = (entry: Entry, images: ReadonlyArray<Image>): Entry =>
  entry.row.role === "assistant" || entry.row.role === "summary" || !entry.row.images
    ? entry
    : { ...entry, row: { ...entry.row, images } }

/** Adds those of the entries whose ids are new. The conversation's row must be locked. */
export const insert = (sql: SqlClient, key: string, entries: ReadonlyArray<Entry>) => {
  const distinct = new Map<string, Entry>()
  for (const entry of entries) if (!distinct.has(entry.id)) distinct.set(entry.id, entry)
  const valuesOf = (entry: Entry, index: number) => {
    const images = imagesOf(entry.row)
    const json = [withImages(entry, []), images.map(({ data }) => data.length), images].map((part) =>
      JSON.stringify(part),
    )
    return sql`(
      CAST(${index} AS INTEGER), ${hashIn(key, entry.id)}, ${hashIn(key, entry.turnId)}, CAST(${entry.row.text.length} AS INTEGER),
      ${json[0]}, ${json[1]}, ${json[2]})`
  }
  // A statement takes only so many parameters.
  return Effect.forEach(
    chunksOf(distinct.values(), 200),
    (chunk) => sql`
      WITH given (ordinal, id, turn, characters, entry, image_sizes, images) AS (VALUES ${sql.csv(chunk.map(valuesOf))})
      INSERT INTO copilot_entries (conversation, place, id, turn, characters, entry, image_sizes, images)
      SELECT ${key}, ${lastPlace(sql, key)} + ROW_NUMBER() OVER (ORDER BY ordinal),
        id, turn, characters, entry, image_sizes, images
      FROM given
      WHERE (SELECT place FROM copilot_entries AS old WHERE old.id = given.id) IS NULL`,
    { discard: true },
  )
}

export const lastPlace = (sql: SqlClient, key: string): Fragment =>
  sql`COALESCE((SELECT place FROM copilot_entries WHERE conversation = ${key} ORDER BY place DESC LIMIT 1), 0)`

/** NULL if there is no such entry. */
export const placeOf = (sql: SqlClient, key: string, id: string | undefined): Fragment =>
  sql`(SELECT place FROM copilot_entries WHERE id = ${hashIn(key, id)})`

/** Selects the entries' places, and these columns of JSON whole. An entry that is removed meanwhile is left out. */
const selectJson = Effect.fnUntraced(function* (sql: SqlClient, columns: ReadonlyArray<string>, clauses: Fragment) {
  const selected = sql.csv(columns.map((column) => unlessLong(sql, column)))
  const rows = yield* sql`SELECT id, place, ${selected} FROM copilot_entries WHERE ${clauses}`
  const whole = rows.map((row) => ({ ...row }))
  for (const row of whole)
    for (const column of columns)
      if (row[column] === "") row[column] = yield* readLong(sql, "copilot_entries", column, sql`id = ${row["id"]}`)
  return whole.filter((row) => columns.every((column) => row[column] !== undefined))
})

const rowsWithImages = rowsOf(
  Schema.Struct({ entry: Schema.fromJsonString(Entry), images: Schema.fromJsonString(Schema.Array(Image)) }),
)

/** The entries that match, oldest first. With a limit, the newest of them. */
export const select = (sql: SqlClient, where: Fragment, limit = Infinity) =>
  selectJson(
    sql,
    ["entry", "images"],
    sql`${where} ORDER BY place DESC ${limit < Infinity ? sql`LIMIT ${limit}` : sql``}`,
  ).pipe(
    rowsWithImages,
    Effect.map((rows) => rows.map(({ entry, images }) => withImages(entry, images)).reverse()),
  )

const rowsWithoutImages = rowsOf(
  Schema.Struct({
    place: Schema.Number,
    entry: Schema.fromJsonString(Entry),
    image_sizes: Schema.fromJsonString(Schema.Array(Schema.Number)),
  }),
)

/** Takes an image's place, since a window only needs its size. A repeated string takes no memory until it is read. */
const standIn = (size: number): Image => ({ mimeType: "", data: " ".repeat(size) })

/** Reads again, with their images, the entries that have stand-ins. One that has been removed meanwhile is left out. */
const withRealImages = Effect.fnUntraced(function* (sql: SqlClient, key: string, entries: ReadonlyArray<Entry>) {
  const needed = entries.flatMap(({ id, row }) => (imagesOf(row).length > 0 ? id : []))
  const hashes = needed.map((id) => hashIn(key, id))
  const found = needed.length > 0 ? yield* select(sql, sql.in("id", hashes)) : []
  const byId = new Map(found.map((entry) => [entry.id, entry]))
  return entries.flatMap((entry) => (needed.includes(entry.id) ? (byId.get(entry.id) ?? []) : entry))
})

/** What a window keeps of the places from `first` to `last`. No older text is read, and no image that is left out. */
export const selectWindow = Effect.fnUntraced(function* (
  sql: SqlClient,
  key: string,
  { first, last }: { readonly first: number; readonly last: number },
  window: Window,
) {
  const selectWithoutImages = (where: Fragment) =>
    rowsWithoutImages(selectJson(sql, ["entry", "image_sizes"], sql`conversation = ${key} AND ${where} ORDER BY place`))
  const newest = yield* selectWithoutImages(sql`
    place <= ${last} AND place >= COALESCE((
      SELECT place FROM (
        SELECT place, SUM(characters) OVER (ORDER BY place DESC) AS from_here FROM copilot_entries
        WHERE conversation = ${key} AND place BETWEEN ${first} AND ${last}
      ) AS sums WHERE from_here > ${textAllowance} LIMIT 1
    ), ${first})`)
  const unread = (newest[0]?.place ?? first) - first
  // The entry at which the summary is anchored is read too, or the summary would be taken for void.
  const anchor = unread > 0 ? yield* selectWithoutImages(sql`place = ${placeOf(sql, key, window.from)}`) : []

  const kept = makeWindow(window)
  for (const { entry, image_sizes } of [...anchor, ...newest]) kept.add(withImages(entry, image_sizes.map(standIn)))
  const { entries, entriesLeftOut } = kept.result()

  return {
    entries: yield* withRealImages(sql, key, entries),
    entriesLeftOut: entriesLeftOut + unread - anchor.length,
  }
})
