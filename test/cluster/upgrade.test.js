// Copies of the databases that 0.2.0 wrote, opened by today's code. Each test starts where the one before it ended.
import { SqliteClient } from "@effect/sql-sqlite-node"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { SqlClient } from "effect/sql/SqlClient"
import { execFileSync } from "node:child_process"
import { cpSync, realpathSync, rmSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, inject, it } from "vitest"
import { findPostgres } from "../../scripts/postgres.js"
import * as Copilot from "../../src/index.ts"
import { entityIdOf } from "../../src/layers/sql/clusterRequests.ts"
import * as Cluster from "../../src/library/cluster.ts"
import { entityOf } from "../../src/library/cluster/protocol.ts"
import * as Sql from "../../src/library/sql.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { secret } from "../support/cluster.js"
import { createDatabase, postgresAt } from "../support/postgres.js"
import { freePort, scratch, until } from "../support/system.js"
import { asJson, fixture, messagesIn, recorded, textsOf, travelAgent } from "../support/upgrade.js"

/** Each loads its copy, and gives the layers of a connection to it and of a node that runs its turns. */
const copies = {
  sqlite: async (folder) => {
    const filename = join(folder, "chats.db")
    cpSync(fixture("sqlite.db"), filename)
    return { database: () => SqliteClient.layer({ filename }), node: Cluster.layerSingle }
  },
  postgres: async () => {
    const [url, port] = [await createDatabase(inject("postgres")), await freePort()]
    const options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
    const psql = join(realpathSync(join(findPostgres(), "postgres")), "../psql")
    execFileSync(psql, [...options, "--file", fixture("postgres.sql"), url])
    return { database: () => postgresAt(url), node: () => Cluster.layerRunner({ host: "127.0.0.1", port, secret }) }
  },
}

/** The prompt of a turn that may go on has gained its user. */
const withoutUsers = (page) => JSON.parse(JSON.stringify(page, (name, value) => (name === "user" ? undefined : value)))

describe.each(Object.keys(copies))("the %s database that 0.2.0 wrote", (name) => {
  const { histories, finished, failed } = recorded(`${name}.json`)
  const runs = []
  let home, model, copy, app, travel

  const run = (effect) => app.runPromise(effect)
  const query = (text) => run(Effect.flatMap(SqlClient, (sql) => sql.unsafe(text)))
  const waiting = () => query("SELECT tag FROM cluster_messages WHERE NOT processed")
  const ask = (input) => (input.decisions ? travel.resume(input) : travel.attempt(input))
  const textsIn = async (conversation) => textsOf(await run(travel.history({ conversation })))

  const errorOf = async (effect) => {
    const exit = await run(Effect.exit(effect))
    expect(exit._tag).toBe("Failure")
    const error = Cause.squash(exit.cause)
    return asJson({ ...error, message: error.message })
  }

  /** What the model was sent, and which tools ran, since this was last called. */
  const work = () => ({ requests: model.requests.splice(0).map(messagesIn), runs: runs.splice(0) })
  const none = { requests: [], runs: [] }

  const open = async (layer) => {
    await app?.dispose()
    app = ManagedRuntime.make(layer.pipe(Layer.provideMerge(copy.database()), Layer.provideMerge(Logger.layer([]))))
    await run(Effect.void)
  }

  const startRunner = async () => {
    const environment = { PATH: process.env.PATH, HOME: home, ...model.environment }
    const services = Layer.merge(copy.node(), Copilot.layer({ copilotHome: home, environment }))
    const client = Layer.effectDiscard(Effect.map(Cluster.client("travel"), (made) => (travel = made)))
    // 0.2.0's runner lacked the second of these.
    const agents = ["travel", "unknown"].map((agent) => Cluster.agent(agent, travelAgent(runs)))
    await open(Layer.provideMerge(Layer.mergeAll(...agents, client), services))
  }

  beforeAll(async () => {
    home = scratch("upgrade")
    model = await startModelServer(["ok"])
    copy = await copies[name](home)
  })

  afterAll(async () => {
    await app?.dispose()
    await model.close()
    rmSync(home, { recursive: true, force: true, maxRetries: 3 })
  })

  it("has every conversation, row, image and pending call that 0.2.0 read from it", async () => {
    await open(Layer.provide(Copilot.layer({ copilotHome: home }), Sql.layer({ namespace: "travel" })))
    const { conversations } = await run(Copilot.conversations())
    const pages = await run(Effect.forEach(conversations, ({ id }) => Copilot.history({ conversation: id })))
    expect(withoutUsers(Object.fromEntries(conversations.map(({ id }, at) => [id, pages[at]])))).toEqual(histories)
  })

  it("runs the requests that waited, unasked, once and in order, and no other", async () => {
    expect(await query("SELECT tag FROM cluster_messages")).toHaveLength(20)
    expect(await waiting()).toHaveLength(3)
    await startRunner()
    await until(async () => (await waiting()).length === 0, 60_000)

    const second = ["user: First.", "assistant: Before.", "user: Sent while no runner ran.\n\nSecond. [image]"]
    const done = work()
    expect(done.runs).toEqual(["book Lima"])
    expect(done.requests.toSorted()).toEqual([
      ["user: Book Lima.", "assistant: [book]", "tool: book Lima: done"],
      [...second.slice(0, 2), "user: Second. [image]", "assistant: ok", "user: Third."],
      second,
    ])
    expect(await textsIn("waiting-prompt")).toEqual(["First.", "Before.", "Second.", "ok", "Third.", "ok"])
    expect(await textsIn("waiting-resume")).toEqual(["Book Lima.", "", "book Lima: done", "ok"])
  })

  it("gives those requests' results to callers who ask again", async () => {
    const prompt = { conversation: "waiting-prompt", turnId: "waiting-prompt-2", prompt: "Second." }
    const resume = { conversation: "waiting-resume", decisions: [{ id: "book_Lima", approved: true }] }
    for (const input of [prompt, resume]) expect((await run(ask({ ...input, user: "ann" }))).text).toBe("ok")
    expect(work()).toEqual(none)
  })

  it("gives each finished turn's result as 0.2.0 did, with no model call", async () => {
    for (const [conversation, { input, repeated }] of Object.entries(finished)) {
      expect(asJson(await run(ask(input)))).toEqual(repeated)
      expect(withoutUsers(await run(travel.history({ conversation })))).toEqual(histories[conversation])
    }
    expect(work()).toEqual(none)
  })

  it("sends the model a summary, and what followed that", async () => {
    await run(ask({ conversation: "summarized", user: "ann", prompt: "Next." }))
    const rest = ["user: And this? 你好 🧭 [image]", "assistant: It is Oslo.", "user: Next."]
    expect(work().requests).toEqual([[expect.stringContaining("Zoë asked about Bergen."), ...rest]])
  })

  it("runs a pending call once, however often its own user approves it, and for no other", async () => {
    const approval = { conversation: "approval", user: "ann", decisions: [{ id: "book_Rome", approved: true }] }
    expect((await errorOf(ask({ ...approval, user: "bob" }))).reason).toBe("not-allowed")
    for (let times = 0; times < 2; times++) expect((await run(ask(approval))).text).toBe("ok")
    expect(work()).toEqual({
      requests: [["user: Book Rome.", "assistant: [look] [book]", "tool: look Rome: done", "tool: book Rome: done"]],
      runs: ["book Rome"],
    })
  })

  it.each(["no-account", "bad-endpoint", "bad-decision"])("fails the request %s as before", async (conversation) => {
    const { input, error } = failed[conversation]
    expect(await errorOf(ask(input))).toEqual(error)
    expect(work()).toEqual(none)
  })

  // A runner of 0.2 that has not been stopped yet answers a new caller in the same form.
  it("reads each failure that 0.2.0 stored as that failure", async () => {
    const requests = await query("SELECT payload FROM cluster_messages WHERE tag = 'Run' ORDER BY id")
    const payloads = requests.map(({ payload }) => JSON.parse(payload))
    const entities = await run(entityOf("travel").client)
    for (const conversation of ["no-account", "bad-endpoint", "refused", "crashed", "stopped"]) {
      const first = payloads.find(({ input }) => input.conversation === conversation)
      expect(await errorOf(entities(entityIdOf(conversation)).Run(first))).toEqual(failed[conversation].error)
    }
    expect(work()).toEqual(none)
  })

  const looked = (...cities) => cities.flatMap((city) => ["assistant: [look]", `tool: look ${city}: done`])

  it.each([
    ["refused", ["user: Look at Riga.", ...looked("Riga")]],
    ["crashed", ["user: Hello."]],
    ["stopped", ["user: Tell a story."]],
  ])("goes on with the failed turn %s, with one model call and no tool run again", async (conversation, request) => {
    for (let times = 0; times < 2; times++) expect((await run(ask(failed[conversation].input))).text).toBe("ok")
    expect(work()).toEqual({ requests: [request], runs: [] })
  })

  it("counts the stored calls of a turn that had reached maxSteps, and makes no other", async () => {
    expect(await errorOf(ask(failed.looping.input))).toMatchObject({ _tag: "LimitReached", used: 3 })
    expect(work()).toEqual(none)
  })

  // Otherwise a request that waits and a new one could go to different runners, and overtake each other.
  it("keeps each conversation on its entity and its shard", async () => {
    const rows = await query("SELECT payload, entity_type, entity_id, shard_id FROM cluster_messages")
    const places = rows.map(({ payload, ...place }) => [JSON.parse(payload).input.conversation, place])
    const newest = new Map(places)
    expect(places).toEqual(places.map(([conversation]) => [conversation, newest.get(conversation)]))
  })

  it("runs a request that was dropped for its unknown agent only when it is sent again", async () => {
    const asking = Effect.flatMap(Cluster.client("unknown"), ({ attempt }) => attempt(failed["unknown-agent"].input))
    for (let times = 0; times < 2; times++) expect((await run(Effect.scoped(asking))).text).toBe("ok")
    expect(work()).toEqual({ requests: [["user: Hello."]], runs: [] })
  })

  it("has one answer for each request, old or new, so that a later runner finds nothing to run", async () => {
    const requests = await query("SELECT message_id FROM cluster_messages ORDER BY id")
    const answered =
      "SELECT message_id FROM cluster_replies r JOIN cluster_messages m ON m.id = r.request_id ORDER BY m.id"
    expect(await query(answered)).toEqual(requests)
    expect(await waiting()).toEqual([])
  })
})
