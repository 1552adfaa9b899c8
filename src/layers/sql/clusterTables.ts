import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"

/** Whether a cluster has ever been started on this database. */
export const hasClusterTables = (sql: SqlClient) =>
  sql
    .onDialectOrElse({
      pg: () => sql`SELECT 1 WHERE to_regclass('cluster_replies') IS NOT NULL`,
      orElse: () => sql`SELECT 1 FROM sqlite_master WHERE name = 'cluster_replies'`,
    })
    .pipe(Effect.map(({ length }) => length > 0))
