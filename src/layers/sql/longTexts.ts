import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { rowsOf } from "./statements.ts"

// By default `PgClient` reads no row over 16 MiB, and a message may have 32 MiB of images. So a long JSON text is left
// out of its row, and read in pieces.

/** A row has two such columns at most. */
const longestBytes = 7 * 2 ** 20

/** A character has four bytes at most. */
const pieceCharacters = 3 * 2 ** 20

/** Selects a column of JSON, or in its place the empty text if it is too long. */
export const unlessLong = (sql: SqlClient, column: string): Fragment => {
  const guarded = `CASE WHEN octet_length(${column}) > ${longestBytes} THEN '' ELSE ${column} END AS ${column}`
  return sql.literal(sql.onDialectOrElse({ pg: () => guarded, orElse: () => column }))
}

const pieceRows = rowsOf(Schema.Struct({ piece: Schema.String }))

/** The whole of a text that `unlessLong` has left out. Undefined if it has been removed since. */
export const readLong = (sql: SqlClient, table: string, column: string, where: Fragment) => {
  const [text, size] = [sql.literal(column), sql.literal(String(pieceCharacters))]
  return pieceRows(sql`
    SELECT substr(${text}, start, ${size}) AS piece
    FROM ${sql.literal(table)}, generate_series(1, length(${text}), ${size}) AS start
    WHERE ${where} ORDER BY start`).pipe(Effect.map((rows) => rows.map(({ piece }) => piece).join("") || undefined))
}
