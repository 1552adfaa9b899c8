// What every node shares. Across machines, use `PgClient.layerConfig` from `@effect/sql-pg` here.
import { SqliteClient } from "@effect/sql-sqlite-node"
import { Config } from "effect"

export const Database = SqliteClient.layerConfig({
  filename: Config.withDefault(Config.String("DATABASE"), "chats.db"),
})

export const takeoverSeconds = 6
