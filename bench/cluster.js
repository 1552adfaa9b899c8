import { SqliteClient } from "@effect/sql-sqlite-node"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { globSync, rmSync } from "node:fs"
import { join } from "node:path"
import { attempt, Transcript } from "../src/index.ts"
import * as Cluster from "../src/library/cluster.ts"
import * as Sql from "../src/library/sql.ts"
import { startModelServer } from "../src/testing/modelServer.ts"
import { startCluster } from "../test/support/cluster.js"
import { cpuOf, residentKilobytes } from "../test/support/linux.js"
import { postgresAt, startPostgres } from "../test/support/postgres.js"
import { prose } from "../test/support/script.js"
import { readOrEmpty, scratch, until } from "../test/support/system.js"
import { alternate, report, timed } from "./measure.js"
import { library } from "./sides.js"

const withPostgres = (part) => async (model) => {
  const postgres = await startPostgres()
  await part(model, postgres).finally(postgres.close)
}

const lastOf = (stream) => Effect.map(Stream.runLast(stream), ({ value }) => value.result)

/** Each side takes a turn that runs once. A new conversation every 20 turns keeps the history short. */
const raceTurns = (sides) => {
  const sample = (take) => {
    let [conversation, taken] = ["", 0]
    const turn = () =>
      timed("ok", async () => (await take({ conversation, turnId: randomUUID(), prompt: "hello" })).text)
    return async () => {
      if (taken++ % 20 === 0) await ((conversation = randomUUID()), turn())
      return turn()
    }
  }
  const sampled = Object.entries(sides).map(([name, take]) => [name, sample(take)])
  return alternate(Object.fromEntries(sampled), { rounds: 100, warmUp: 200 })
}

const locally = (side) => (turn) => side.run(attempt({ ...turn, once: true, model: "scripted", instructions: "Work." }))

export const clusterTurns = withPostgres(async (model, postgres) => {
  const folder = scratch("bench")
  const sqlite = SqliteClient.layer({ filename: join(folder, "chats.db") })
  const cluster = await startCluster(postgres.url, model)
  await cluster.addRunner()
  await using onFiles = library(model)
  await using onPostgres = library(model, Layer.provide(Sql.layer({ namespace: "bench" }), postgresAt(postgres.url)))
  await using onSqlite = library(model, Layer.provide(Sql.layer({ namespace: "bench" }), sqlite))

  const inOneProcess = Effect.gen(function* () {
    yield* Layer.build(Cluster.agent("worker", { model: "scripted", instructions: "Work." }))
    const single = yield* Cluster.client("worker")
    return yield* Effect.promise(() =>
      raceTurns({
        files: locally(onFiles),
        postgres: locally(onPostgres),
        sqlite: locally(onSqlite),
        cluster: (turn) => cluster.run(cluster.client.attempt(turn)),
        streamed: (turn) => cluster.run(lastOf(cluster.client.stream(turn))),
        single: (turn) => Effect.runPromise(single.attempt(turn)),
      }),
    )
  })
  const times = await onSqlite.run(
    Effect.provide(Effect.scoped(inOneProcess), Layer.provideMerge(Cluster.layerSingle(), sqlite)),
  )
  report("Turn through the cluster, PostgreSQL", times.cluster, ["local, same store", times.postgres])
  report("The same, streamed", times.streamed, ["local, same store", times.postgres])
  report("Turn through a one-process cluster, SQLite", times.single, ["local, same store", times.sqlite])
  report("Local turn, PostgreSQL", times.postgres, ["files", times.files])
  report("Local turn, SQLite", times.sqlite, ["files", times.files])

  const reader = async (length) => {
    const [chat, store] = [{ id: randomUUID(), home: folder }, await onPostgres.run(Transcript)]
    const rows = Array.from({ length }, (_, index) => ({
      key: `${index}`,
      row: { role: "user", text: prose(40, index) },
    }))
    const from = (await onPostgres.run(store.append(chat, rows))).at(-100)
    return () => timed("100", async () => `${(await onPostgres.run(store.read(chat, { from }))).entries.length}`)
  }
  const reads = await alternate({ long: await reader(100_000), short: await reader(1000) }, { rounds: 50 })
  report("Window of 100 rows, of 100,000 in PostgreSQL", reads.long, ["of 1,000", reads.short], { atMost: 1.5 })
  await cluster.close()
  rmSync(folder, { recursive: true })
})

/** From the signal to the runner that has the turn, until another sends the model its request. The settings are the defaults. */
export const takeover = withPostgres(async (_, postgres) => {
  const model = await startModelServer(["ok"])
  const cluster = await startCluster(postgres.url, model)
  await cluster.addRunner()
  const after = (signal) => async () => {
    await cluster.addRunner()
    await cluster.settled()
    const asked = Promise.withResolvers()
    model.play([{ text: "Half", ending: "hang" }])
    model.requests.length = 0
    const turn = cluster.run(cluster.client.attempt({ conversation: randomUUID(), prompt: "hello" }))
    const { child, exited } = cluster.senderOf(await until(() => model.requests[0]))
    model.play(() => (asked.resolve(performance.now()), "ok"))
    const start = performance.now()
    child.kill(signal)
    await timed("ok", async () => (await turn).text)
    if (signal === "SIGSTOP") child.kill("SIGKILL")
    await exited
    return ((await asked.promise) - start) / 1000
  }
  const times = await alternate(
    { killed: after("SIGKILL"), frozen: after("SIGSTOP"), stopped: after("SIGTERM") },
    { rounds: 1, warmUp: 0 },
  )
  for (const [name, seconds] of Object.entries(times))
    report(`Takeover from a ${name} runner`, seconds, ["takeoverSeconds", [15]], { unit: "s" })
  await Promise.all([cluster.close(), model.close()])
})

const childrenOf = (pid) =>
  globSync(`/proc/${pid}/task/*/children`).flatMap((path) => readOrEmpty(path).split(" ").filter(Boolean))
const sumOver = (pids, measure) => pids.reduce((sum, pid) => sum + measure(pid), 0)
const cpuOfChildren = (pid) => cpuOf(pid).ended + sumOver(childrenOf(pid), (child) => cpuOf(child).own)

const print = (measure, value) => console.log(`| ${measure} | ${value.toFixed(1)} | | | | |`)

/** What one runner and the database spend on a streamed turn with one tool call, and on a conversation in memory. */
export const clusterCapacity = withPostgres(async (model, postgres) => {
  const cluster = await startCluster(postgres.url, model)
  const { pid } = (await cluster.addRunner()).child
  const take = (conversation) =>
    timed(
      "ok",
      async () =>
        (await cluster.run(lastOf(cluster.client.stream({ conversation, prompt: `${prose(80)} tools=1` })))).text,
    )
  let peak = 0
  const rounds = async (count, conversations) => {
    for (let round = 0; round < count; round++) {
      await Effect.runPromise(
        Effect.forEach(conversations, (id) => Effect.promise(() => take(id)), { concurrency: 20 }),
      )
      peak = Math.max(peak, sumOver([pid, ...childrenOf(pid)], residentKilobytes))
    }
  }
  const many = (count) => Array.from({ length: count }, () => randomUUID())

  const kilobytesIn = async (tables) =>
    (
      await cluster.query(
        `SELECT SUM(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables WHERE relname ~ '${tables}'`,
      )
    )[0].bytes / 1000
  const spent = async () => ({
    "CPU of the runner, ms": cpuOf(pid).own,
    "CPU of its runtime, ms": cpuOfChildren(pid),
    "CPU of PostgreSQL, ms": cpuOf(postgres.pid()).own + cpuOfChildren(postgres.pid()),
    "CPU of the caller, ms": cpuOf(process.pid).own,
    "transcript, kB": await kilobytesIn("^copilot"),
    "requests and answers, kB": await kilobytesIn("^cluster_(messages|replies)"),
  })
  const held = async () => {
    const [{ child }] = cluster.live()
    child.send("measure")
    const [{ heapUsed }] = await once(child, "message")
    return { "runner's heap, kB": heapUsed / 1000, "runtime's memory, kB": sumOver(childrenOf(pid), residentKilobytes) }
  }
  const each = async (what, measure, count, conversations) => {
    const before = await measure()
    await rounds(count, conversations)
    for (const [name, value] of Object.entries(await measure()))
      print(`${what}: ${name}`, (value - before[name]) / count / conversations.length)
  }

  // A runner has 128 sessions at most, and replaces its runtime after 512 turns.
  const chats = many(100)
  await rounds(5, many(20))
  await each("A conversation in memory", held, 1, chats)
  await rounds(3, chats)
  await each("A turn on a live session", spent, 6, chats)
  const others = many(100)
  await rounds(10, others)
  await each("A turn that rebuilds its session", spent, 2, [...chats, ...others])
  print("Peak memory of the runner and its runtimes, MB", peak / 1000)
  await cluster.close()
})
