import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import { SqlError } from "effect/sql/SqlError"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { ClaimLost, DatabaseUnavailable } from "../../services/Bindings.ts"
import { unawaitedOnInterrupt } from "../../waits/bounded.ts"
import { inRealTime } from "../../waits/timeLimit.ts"
import { codeOf } from "../files/disk.ts"
import { besideCaller, inTransaction } from "./callersTransaction.ts"

// How a statement is run, so that neither a restart of the database nor a frozen process holds anyone up.

/** `PgClient` reads no row that is larger than its `maxMessageSize`, and reports one as a lost connection. */
const isRowTooLarge = ({ reason }: SqlError) => messageOf(reason.cause).includes("exceeds maxMessageSize")

export const raiseRowLimit = "Give every PgClient `maxMessageSize: 2 ** 30`."

/** The bytes of the largest row that this client can read. */
export const rowLimitOf = (sql: SqlClient): number => {
  if (sql.driver !== "pg" || !Predicate.hasProperty(sql, "config")) return Infinity
  const given = Predicate.hasProperty(sql.config, "maxMessageSize") && sql.config.maxMessageSize
  return typeof given === "number" ? given : 16 * 2 ** 20
}

/** A transaction that PostgreSQL has ended, as after a deadlock, or a server that is stopping, starting or full. */
const transientState = /^(25P03|40|53300|57P0)/

/** The driver's own `isRetryable` misses most of those states, and would retry after the app's own time limits. */
const isTransient = (error: unknown) => {
  if (!(error instanceof SqlError)) return false
  if (error.reason._tag === "ConnectionError") return !isRowTooLarge(error)
  const code = String(codeOf(error.reason.cause))
  const hasAnotherWriter = error.reason._tag === "LockTimeoutError" && code.includes("SQLITE")
  return hasAnotherWriter || transientState.test(code)
}

/** Retries end after five seconds, which is within the time that a turn waits for a write. */
const retrySchedule = Schedule.min([Schedule.exponential("25 millis"), Schedule.spaced("500 millis")]).pipe(
  Schedule.upTo({ duration: "5 seconds" }),
)

/** Retries after a transient failure. The work must be safe to do twice, since only a commit's answer may be lost. */
export const patientlyOn =
  (sql: SqlClient) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SqlError, R> =>
    work.pipe(
      // `effect/sql` makes a defect of a rollback that fails.
      Effect.catchDefect((defect) => (defect instanceof SqlError ? Effect.fail(defect) : Effect.die(defect))),
      Effect.retry({ while: isTransient, schedule: retrySchedule }),
      // A commit cannot be interrupted, and would hold up its caller for as long as the server is silent.
      unawaitedOnInterrupt,
      besideCaller(sql),
      inRealTime,
    )

/**
 * The app's client, without its changes to columns' names. A process that freezes inside a transaction would keep its
 * rows locked from all others, so PostgreSQL is told to end a transaction that is idle for five seconds.
 */
export const guardedClient: Effect.Effect<SqlClient, never, SqlClient> = Effect.map(SqlClient, (given) => {
  const sql = given.withoutTransforms()
  const withTransaction: SqlClient["withTransaction"] = (work) =>
    sql.withTransaction(Effect.andThen(sql`SET LOCAL idle_in_transaction_session_timeout = 5000`, work))
  const limited: SqlClient = Object.assign(sql.bind(undefined), sql, {
    withTransaction,
    withoutTransforms: () => limited,
  })
  return sql.onDialectOrElse({ pg: () => limited, orElse: () => sql })
})

export const rowsOf = <A, I>(schema: Schema.Codec<A, I>) =>
  Effect.flatMap(Schema.decodeUnknownEffect(Schema.Array(schema)))

/** A `SqlError` says only that a statement failed, and a `SchemaError` would quote the chat. */
export const explain = (error: unknown): string => {
  if (error instanceof ClaimLost) return error.message
  if (error instanceof SqlError && error.reason.operation === inTransaction) return error.message
  if (!(error instanceof SqlError)) return "a stored row is damaged. Restore it, or reset the conversation."
  if (isRowTooLarge(error)) return `a stored row is larger than the database's client may read. ${raiseRowLimit}`
  const cause = error.reason.cause ?? error
  return `the database failed (${messageOf(cause) || String(codeOf(cause))}). Check it, and try again.`
}

export const unavailable = (error: unknown): DatabaseUnavailable => new DatabaseUnavailable({ detail: explain(error) })
