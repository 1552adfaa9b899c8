import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import type { Conversation, Cursor } from "../../domain/history/Binding.ts"
import type { EntryQuery, ListQuery } from "../../domain/history/queries.ts"
import type { KeyedRow } from "../../domain/history/Row.ts"
import { idOf } from "../../domain/history/transcriptFile.ts"
import type { Window } from "../../domain/history/Window.ts"
import { asOwn } from "../../services/OwnStore.ts"
import { MirrorWriteFailed, Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import { isSqlite } from "./callersTransaction.ts"
import { requestsIn } from "./clusterRequests.ts"
import { cutMark, type Database } from "./Database.ts"
import { hashIn, insert, lastPlace, placeOf, select, selectWindow } from "./entryRows.ts"
import { explain, rowsOf, unavailable } from "./statements.ts"

const writing = Effect.mapError((error) => new MirrorWriteFailed({ cause: explain(error) }))

const endRows = rowsOf(
  Schema.Struct({ revision: Schema.String, last: Schema.Number, start: Schema.NullOr(Schema.Number) }),
)
const listedRows = rowsOf(Schema.Struct({ id: Schema.fromJsonString(Schema.String), at: Schema.Number }))

export const makeTranscript = (database: Database): Transcript["Service"] => {
  const { sql, patiently, namespace, keyOf, write } = database

  const reading = <A, E>(work: Effect.Effect<A, E>) =>
    Effect.mapError(patiently(work), (error) => new TranscriptUnreadable({ cause: explain(error) }))

  const endOf = (key: string, window: Window | undefined) =>
    endRows(sql`
      SELECT revision, ${lastPlace(sql, key)} AS last, ${placeOf(sql, key, window?.from)} AS start
      FROM copilot_conversations WHERE conversation = ${key}`).pipe(
      Effect.map(([end]) => end ?? { revision: "", last: 0, start: null }),
    )

  const pageAfter = (key: string, place: number, end: Effect.Success<ReturnType<typeof endOf>>, window?: Window) => {
    const [first, { last }] = [Math.max(place + 1, end.start ?? 0), end]
    const cursor = { revision: end.revision, position: String(last) }
    if (first > last) return Effect.succeed({ entries: [], cursor })
    return window
      ? Effect.map(selectWindow(sql, key, { first, last }, window), (page) => ({ ...page, cursor }))
      : Effect.map(select(sql, sql`conversation = ${key} AND place BETWEEN ${first} AND ${last}`), (entries) => ({
          entries,
          cursor,
        }))
  }

  const read = Effect.fn("Transcript.read")(function* (conversation: Conversation, window?: Window) {
    const key = keyOf(conversation)
    return yield* pageAfter(key, 0, yield* endOf(key, window), window)
  }, reading)

  const since = Effect.fn("Transcript.since")(function* (conversation: Conversation, cursor: Cursor, window?: Window) {
    const key = keyOf(conversation)
    const end = yield* endOf(key, window)
    // A cursor at 0 was taken before the first entry, so it is valid whatever revision the conversation got later.
    const isCursorValid = cursor.position === "0" || cursor.revision === end.revision
    return isCursorValid ? yield* pageAfter(key, Number(cursor.position), end, window) : undefined
  }, reading)

  const entries = Effect.fn("Transcript.entries")((
    conversation: Conversation,
    { turnId, before, limit }: EntryQuery,
  ) => {
    const key = keyOf(conversation)
    const conditions = [
      turnId === undefined ? sql`conversation = ${key}` : sql`turn = ${hashIn(key, turnId)}`,
      ...(before === undefined ? [] : [sql`place < ${placeOf(sql, key, before)}`]),
    ]
    return reading(select(sql, sql.and(conditions), limit))
  })

  const append = Effect.fn("Transcript.append")(function* (conversation: Conversation, group: ReadonlyArray<KeyedRow>) {
    const given = group.map(({ key, ...rest }) => ({ id: idOf(key), ...rest }))
    if (given.length > 0) yield* write(conversation, (key) => insert(sql, key, given))
    return given.map(({ id }) => id)
  }, writing)

  /** Without an entry's id, it removes them all. */
  const removeFrom = (conversation: Conversation, entry?: string) =>
    write(conversation, (key) =>
      Effect.all([
        sql`
          DELETE FROM copilot_entries
          WHERE conversation = ${key} AND place >= ${entry === undefined ? 0 : placeOf(sql, key, entry)}`,
        sql`
          UPDATE copilot_conversations
          SET revision = ${`${cutMark}${randomUUID()}`}, written_at = CASE WHEN ${lastPlace(sql, key)} > 0 THEN written_at END
          WHERE conversation = ${key}`,
        database.deleteIfEmpty(key),
      ]),
    ).pipe(Effect.asVoid, writing)

  /** The index has the first 256 bytes of an id, and no UTF-8 has the byte 255. */
  const hasPrefix = (prefix: string) => {
    const bytes = Buffer.from(prefix)
    const [from, to] = [bytes.subarray(0, 256), Buffer.concat([bytes.subarray(0, 256), Buffer.of(255)])]
    return sql`substr(id_bytes, 1, 256) BETWEEN ${from} AND ${to} AND substr(id_bytes, 1, ${bytes.length}) = ${bytes}`
  }

  const list = Effect.fn("Transcript.list")((_home: string, { prefix, after, limit }: ListQuery) => {
    const isLater =
      after && sql`written_at <= ${after.at} AND (written_at < ${after.at} OR id_bytes > ${Buffer.from(after.id)})`
    return sql`
      SELECT id, written_at AS at FROM copilot_conversations
      WHERE namespace = ${namespace} AND written_at IS NOT NULL
        AND ${sql.and([...(prefix ? [hasPrefix(prefix)] : []), ...(isLater ? [isLater] : [])])}
      ORDER BY written_at DESC, id_bytes LIMIT ${limit}`.pipe(listedRows, reading)
  })

  const requests = requestsIn(database)

  const storedIds = Effect.fnUntraced(function* (_home: string, prefix: string) {
    const rows = yield* listedRows(sql`
      SELECT id, 0 AS at FROM copilot_conversations WHERE namespace = ${namespace} AND ${hasPrefix(prefix)}`)
    return [...rows.map(({ id }) => id), ...(yield* requests.conversations(prefix))]
  }, reading)

  /** SQLite's log keeps the old pages until it is emptied. */
  const emptyLog = isSqlite(sql) ? patiently(sql`PRAGMA wal_checkpoint(TRUNCATE)`) : Effect.void
  const purge = (conversation: Conversation) =>
    Effect.andThen(requests.blank(conversation), emptyLog).pipe(Effect.asVoid, Effect.mapError(unavailable))

  const transcript = Transcript.of({
    read,
    since,
    entries,
    append,
    list,
    clear: Effect.fn("Transcript.clear")((conversation: Conversation) => removeFrom(conversation)),
    truncate: Effect.fn("Transcript.truncate")(removeFrom),
  })
  return asOwn(transcript, { storedIds, purge, awaitRequests: requests.awaitOpen })
}
