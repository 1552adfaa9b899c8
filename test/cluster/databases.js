import { SqliteClient } from "@effect/sql-sqlite-node"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { inject, onTestFinished } from "vitest"
import { createDatabase, postgresAt } from "../support/postgres.js"
import { scratch } from "../support/system.js"

export const scratchFolder = () => {
  const folder = scratch("sql")
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** Each makes an empty database. Every layer that its result gives is another process's connection to it. */
export const databases = {
  SQLite: async () => {
    const filename = join(scratchFolder(), "chats.db")
    return (more) => SqliteClient.layer({ filename, ...more })
  },
  PostgreSQL: async () => {
    const url = await createDatabase(inject("postgres"))
    return (more) => postgresAt(url, more)
  },
}
