import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { activeTransactionConnection, type SqlClient } from "effect/sql/SqlClient"
import { SqlError, UnknownError } from "effect/sql/SqlError"
import { timeLimit } from "../../waits/timeLimit.ts"

/*
 * An app may call us inside a transaction of its own, which `effect/sql` would run our statements in. Its rollback would
 * then undo rows whose tools have run, and no other process would see our claim.
 */

/** The `operation` of the errors here. */
export const inTransaction = "inCallersTransaction"

const refusal = (message: string) =>
  new SqlError({ reason: new UnknownError({ cause: undefined, message, operation: inTransaction }) })

const isInTransaction = (sql: SqlClient) =>
  Effect.contextWith((context: Context.Context<never>) => {
    const transaction = Context.getOrUndefined(context, sql.transactionService)
    return transaction ? Effect.isSuccess(activeTransactionConnection(transaction)) : Effect.succeed(false)
  })

export const isSqlite = (sql: SqlClient): boolean => sql.onDialectOrElse({ sqlite: () => true, orElse: () => false })

export const withoutTransaction =
  (sql: SqlClient) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.updateContext(work, (context: Context.Context<R>) =>
      Context.makeUnsafe<R>(Context.omit(sql.transactionService)(context).mapUnsafe),
    )

const onlyConnection =
  "SQLite has one connection, and your transaction has it. Make this call before or after sql.withTransaction."

/** For work that writes. On SQLite it could only join the caller's transaction, or wait for it without end. */
export const unlessConnectionIsTaken = (sql: SqlClient): Effect.Effect<void, SqlError> =>
  isSqlite(sql)
    ? Effect.flatMap(isInTransaction(sql), (isIn) => (isIn ? Effect.fail(refusal(onlyConnection)) : Effect.void))
    : Effect.void

const noConnection =
  "No answer came in 8 seconds, inside your transaction. Such transactions may have all of the pool's connections: " +
  "raise maxConnections, or make this call before or after sql.withTransaction."

/** Runs a statement on another connection than the caller's transaction. On SQLite there is none, and a read may use that one. */
export const besideCaller =
  (sql: SqlClient) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SqlError, R> =>
    Effect.flatMap(isInTransaction(sql), (isIn) => {
      if (!isIn) return withoutTransaction(sql)(work)
      return isSqlite(sql) ? work : timeLimit(8, () => refusal(noConnection))(withoutTransaction(sql)(work))
    })

/** For work whose own statements have no time limit. It fails if the caller's transaction leaves them no connection. */
export const unlessNoConnectionIsLeft = (sql: SqlClient): Effect.Effect<void, SqlError> =>
  Effect.flatMap(isInTransaction(sql), (isIn) =>
    isIn ? Effect.andThen(unlessConnectionIsTaken(sql), Effect.asVoid(besideCaller(sql)(sql`SELECT 1`))) : Effect.void,
  )
