// The whole cluster in this process, on SQLite.
import { expect } from "@effect/vitest"
import { Sharding } from "effect/cluster/Sharding"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as RpcClient from "effect/rpc/RpcClient"
import * as Stream from "effect/Stream"
import * as Copilot from "../../src/index.ts"
import * as Cluster from "../../src/library/cluster.ts"
import * as Sql from "../../src/library/sql.ts"
import { Settings } from "../../src/services/Settings.ts"
import { layerRuntime } from "../../src/testing/index.ts"
import { waitFor } from "../runtime/world.js"
import { secret, shownBy } from "../support/cluster.js"
import { allAtOnce, plainTool, user } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, conversationIn } from "../support/script.js"
import { c, hang, makeGate, requestsAreRead, tagsOf, testOn, watch } from "./single.js"

const test = testOn("SQLite")

test("on the real runtime, a turn streams, is steered, and runs on its user's account, which no table holds", function* (start) {
  const gate = yield* makeGate
  const account = (turn) => Effect.succeed({ credential: user(`token-of-${turn.user}`) })
  const script = [call("work"), { text: ["All ", "done."] }]
  const { client, model, sql, texts } = yield* start(script, { tools: [gate.tool], account }, { copilot: layerRuntime })
  const turn = client.stream({ ...c, user: "ann", prompt: "Work.", context: "CONTEXT" })
  const { events, fiber } = yield* RpcClient.withHeaders(watch(turn), { authorization: "token-of-a-caller" })
  yield* gate.entered
  const steering = yield* Effect.forkChild(
    allAtOnce([1, 2], () => client.steer({ ...c, user: "ann", text: "Be brief.", steerId: "s" })),
  )
  yield* Effect.andThen(requestsAreRead(sql, 2), gate.open)
  expect(yield* Fiber.join(steering)).toEqual([true, true])
  yield* Fiber.join(fiber)

  expect(tagsOf(events)).toEqual(["Replied", "ToolStarted", "ToolFinished", "Steered", "Replied", "Finished"])
  expect(shownBy(events)).toEqual(["", "All done.", ""])
  expect(yield* texts).toEqual(["Work.", "", "done", "Be brief.", "All done."])
  expect(conversationIn(model.requests.at(-1))).toMatch(/Work\.[^]*CONTEXT\n\nBe brief\./)
  expect(gate.runs).toEqual([{ conversation: "c", user: "ann" }])
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill("Bearer token-of-ann"))
  expect(JSON.stringify(yield* sql`SELECT payload, headers FROM cluster_messages`)).not.toContain("token-of")
  expect(yield* client.steer({ ...c, text: "Too late." })).toBe(false)
})

test("turns run in the order in which they were sent, and conversations do not wait for each other", function* (start) {
  const gate = yield* makeGate
  const { client, texts } = yield* start(({ last }) => (last === "0" ? call("work") : `re ${last}`), {
    tools: [gate.tool],
  })
  const prompts = Array.from({ length: 12 }, (_, index) => `${index}`)
  const ids = yield* Effect.forEach(prompts, (prompt) => client.send({ ...c, prompt }))
  const odd = `${"long ".repeat(100)}\0'`
  expect((yield* client.attempt({ conversation: odd, prompt: "hi" })).text).toBe("re hi")
  yield* gate.open
  expect((yield* client.attempt({ ...c, prompt: "11", turnId: ids[11] })).text).toBe("re 11")
  expect(yield* texts).toEqual([
    "0",
    "",
    "done",
    "re done",
    ...prompts.slice(1).flatMap((prompt) => [prompt, `re ${prompt}`]),
  ])
  expect((yield* client.conversations({ prefix: "long" })).conversations).toMatchObject([{ id: odd }])
})

test("a turn outlives its caller, and whoever asks again follows it from its start, while it runs and after", function* (start) {
  const gate = yield* makeGate
  const { client, model } = yield* start([{ text: "Wait.", ...call("work") }, "Done."], { tools: [gate.tool] })
  const turn = { ...c, turnId: "1", prompt: "Work." }
  const leaving = yield* watch(client.stream(turn))
  yield* gate.entered
  yield* Fiber.interrupt(leaving.fiber)
  const back = yield* watch(client.stream(turn))
  yield* back.shows("Wait.")
  yield* Effect.andThen(gate.open, Fiber.join(back.fiber))

  const late = yield* Stream.runCollect(client.stream(turn))
  for (const events of [back.events, late]) expect(shownBy(events)).toEqual(["Wait.", "Done.", ""])
  expect(tagsOf(late)).toEqual(["Replied", "ToolFinished", "Replied", "Finished"])
  expect(late.at(-1)).toEqual(back.events.at(-1))
  expect([gate.runs.length, model.requests.length]).toEqual([1, 2])
})

test("a stop does not wait behind its turn, and ends one turn or all", function* (start) {
  const { client, model, texts } = yield* start([hang, "ok"])
  const running = yield* watch(client.stream({ ...c, turnId: "1", prompt: "one" }))
  yield* running.shows("Half")
  for (const turnId of ["2", "3"]) yield* client.send({ ...c, turnId, prompt: turnId })
  expect([yield* client.stop({ ...c, turnId: "2" }), yield* client.stop({ ...c, turnId: "none" })]).toEqual([
    true,
    false,
  ])
  expect(model.requests[0].signal.aborted).toBe(false)

  expect([yield* client.stop(c), yield* client.stop(c)]).toEqual([true, false])
  expect(yield* Effect.flip(Fiber.join(running.fiber))).toBeInstanceOf(Cluster.TurnStopped)
  expect(model.requests.map(({ signal }) => signal.aborted)).toEqual([true])
  expect(yield* texts).toEqual(["one", "Half"])
  expect((yield* client.attempt({ ...c, turnId: "1", prompt: "one" })).text).toBe("ok")
  expect(yield* texts).toEqual(["one", "ok"])
})

test("a call waits for its approval across a restart, and runs once however often that is sent", function* (start) {
  let runs = 0
  const tools = [
    plainTool("look"),
    plainTool("book", () => Effect.succeed(`booked ${++runs}`), { needsApproval: true }),
  ]
  const first = yield* start([{ toolCalls: [{ name: "look" }, { name: "book" }] }], { tools })
  const { pending } = yield* first.client.attempt({ ...c, prompt: "Book." })
  yield* first.close

  const { client } = yield* start(["Booked."], { tools })
  expect((yield* client.history(c)).pending).toEqual(pending)
  expect(yield* Effect.flip(client.resume({ ...c, decisions: [{ id: "other", approved: true }] }))).toMatchObject({
    reason: "not-pending",
  })
  const approval = { ...c, decisions: [{ id: pending[0].id, approved: true }] }
  const events = yield* Stream.runCollect(client.streamResume(approval))
  expect(tagsOf(events)).toEqual(["ToolStarted", "ToolFinished", "Replied", "Finished"])
  expect(tagsOf(yield* Stream.runCollect(client.streamResume(approval)))).toEqual([
    "ToolFinished",
    "Replied",
    "Finished",
  ])
  expect([(yield* client.resume(approval)).text, runs]).toEqual(["Booked.", 1])
})

test("an app that closes lets its running tool end, and the next one goes on with all that was sent", function* (start) {
  const gate = yield* makeGate
  const first = yield* start([call("work"), hang], { tools: [gate.tool] })
  for (const prompt of ["one", "two"]) yield* first.client.send({ ...c, turnId: prompt, prompt })
  yield* gate.entered
  const closing = yield* Effect.forkChild(first.close)
  const { isShutdown } = Context.get(first.services, Sharding)
  yield* waitFor(() => Effect.runSync(isShutdown))
  yield* Effect.andThen(gate.open, Fiber.join(closing))

  const { texts } = yield* start(["First.", "Second."], { tools: [gate.tool] })
  yield* waitFor(async () => (await Effect.runPromise(texts)).includes("Second."))
  expect([yield* texts, gate.runs.length]).toEqual([["one", "", "done", "First.", "two", "Second."], 1])
})

test("a failure reaches the caller as its class, and neither it nor a defect holds up the next turn", function* (start) {
  const onEvent = (event) => (event.delta === "crash" ? Effect.die(new Error("The listener broke.")) : Effect.void)
  const { client } = yield* start([{ error: { status: 400 } }, "ok", "crash", "fine"], { onEvent })
  const turn = { ...c, turnId: "1", prompt: "hi" }
  expect(yield* Effect.flip(Stream.runDrain(client.stream(turn)))).toBeInstanceOf(Copilot.ModelCallFailed)
  expect((yield* client.attempt(turn)).text).toBe("ok")
  const crash = yield* Effect.catchDefect(client.attempt({ ...c, prompt: "two" }), Effect.succeed)
  expect(crash.message).toBe("The listener broke.")
  expect((yield* client.attempt({ ...c, prompt: "three" })).text).toBe("fine")
})

test("a turn goes on by itself after the database has refused its reply, and the caller is shown one reply", function* (start, log) {
  const { client, sql, texts } = yield* start(["Lost.", "Kept."])
  yield* sql`CREATE TRIGGER full BEFORE INSERT ON copilot_entries WHEN NEW.entry LIKE '%Lost.%' BEGIN SELECT RAISE(FAIL, 'full'); END`
  const { events, fiber } = yield* watch(client.stream({ ...c, prompt: "hi" }))
  yield* waitFor(() => log.some((line) => line.includes("will go on from its transcript")))
  yield* Effect.andThen(sql`DROP TRIGGER full`, Fiber.join(fiber))
  expect([shownBy(events), tagsOf(events), yield* texts]).toEqual([
    ["Lost.", ""],
    ["Replied", "Finished"],
    ["hi", "Lost."],
  ])
})

test("a user with no account is refused, and never served on the runner's own token", function* (start) {
  const accounts = {
    none: Effect.void,
    nulls: Effect.succeed({ credential: null, endpoint: null }),
    broken: Effect.fail(new Error("SECRET")),
  }
  const { client, model, sql } = yield* start(["ok"], { account: (turn) => accounts[turn.user] })
  for (const name of Object.keys(accounts))
    expect(yield* Effect.flip(client.attempt({ ...c, user: name, prompt: "hi" }))).toMatchObject({
      _tag: "AuthIncomplete",
      message: expect.stringContaining(`the user "${name}"`),
    })
  expect(model.requests).toEqual([])
  expect(JSON.stringify(yield* sql`SELECT payload FROM cluster_replies`)).not.toContain("SECRET")
})

test("a tool or a listener that interrupts itself stops its turn, and a later try is told without the first", function* (start) {
  const onEvent = ({ delta }) => (delta === "quit" ? Effect.interrupt : Effect.void)
  const script = [{ text: "Old.", ...call("work") }, "quit", "New."]
  const { client, model } = yield* start(script, { tools: [plainTool("work", () => Effect.interrupt)], onEvent })
  const turn = { ...c, turnId: "1", prompt: "one" }
  for (const each of [turn, { ...c, prompt: "two" }])
    expect(yield* Effect.flip(client.attempt(each))).toBeInstanceOf(Cluster.TurnStopped)
  const [live, stored] = yield* Effect.replicateEffect(Stream.runCollect(client.stream(turn)), 2)
  for (const events of [live, stored]) expect(shownBy(events)).toEqual(["New.", ""])
  expect(model.requests).toHaveLength(3)
})

test("calls are approved one at a time, and the resumed turn is steered and stopped by its id", function* (start) {
  const gate = yield* makeGate
  const tools = [gate.tool, plainTool("book", undefined, { needsApproval: true })]
  const { client, sql } = yield* start([{ toolCalls: [{ name: "book" }, { name: "book" }] }, call("work"), hang], {
    tools,
  })
  const message = { ...c, text: "Hurry.", steerId: "s" }
  const { pending } = yield* client.attempt({ ...c, turnId: "1", prompt: "Book." })
  expect(yield* client.steer(message)).toBe(false)
  const approve = ({ id }) => ({ ...c, decisions: [{ id, approved: true }] })
  expect((yield* client.resume(approve(pending[0]))).pending).toEqual([pending[1]])

  const { events, fiber, shows } = yield* watch(client.streamResume(approve(pending[1])))
  yield* gate.entered
  const steering = yield* Effect.forkChild(client.steer(message))
  yield* Effect.andThen(requestsAreRead(sql, 2), gate.open)
  expect(yield* Fiber.join(steering)).toBe(true)
  yield* shows("Half")
  expect(yield* client.stop({ ...c, turnId: "1" })).toBe(true)
  expect(yield* Effect.flip(Fiber.join(fiber))).toBeInstanceOf(Cluster.TurnStopped)
  expect(events.flatMap(({ result }) => result?.name ?? [])).toEqual(["book", "work"])
})

test("a turn that has gone on, and then loses its runtime, shows nothing twice", function* (start) {
  const script = [{ text: "Wait.", ...call("work") }, { error: { status: 400 } }, { ending: "hang" }, "Done."]
  const { client, model, services } = yield* start(script, { tools: [plainTool("work")] }, { copilot: layerRuntime })
  const turn = { ...c, turnId: "1", prompt: "Work." }
  yield* Effect.flip(client.attempt(turn))
  const { events, fiber } = yield* watch(client.stream(turn))
  yield* waitFor(() => model.requests.length === 3 && events.length > 0)
  for (const { pid } of runtimesUnder(Context.get(services, Settings).copilotHome)) process.kill(pid, "SIGKILL")
  yield* Fiber.join(fiber)
  expect([shownBy(events), tagsOf(events)]).toEqual([
    ["Wait.", "Done.", ""],
    ["Replied", "ToolFinished", "Replied", "Finished"],
  ])
})

test("a request with a credential, a wrong field or too much text is refused before it is stored", function* (start) {
  const { client, sql } = yield* start(["ok"])
  const refusalOf = (request) => Effect.map(Effect.flip(request), ({ message }) => message)
  const withToken = yield* refusalOf(client.attempt({ ...c, prompt: "hi", gitHubToken: "SECRET" }))
  expect([withToken.includes("gitHubToken: Expected no excess property"), withToken.includes("SECRET")]).toEqual([
    true,
    false,
  ])
  expect(yield* refusalOf(Stream.runDrain(client.stream(c)))).toContain("prompt: Missing key")
  expect(yield* refusalOf(client.send({ ...c, prompt: "x".repeat(5 * 2 ** 20) }))).toContain("the limit is 4 MiB")
  expect(yield* refusalOf(client.steer({ ...c, text: "x".repeat(5 * 2 ** 20) }))).toContain("the limit is 4 MiB")
  expect(yield* refusalOf(client.conversations({ prefix: 5 }))).toContain("prefix")
  expect(yield* refusalOf(client.resume({ ...c, decisions: [] }))).toContain("no turn to resume")
  expect(yield* sql`SELECT tag FROM cluster_messages`).toEqual([])
})

test("a caller reads the failure that a runner of 0.2 stores for it", function* (start) {
  const { services, sql } = yield* start(["ok"], {}, { sharding: { assignedShardGroups: [] } })
  const node = yield* Effect.provide(Layer.build(Cluster.layerClient({ secret })), services)
  const client = yield* Effect.provide(Cluster.client("helper"), Context.merge(services, node))
  const asking = yield* Effect.forkChild(Effect.flip(client.attempt({ ...c, prompt: "hi" })))
  yield* waitFor(async () => (await Effect.runPromise(sql`SELECT tag FROM cluster_messages`)).length > 0)
  const cause = { _tag: "Sequential", left: { _tag: "Empty" }, right: { _tag: "Fail", error: { _tag: "TurnStopped" } } }
  yield* sql`
    INSERT INTO cluster_replies (id, kind, request_id, payload)
    SELECT id, 0, id, ${JSON.stringify({ _tag: "Failure", cause })} FROM cluster_messages`
  expect(yield* Fiber.join(asking)).toBeInstanceOf(Cluster.TurnStopped)
})

test("a runner with no port is refused", function* (start) {
  const { services } = yield* start(["ok"])
  const joining = Layer.build(Cluster.layerRunner({ host: "127.0.0.1", port: Number(undefined) }))
  expect(String(yield* Effect.flip(Effect.provide(joining, services)))).toContain("from 1 to 65535")
})

test("a call for an agent that no runner has ends, and says so", function* (start) {
  const { client, close } = yield* start(["ok"], {}, { name: "other", waitSeconds: 1 })
  expect(yield* Effect.flip(client.attempt({ ...c, prompt: "hi" }))).toMatchObject({
    _tag: "ClusterUnavailable",
    message: expect.stringMatching(/that a runner has the agent "helper"/),
  })
  // A runner that is past its start answers such a request, and so it stays no longer.
  yield* close
  const later = yield* start(["ok"], {}, { name: "other", sharding: { entityRegistrationTimeout: 0 } })
  yield* waitFor(
    async () => (await Effect.runPromise(later.sql`SELECT tag FROM cluster_messages WHERE NOT processed`)).length === 0,
  )
})

test("two agents keep their conversations apart, and the library's own functions reach an agent's by its name", function* (start) {
  const { client, services, texts } = yield* start(
    ({ system, messages }) => `${system.includes("OTHER")} ${messages.length}`,
  )
  const both = Effect.gen(function* () {
    yield* Layer.build(Cluster.agent("other", { instructions: "OTHER" }))
    const clients = [client, yield* Cluster.client("other")]
    for (const length of [1, 3]) {
      const results = yield* allAtOnce(clients, ({ attempt }) => attempt({ ...c, prompt: "hi" }))
      expect(results.map(({ text }) => text)).toEqual([`false ${length}`, `true ${length}`])
    }
    yield* Effect.provide(Copilot.rewind(c), Sql.layer({ namespace: "helper" }))
    yield* client.attempt({ ...c, prompt: "anew" })
  })
  yield* Effect.provide(both, services)
  expect(yield* texts).toEqual(["hi", "false 1", "anew", "false 3"])
})
