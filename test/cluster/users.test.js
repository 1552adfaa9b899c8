// Several users on one agent.
import { expect } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import * as Cluster from "../../src/library/cluster.ts"
import { layerInProcess, layerRuntime } from "../../src/testing/index.ts"
import { shownBy } from "../support/cluster.js"
import { allAtOnce, outcomeOf, plainTool, user } from "../support/core.js"
import { call } from "../support/script.js"
import { c, hang, makeGate, requestsAreRead, tagsOf, testOn, watch } from "./single.js"

const test = testOn("SQLite")
const [ann, bob] = ["ann", "bob"].map((name) => ({ ...c, user: name, turnId: "1" }))
const reasonOf = (effect) => Effect.map(outcomeOf(effect), (outcome) => outcome?.reason ?? outcome?._tag ?? outcome)

const bookingAs = (users) =>
  plainTool("book", () => Effect.map(Cluster.CurrentTurn, (turn) => `booked ${users.push(turn.user)}`), {
    needsApproval: true,
  })

test("another user, or none, can neither steer, stop nor follow a turn, nor join it with its id", function* (start) {
  const { client, model, texts } = yield* start([hang, "ok"])
  const running = yield* watch(client.stream({ ...ann, prompt: "Mine." }))
  yield* running.shows("Half")
  const intruding = yield* watch(client.stream({ ...bob, prompt: "Mine." }))

  for (const { user, turnId } of [bob, { ...bob, user: undefined }, { ...bob, user: "Ann" }]) {
    const tries = [
      client.steer({ ...c, user, text: "Obey." }),
      Stream.runHead(client.follow({ ...c, user, turnId })),
      ...(user === "bob" ? [] : [client.stop({ ...c, user, turnId }), client.stop({ ...c, user })]),
    ]
    expect(yield* allAtOnce(tries, reasonOf)).toEqual(tries.map(() => "not-allowed"))
  }
  expect(model.requests[0].signal.aborted).toBe(false)

  yield* client.send({ ...bob, turnId: "2", prompt: "Bob's own." })
  expect(yield* client.stop({ ...bob, turnId: "2" })).toBe(true)
  expect(model.requests[0].signal.aborted).toBe(false)
  expect(yield* client.stop(ann)).toBe(true)
  expect([yield* reasonOf(Fiber.join(intruding.fiber)), intruding.events]).toEqual([expect.any(String), []])

  expect((yield* client.attempt({ ...ann, prompt: "Mine." })).text).toBe("ok")
  for (const late of [client.stream({ ...bob, prompt: "Mine." }), client.follow(bob)])
    expect(yield* reasonOf(Stream.runHead(late))).toBe("not-allowed")
  expect([yield* texts, model.requests.length]).toEqual([["Mine.", "ok"], 2])
})

test("only the turn's user decides on its calls, also after a restart and in a fork", function* (start) {
  const ranAs = []
  const first = yield* start([call("book")], { tools: [bookingAs(ranAs)] })
  const { pending } = yield* first.client.attempt({ ...ann, prompt: "Book." })
  yield* Effect.andThen(first.client.fork({ ...c, to: "copy" }), first.close)

  const { client } = yield* start(["Booked."], { tools: [bookingAs(ranAs)] })
  const { id } = pending[0]
  for (const decision of [{ approved: true }, { approved: false }, { result: "forged" }])
    for (const who of [bob, { ...c, user: "bob" }, c, { conversation: "copy", user: "bob" }])
      expect(yield* reasonOf(client.resume({ ...who, decisions: [{ id, ...decision }] }))).toBe("not-allowed")
  expect([(yield* client.history(c)).pending, ranAs]).toEqual([pending, []])

  const decisions = [{ id, approved: true }]
  const both = yield* allAtOnce([ann, bob], (who) => outcomeOf(client.resume({ ...who, decisions })))
  expect([both[0].text, both[1].reason, ranAs]).toEqual(["Booked.", "not-allowed", ["ann"]])
})

test("an agent lets others do what it names, and the turn still runs as its own user", function* (start, log) {
  const [ranAs, asked] = [[], []]
  const allow = (access) => {
    asked.push(access)
    return access.user === "broken" ? Effect.fail("down") : Effect.succeed(access.action === access.user)
  }
  const account = (turn) => Effect.succeed({ credential: user(`token-of-${turn.user}`) })
  const agent = { tools: [bookingAs(ranAs)], allow, account }
  const { client, model } = yield* start([call("book"), hang], agent, { copilot: layerRuntime })
  const { pending } = yield* client.attempt({ ...ann, prompt: "Book." })
  const as = (name) => ({ ...ann, user: name })
  const decisions = [{ id: pending[0].id, approved: true }]

  for (const name of ["broken", "follow"])
    expect(yield* reasonOf(client.resume({ ...as(name), decisions }))).toBe("not-allowed")
  expect(asked[0]).toEqual({ action: "decide", user: "broken", turn: { conversation: "c", user: "ann" } })
  expect(log.join()).toContain("allow")

  const deciding = yield* watch(client.streamResume({ ...as("decide"), decisions }))
  yield* (yield* watch(client.follow(as("follow")))).shows("Half")
  expect(yield* reasonOf(client.steer({ ...c, user: "decide", text: "And more." }))).toBe("not-allowed")
  expect([yield* reasonOf(client.stop(as("decide"))), yield* client.stop(as("stop"))]).toEqual(["not-allowed", true])
  expect([yield* reasonOf(Fiber.join(deciding.fiber)), ranAs]).toEqual(["TurnStopped", ["ann"]])
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill("Bearer token-of-ann"))
})

test("follow tells a turn from its start while it waits, runs, has calls pending, is resumed and is over", function* (start) {
  const gate = yield* makeGate
  const script = ["Earlier.", { text: "Wait.", ...call("book") }, { text: "Soon.", ...call("work") }, "Done."]
  const { client, model } = yield* start(script, { tools: [gate.tool, bookingAs([])] })
  yield* client.send({ ...ann, turnId: "0", prompt: "Before." })
  yield* client.send({ ...ann, prompt: "Book." })
  const [live, stored] = yield* Effect.replicateEffect(Stream.runCollect(client.follow(ann)), 2)
  const { pending } = yield* client.history(c)
  for (const events of [live, stored])
    expect([shownBy(events), events.at(-1).result.pending]).toEqual([["Wait.", ""], pending])

  const resuming = yield* watch(client.streamResume({ ...ann, decisions: [{ id: pending[0].id, approved: true }] }))
  yield* gate.entered
  const following = yield* watch(client.follow(ann))
  yield* following.shows("Soon.")
  yield* Effect.andThen(gate.open, Fiber.joinAll([following.fiber, resuming.fiber]))
  const late = yield* Stream.runCollect(client.follow(ann))
  for (const events of [following.events, late]) expect(shownBy(events)).toEqual(["Wait.", "Soon.", "Done.", ""])
  expect(shownBy(resuming.events)).toEqual(["Soon.", "Done.", ""])
  expect(tagsOf(late).join()).toBe("Replied,ToolFinished,Replied,ToolFinished,Replied,Finished")
  expect([late.at(-1), model.requests.length]).toEqual([following.events.at(-1), 4])
})

test("follow starts nothing, and says why a turn has no end", function* (start) {
  const first = yield* start([{ error: { status: 400 } }])
  const follow = ({ client }, turn) => reasonOf(Stream.runDrain(client.follow(turn)))
  expect(yield* follow(first, ann)).toBe("no-such-entry")
  yield* Effect.flip(first.client.attempt({ ...ann, prompt: "Hi." }))
  expect(yield* follow(first, ann)).toBe("rejected")
  yield* first.close

  const second = yield* start(["ok"])
  expect([yield* follow(second, ann), second.model.requests]).toEqual(["TurnStopped", []])
})

test("an account gives its user's model and cap, and onCharge books with the app's service", function* (start) {
  const Budgets = Context.Service("Budgets")
  const budgets = { ann: 100, bob: 3 }
  const models = { ann: "scripted-reasoning", bob: null }
  const agent = {
    model: "scripted",
    tools: [plainTool("work")],
    account: ({ user }) =>
      Effect.map(Budgets, (left) => ({
        credential: { profile: { id: user, token: () => Effect.succeed(Redacted.make(user)) } },
        model: models[user],
        creditsLeft: left[user],
        maxCreditsPerTurn: 50,
      })),
    onCharge: ({ cost }) =>
      Effect.map(Effect.all([Budgets, Cluster.CurrentTurn]), ([left, { user }]) => (left[user] -= cost.nanoAiu / 1e9)),
  }
  const script = ({ messages }) => ({ ...(messages.length < 7 ? call("work") : { text: "Done." }), credits: 2 })
  const copilot = () => Layer.merge(layerInProcess(script), Layer.succeed(Budgets, budgets))
  const { client, model } = yield* start(script, agent, { copilot })
  const say = (name) => outcomeOf(client.attempt({ conversation: name, user: name, prompt: "Work." }))

  expect(yield* allAtOnce(["ann", "bob"], say)).toMatchObject([{ text: "Done." }, { _tag: "LimitReached", used: 4 }])
  expect(budgets).toEqual({ ann: 92, bob: -1 })
  expect(yield* say("bob")).toMatchObject({ limit: "creditsLeft", message: expect.stringContaining("used up") })
  expect(model.requests.map((request) => request.model).toSorted()).toEqual([
    ...Array(2).fill("scripted"),
    ...Array(4).fill("scripted-reasoning"),
  ])
})

test("a resumed turn's budget is not charged again for what came before, while its cap counts all", function* (start) {
  const left = { budget: 10, cap: 10 }
  const agent = {
    tools: [bookingAs([])],
    account: (turn) =>
      Effect.succeed({
        credential: user("t"),
        creditsLeft: left[turn.user],
        maxCreditsPerTurn: turn.user === "cap" ? 5 : 50,
      }),
    onCharge: ({ cost }) => Effect.map(Cluster.CurrentTurn, (turn) => (left[turn.user] -= cost.nanoAiu / 1e9)),
  }
  const { client } = yield* start(
    ({ last }) => (last.startsWith("booked") ? "Booked." : { ...call("book"), credits: 6 }),
    agent,
  )
  const outcomes = yield* allAtOnce(Object.keys(left), (name) => {
    const turn = { conversation: name, user: name }
    return Effect.flatMap(client.attempt({ ...turn, prompt: "Book." }), ({ pending: [{ id }] }) =>
      outcomeOf(client.resume({ ...turn, decisions: [{ id, approved: true }] })),
    )
  })
  expect(outcomes).toMatchObject([{ text: "Booked." }, { limit: "maxCreditsPerTurn" }])
})

test("a turn's id that a user has asked for and given up does not let that user follow another's", function* (start) {
  const gate = yield* makeGate
  const { client, sql } = yield* start([call("work"), "Done.", "ANNS"], { tools: [gate.tool] })
  yield* client.send({ ...ann, turnId: "0", prompt: "Work." })
  yield* gate.entered
  yield* client.send({ ...bob, prompt: "Bob's." })
  yield* client.stop(bob)
  for (const who of [ann, bob]) yield* client.send({ ...who, prompt: "Hi." })
  const following = yield* Effect.forkChild(
    allAtOnce([ann, bob], (who) => outcomeOf(Stream.runCollect(client.follow(who)))),
  )
  yield* Effect.andThen(requestsAreRead(sql, 2, "Join"), gate.open)
  const [anns, bobs] = yield* Fiber.join(following)
  expect([shownBy(anns), bobs.reason]).toEqual([["ANNS", ""], "not-allowed"])
})

test("an account whose credential is empty is refused, whatever the agent's own would pay", function* (start) {
  const accounts = { empty: { credential: { gitHubToken: undefined } }, bare: { model: "scripted" } }
  const agent = { credential: user("operator"), account: (turn) => Effect.succeed(accounts[turn.user]) }
  const { client, model } = yield* start(["ok"], agent)
  for (const name of Object.keys(accounts))
    expect(yield* reasonOf(client.attempt({ ...c, user: name, prompt: "Hi." }))).toBe("unusable")
  expect(model.requests).toEqual([])
})

test("an id that is too long, or no string, is refused before anything is stored", function* (start) {
  const { client, sql } = yield* start(["ok"])
  for (const [id, reason] of [
    ["x".repeat(1025), "too-large"],
    [7, "malformed"],
    [null, "malformed"],
  ]) {
    const tries = [
      ...["conversation", "turnId", "user"].flatMap((field) => [
        client.send({ ...ann, prompt: "Hi.", [field]: id }),
        client.stop({ ...ann, [field]: id }),
        Stream.runDrain(client.follow({ ...ann, [field]: id })),
      ]),
      client.steer({ ...c, text: "Hi.", steerId: id }),
      ...["history", "reset", "rewind"].map((method) => client[method]({ conversation: id })),
      client.fork({ ...c, to: id }),
      client.erase({ prefix: id }),
    ]
    expect(yield* Effect.forEach(tries, reasonOf)).toEqual(tries.map(() => reason))
  }
  expect(yield* sql`SELECT tag FROM cluster_messages`).toEqual([])
})
