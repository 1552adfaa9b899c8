// Calls that an app makes inside a transaction of its own.
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import * as Copilot from "../../src/index.ts"
import * as Cluster from "../../src/library/cluster.ts"
import * as Sql from "../../src/library/sql.ts"
import { layerInProcess, ScriptedModel } from "../../src/testing/index.ts"
import { waitFor } from "../runtime/world.js"
import { allAtOnce, plainTool, quietly, rowsOf } from "../support/core.js"
import { call } from "../support/script.js"
import { databases } from "./databases.js"
import { c, testOn } from "./single.js"

const stores = () => Sql.layer({ namespace: "app" })

const inApp = (database, script, body, options) => () =>
  Effect.flatMap(Effect.promise(databases[database]), (connect) =>
    Effect.flatMap(SqlClient, (sql) => Effect.gen(() => body(sql))).pipe(
      Effect.provide(layerInProcess(script).pipe(Layer.provide(stores()), Layer.provideMerge(connect(options)))),
      quietly,
    ),
  )

const stateOf = (sql) => sql`
  SELECT current_setting('idle_in_transaction_session_timeout') AS timeout,
    (SELECT CAST(COUNT(*) AS INTEGER) FROM pg_locks JOIN pg_class ON oid = relation
      WHERE pid = pg_backend_pid() AND (relname LIKE 'copilot%' OR relname LIKE 'cluster%')) AS locks`
const untouched = [{ timeout: "0", locks: 0 }]

it.live(
  "on PostgreSQL a turn neither joins nor alters the transaction, and its tool does join it",
  inApp("PostgreSQL", [call("order"), "Ordered."], function* (sql) {
    yield* sql`CREATE TABLE orders (id INTEGER)`
    const tools = [plainTool("order", () => Effect.as(Effect.orDie(sql`INSERT INTO orders VALUES (1)`), "done"))]
    const work = Effect.gen(function* () {
      yield* Layer.build(stores())
      yield* Copilot.attempt({ ...c, prompt: "Order.", tools })
      yield* Effect.all([
        Copilot.history(c),
        Copilot.fork({ ...c, to: "copy" }),
        Copilot.reset({ conversation: "copy" }),
      ])
      expect(yield* stateOf(sql)).toEqual(untouched)
      return yield* Effect.fail("rolled back")
    })
    expect(yield* Effect.flip(sql.withTransaction(work))).toBe("rolled back")
    expect([yield* sql`SELECT id FROM orders`, (yield* rowsOf("c")).length]).toEqual([[], 4])
  }),
)

testOn("PostgreSQL")("nor does a cluster's client, whose request a runner gets before the commit", function* (start) {
  const { client, sql } = yield* start(["ok"])
  const work = Effect.all([client.attempt({ ...c, prompt: "Hi." }), client.rewind(c), stateOf(sql)])
  expect(yield* sql.withTransaction(work)).toMatchObject([{ text: "ok" }, [{}, {}], untouched])
})

it.live(
  "transactions that have every connection of the pool get an error that says so",
  inApp(
    "PostgreSQL",
    ["ok"],
    function* (sql) {
      const client = yield* Effect.provide(Cluster.client("helper"), yield* Layer.build(Cluster.layerSingle()))
      const calls = [Copilot.history(c), client.send({ ...c, prompt: "Hi." })]
      for (const { message } of yield* sql.withTransaction(allAtOnce(calls, Effect.flip)))
        expect(message).toContain("raise maxConnections")
    },
    { maxConnections: 1 },
  ),
)

const refusal = { _tag: "DatabaseUnavailable", message: expect.stringContaining("before or after sql.withTransaction") }

it.live(
  "on SQLite what writes is refused, and the transaction goes on",
  inApp("SQLite", ["ok"], function* (sql) {
    yield* Copilot.attempt({ ...c, prompt: "Before." })
    const ended = yield* Latch.make()
    const later = yield* Effect.gen(function* () {
      yield* sql`CREATE TABLE orders (id INTEGER)`
      const writes = [Copilot.attempt({ ...c, prompt: "Inside." }), Copilot.reset(c), Copilot.erase({ prefix: "c" })]
      expect(yield* allAtOnce(writes, Effect.flip)).toMatchObject(writes.map(() => refusal))
      expect((yield* Copilot.history(c)).entries).toHaveLength(2)
      return yield* Effect.forkDetach(Effect.andThen(ended.await, Copilot.attempt({ ...c, prompt: "After." })))
    }).pipe(sql.withTransaction)

    yield* Effect.andThen(ended.open, Fiber.join(later))
    expect([yield* sql`SELECT id FROM orders`, (yield* ScriptedModel).requests.length]).toEqual([[], 2])
  }),
)

testOn("SQLite")("and so is a cluster's request", function* (start) {
  const { client, sql } = yield* start(["ok"])
  const calls = [client.attempt({ ...c, prompt: "Hi." }), client.stop(c), client.reset(c)]
  expect(yield* sql.withTransaction(Effect.forEach(calls, Effect.flip))).toMatchObject(calls.map(() => refusal))
})

it.live(
  "a turn that waits for its conversation is refused too, since its holder waits for the connection",
  inApp("SQLite", [{ ending: "hang" }], function* (sql) {
    const model = yield* ScriptedModel
    yield* Effect.forkChild(Copilot.attempt({ ...c, prompt: "Outside." }))
    yield* waitFor(() => model.requests.length > 0)
    expect(yield* Effect.flip(sql.withTransaction(Copilot.attempt({ ...c, prompt: "Inside." })))).toMatchObject(refusal)
  }),
)
