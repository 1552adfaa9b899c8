import { describe, expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { SafeIntegers } from "effect/sql/SqlClient"
import * as Stream from "effect/Stream"
import { dirname } from "node:path"
import * as Copilot from "../../src/index.ts"
import { entityIdOf } from "../../src/layers/sql/clusterRequests.ts"
import { entityOf } from "../../src/library/cluster/protocol.ts"
import * as Sql from "../../src/library/sql.ts"
import { waitFor } from "../runtime/world.js"
import { outcomeOf, plainTool, user } from "../support/core.js"
import { call, conversationIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { databases } from "./databases.js"
import { c, makeGate, requestsAreRead, testOn } from "./single.js"

/** Every row of every table, as text. */
const dump = Effect.fnUntraced(
  function* (sql) {
    const tables = yield* sql.onDialectOrElse({
      pg: () => sql`SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'`,
      orElse: () => sql`SELECT name FROM sqlite_master WHERE type = 'table'`,
    })
    const rows = yield* Effect.forEach(tables, ({ name }) => sql`SELECT * FROM ${sql(name)}`)
    return JSON.stringify(rows, (_, value) => (typeof value === "bigint" ? String(value) : value))
  },
  Effect.provideService(SafeIntegers, true),
)

const echo = ({ last }) => (last.includes("book") ? call("book", { for: last }) : `re ${last}`)

describe.each(Object.keys(databases))("on %s", (database) => {
  const test = testOn(database)

  test("erase leaves no word of one user's in any table, and all of the others'", function* (start) {
    const gate = yield* makeGate
    const account = (turn) =>
      Effect.succeed(turn.conversation.endsWith("refused") ? undefined : { credential: user("t") })
    const tools = [gate.tool, plainTool("book", undefined, { needsApproval: true })]
    const script = (request) => (request.last.includes("work for") ? call("work") : echo(request))
    const { client, sql } = yield* start(script, { tools, account })
    const turnOf = (name, chat) => ({ conversation: `${name}/${chat}`, user: name })
    const names = { ann: "ANNS-WORD", anna: "ANNAS-WORD", bob: "BOBS-WORD" }

    for (const [name, word] of Object.entries(names)) {
      const plain = { ...turnOf(name, "plain"), turnId: "1" }
      yield* client.attempt({ ...plain, prompt: word, context: word })
      yield* Stream.runDrain(client.follow(plain))
      yield* client.fork({ ...plain, to: `${name}/copy` })
      const { pending } = yield* client.attempt({ ...turnOf(name, "asks"), prompt: `book ${word}` })
      yield* client.resume({ ...turnOf(name, "asks"), decisions: [{ id: pending[0].id, result: word }] })
      yield* Effect.flip(client.attempt({ ...turnOf(name, "refused"), prompt: word }))
    }
    const historiesOf = (name) =>
      Effect.forEach(["plain", "copy", "asks"], (chat) => client.history(turnOf(name, chat)))
    const before = yield* Effect.forEach(["anna", "bob"], historiesOf)

    // One turn is running and steered, and another waits behind it.
    const busy = turnOf("ann", "busy")
    const running = yield* Effect.forkChild(client.attempt({ ...busy, prompt: `work for ${names.ann}` }))
    yield* gate.entered
    yield* client.send({ ...busy, prompt: names.ann })
    yield* Effect.forkChild(client.steer({ ...busy, text: names.ann }))
    yield* requestsAreRead(sql, 1)
    const erasing = yield* Effect.forkChild(client.erase({ prefix: "ann/" }), { startImmediately: true })
    yield* gate.open
    expect(yield* Fiber.join(erasing)).toEqual(
      ["asks", "busy", "copy", "plain", "refused"].map((chat) => `ann/${chat}`),
    )
    yield* outcomeOf(Fiber.join(running))

    const left = yield* dump(sql)
    expect(["ann/", ...Object.values(names)].map((word) => left.includes(word))).toEqual([false, false, true, true])
    expect(yield* Effect.forEach(["anna", "bob"], historiesOf)).toEqual(before)
    if (database === "SQLite") {
      const folder = dirname((yield* sql`PRAGMA database_list`)[0].file)
      expect([filesHolding(folder, names.ann), filesHolding(folder, names.bob).length]).toEqual([[], 1])
    }
  })

  test("reset and rewind reach the cluster's tables, from a client and from the library, and the model forgets", function* (start) {
    const { client, sql, services, model, texts } = yield* start(echo)
    const inLibrary = (edit) => (input) =>
      edit(input).pipe(Effect.provide(Sql.layer({ namespace: "Helper" })), Effect.provide(services))
    for (const { reset, rewind } of [client, { reset: inLibrary(Copilot.reset), rewind: inLibrary(Copilot.rewind) }]) {
      for (const prompt of ["FIRST", "SECOND"]) yield* client.attempt({ ...c, prompt })
      expect((yield* rewind(c)).map(({ row }) => row.text)).toEqual(["SECOND", "re SECOND"])
      expect(yield* dump(sql)).not.toContain("SECOND")
      yield* client.attempt({ ...c, prompt: "THIRD" })
      expect(conversationIn(model.requests.at(-1))).toMatch(/^[^]*FIRST\nre FIRST\n(?![^]*SECOND)[^]*THIRD$/)

      yield* reset(c)
      expect(yield* dump(sql)).not.toMatch(/FIRST|THIRD/)
      expect(yield* texts).toEqual([])
    }
    yield* client.attempt({ ...c, prompt: "anew" })
    expect(model.requests.at(-1).messages).toHaveLength(1)
  })

  test("a finished request is dropped after its retention, and an open one and the conversation stay", function* (start) {
    const { client, sql, texts } = yield* start(["One.", { ending: "hang" }], { retentionSeconds: 1 })
    yield* client.attempt({ ...c, prompt: "first", context: "CONTEXT" })
    yield* client.send({ ...c, prompt: "second" })
    yield* waitFor(async () => !(await Effect.runPromise(dump(sql))).includes("CONTEXT"))
    expect([yield* sql`SELECT tag FROM cluster_messages`, yield* sql`SELECT kind FROM cluster_replies`]).toEqual([
      [{ tag: "Run" }],
      [],
    ])
    expect(yield* texts).toEqual(["first", "One.", "second"])
  })
})

testOn("SQLite")(
  "a caller that asks for a deleted turn's answer is told so, and the turn does not run again",
  function* (start) {
    const { client, services, model } = yield* start(["ok"])
    const entity = (yield* Effect.provide(entityOf("helper").client, services))(entityIdOf("c"))
    const request = { ask: "asked", input: { ...c, turnId: "1", prompt: "Hi." } }
    yield* entity.Run(request)
    yield* client.reset(c)
    expect(yield* Effect.flip(entity.Run(request))).toMatchObject({ _tag: "RequestRefused", reason: "no-such-entry" })
    expect(model.requests).toHaveLength(1)
  },
)

testOn("SQLite")("a rewind takes a summary of the removed turn out of the database's file", function* (start) {
  const { client, sql, services } = yield* start(echo)
  for (const prompt of ["FIRST", "SECOND"]) yield* client.attempt({ ...c, prompt })
  const summarizing = Effect.gen(function* () {
    const claim = yield* (yield* Copilot.Bindings).claim({ id: "c", home: "" })
    const entry = (yield* client.history(c)).entries.at(-1).id
    claim.update((binding) => ({ ...binding, summary: { text: "About SECOND", entry } }))
  })
  yield* summarizing.pipe(Effect.scoped, Effect.provide(Sql.layer({ namespace: "helper" })), Effect.provide(services))
  yield* client.rewind(c)
  expect(filesHolding(dirname((yield* sql`PRAGMA database_list`)[0].file), "SECOND")).toEqual([])
})

testOn("SQLite")("the error of a turn that has been erased is not told again", function* (start) {
  const { client, sql } = yield* start([{ error: { status: 400, message: "No: ANNS-WORD" } }])
  const turn = { ...c, turnId: "1" }
  expect((yield* Effect.flip(client.attempt({ ...turn, prompt: "ANNS-WORD" }))).message).toContain("ANNS-WORD")
  yield* client.reset(c)
  expect((yield* Effect.flip(Stream.runDrain(client.follow(turn)))).reason).toBe("no-such-entry")
  expect(yield* dump(sql)).not.toContain("ANNS-WORD")
})

testOn("SQLite")("a tool cannot wait for its own conversation to be erased, but may start that", function* (start) {
  const seen = {}
  const forget = Effect.gen(function* () {
    seen.awaited = yield* Effect.flip(client.erase({ prefix: "c" }))
    seen.started = yield* Effect.forkDetach(client.erase({ prefix: "c" }))
    return "soon"
  })
  const { client, sql } = yield* start([call("forget"), "Goodbye."], { tools: [plainTool("forget", () => forget)] })
  expect((yield* client.attempt({ ...c, prompt: "Forget me." })).text).toBe("Goodbye.")
  expect([seen.awaited.reason, yield* Fiber.join(seen.started)]).toEqual(["circular", ["c"]])
  expect(yield* dump(sql)).not.toMatch(/Forget me|Goodbye/)
})
