import * as Effect from "effect/Effect"
import * as Migrator from "effect/sql/Migrator"
import { SqlClient } from "effect/sql/SqlClient"
import { copyUsersFromRequests } from "./turnUsers.ts"

/*
 * A released migration never changes: add another. Text from outside is stored as JSON or as a hash, because PostgreSQL
 * takes no NUL in a text, reorders the keys in `jsonb`, and limits the length of what it indexes.
 */
const migrations = {
  "1_conversations": Effect.gen(function* () {
    const sql = yield* SqlClient
    const bytes = sql.literal(sql.onDialectOrElse({ pg: () => "BYTEA", orElse: () => "BLOB" }))
    yield* sql`
      CREATE TABLE copilot_conversations (
        conversation TEXT PRIMARY KEY,
        namespace TEXT NOT NULL,
        id TEXT NOT NULL,
        id_bytes ${bytes} NOT NULL,
        revision TEXT NOT NULL,
        written_at DOUBLE PRECISION,
        binding TEXT,
        holder TEXT,
        held_until DOUBLE PRECISION NOT NULL DEFAULT 0,
        next_holder TEXT,
        next_until DOUBLE PRECISION NOT NULL DEFAULT 0
      )`
    yield* sql`CREATE INDEX copilot_conversations_by_time ON copilot_conversations (namespace, written_at)`
    yield* sql`CREATE INDEX copilot_conversations_by_id ON copilot_conversations (namespace, substr(id_bytes, 1, 256))`
    yield* sql`
      CREATE TABLE copilot_entries (
        conversation TEXT NOT NULL,
        place INTEGER NOT NULL,
        id TEXT NOT NULL UNIQUE,
        turn TEXT NOT NULL,
        characters INTEGER NOT NULL,
        entry TEXT NOT NULL,
        image_sizes TEXT NOT NULL,
        images TEXT NOT NULL,
        PRIMARY KEY (conversation, place)
      )`
    yield* sql`CREATE INDEX copilot_entries_by_turn ON copilot_entries (turn, place)`
  }),
  "2_users": copyUsersFromRequests,
}

const refused = (message: string) => new Migrator.MigrationError({ kind: "BadState", message })

/** Brings the tables up to this release's version. */
export const migrate = Effect.fnUntraced(function* (sql: SqlClient) {
  if (!sql.onDialectOrElse({ pg: () => true, sqlite: () => true, orElse: () => false }))
    return yield* refused("The conversations' tables are for PostgreSQL and SQLite only. Provide a client of either.")

  yield* Migrator.make({})({ loader: Migrator.fromRecord(migrations), table: "copilot_migrations" }).pipe(
    Effect.provideService(SqlClient, sql),
  )
  const newer = yield* sql`SELECT name FROM copilot_migrations WHERE migration_id > ${Object.keys(migrations).length}`
  if (newer.length > 0)
    return yield* refused("A newer release has migrated this database. Upgrade openclaw-copilot-effect.")
})
