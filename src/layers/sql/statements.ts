import { SqlClient } from "@effect/sql/SqlClient"
import { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { messageOf } from "../../domain/messageOf.ts"
import { ClaimLost, DatabaseUnavailable } from "../../services/Bindings.ts"
import { inRealTime } from "../../waits/timeLimit.ts"
import { codeOf } from "../shared/files.ts"

// How a statement is run, so that neither a restart of the database nor a frozen process holds anyone up.

/** A lost connection, a server that is stopping, starting or full, a deadlock, or another writer of a SQLite file. */
const transientCode = /^(E[A-Z_]+$|08|25P03|40|53300|57P0|SQLITE_BUSY)/

/** `pg` gives no code when a connection just ends. */
const isTransient = (error: unknown) => {
  if (!(error instanceof SqlError)) return false
  const code = codeOf(error.cause)
  return typeof code !== "string" || transientCode.test(code)
}

/** Retries end after five seconds, which is within the time that a turn waits for a write. */
const retrySchedule = Schedule.exponential("25 millis").pipe(
  Schedule.union(Schedule.spaced("500 millis")),
  Schedule.upTo("5 seconds"),
)

/** Retries after a transient failure. The work must be safe to do twice, since only a commit's answer may be lost. */
export const patiently = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SqlError, R> =>
  work.pipe(
    // `@effect/sql` makes a defect of a commit or a rollback that fails.
    Effect.catchAllDefect((defect) => (defect instanceof SqlError ? Effect.fail(defect) : Effect.die(defect))),
    Effect.retry({ while: isTransient, schedule: retrySchedule }),
    inRealTime,
    // A commit cannot be interrupted, and would hold up its caller for as long as the server is silent.
    Effect.disconnect,
  )

/** The same client, with another way to run a transaction. */
export const withTransactions = (sql: SqlClient, withTransaction: SqlClient["withTransaction"]): SqlClient => {
  const copy: SqlClient = Object.assign(sql.bind(undefined), sql, { withTransaction, withoutTransforms: () => copy })
  return copy
}

/**
 * The app's client, without its changes to columns' names. A process that freezes inside a transaction would keep its
 * rows locked from all others, so PostgreSQL is told to end a transaction that is idle for five seconds.
 */
export const guardedClient: Effect.Effect<SqlClient, never, SqlClient> = Effect.map(SqlClient, (given) => {
  const sql = given.withoutTransforms()
  const limited = withTransactions(sql, (work) =>
    sql.withTransaction(Effect.zipRight(sql`SET LOCAL idle_in_transaction_session_timeout = 5000`, work)),
  )
  return sql.onDialectOrElse({ pg: () => limited, orElse: () => sql })
})

export const rowsOf = <A, I>(schema: Schema.Schema<A, I>) => Effect.flatMap(Schema.decodeUnknown(Schema.Array(schema)))

/** A `SqlError` says only that a statement failed, and a `ParseError` would quote the chat. */
export const explain = (error: unknown): string => {
  if (error instanceof ClaimLost) return error.message
  if (!(error instanceof SqlError)) return "a stored row is damaged. Restore it, or reset the conversation."
  return `the database failed (${messageOf(error.cause) || String(codeOf(error.cause))}). Check it, and try again.`
}

export const unavailable = (error: unknown): DatabaseUnavailable => new DatabaseUnavailable({ detail: explain(error) })
