import { PgClient } from "@effect/sql-pg"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import { execFile, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { chownSync, rmSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { findPostgres } from "../../scripts/postgres.js"
import { freePort, scratch, until } from "./system.js"

/** PostgreSQL refuses to run as root. */
const nobody = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined

export const postgresAt = (url, more) => PgClient.layer({ url: Redacted.make(url), maxMessageSize: 2 ** 30, ...more })

/** The URL of a new, empty database on the same server. */
export const createDatabase = async (url) => {
  const name = `test_${randomUUID().slice(0, 8)}`
  await Effect.runPromise(
    Effect.provide(
      Effect.flatMap(SqlClient, (sql) => sql`CREATE DATABASE ${sql(name)}`),
      postgresAt(url),
    ),
  )
  return new URL(name, url).href
}

/** A server in a scratch folder, on loopback. */
export const startPostgres = async () => {
  const [programs, folder, port] = [findPostgres(), scratch("postgres"), await freePort()]
  if (nobody) chownSync(folder, nobody.uid, nobody.gid)
  const options = { ...nobody, cwd: folder, env: { PATH: process.env.PATH } }
  const initdb = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", folder]
  await promisify(execFile)(join(programs, "initdb"), initdb, options)

  let server
  const start = async () => {
    const args = ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-N", "200"]
    server = spawn(join(programs, "postgres"), args, { ...options, stdio: ["ignore", "ignore", "pipe"] })
    let log = ""
    server.stderr.on("data", (chunk) => (log = log.slice(-4000) + chunk))
    await until(() => log.includes("ready to accept connections") || server.exitCode !== null)
    if (server.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`)
  }
  /** It ends every connection at once. */
  const stop = async () => server.kill("SIGINT") && (await once(server, "exit"))
  const kill = () => server.kill("SIGQUIT")
  process.on("exit", kill)
  await start()

  return {
    url: `postgres://test@127.0.0.1:${port}/postgres`,
    folder,
    pid: () => server.pid,
    start,
    stop,
    close: async () => {
      await stop()
      process.off("exit", kill)
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
