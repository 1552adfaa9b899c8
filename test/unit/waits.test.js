import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"
import { attempt, compact, reset, Transcript } from "../../src/index.ts"
import { allAtOnce, eventually, plainTool, quietly, settle, user } from "../support/core.js"
import { call } from "../support/script.js"
import { takeWay, ways } from "../support/ways.js"
import { inWorld } from "./world.js"

const say = (conversation, prompt, more) => attempt({ conversation, prompt, ...more })
const callsOnce = ({ messages }) => (messages.at(-1).role === "tool" ? "ok" : call("work"))
const taking = (time) => ({ tools: [plainTool("work", () => Effect.as(Effect.sleep(time), "done"))] })
const pass = (time) => Effect.all([settle, TestClock.adjust(time), settle])

// What is capped, and the conversation and the account of the nth turn that needs it.
const scarce = [
  [
    "a runtime",
    { maxRuntimes: 1 },
    (n) => [`c${n}`, `user${n}`],
    "runtimes-busy",
    /maxRuntimes or queueTimeoutSeconds/,
  ],
  [
    "a session",
    { maxLiveSessions: 1 },
    (n) => [`c${n}`, "user"],
    "sessions-busy",
    /maxLiveSessions or queueTimeoutSeconds/,
  ],
  ["its conversation", {}, () => ["c", "user"], "conversation-busy", /Another turn.*queueTimeoutSeconds/],
]

describe.each(scarce)("a turn that waits for %s", (_, settings, nth, reason, words) => {
  const start = (n, time) => {
    const [conversation, token] = nth(n)
    return Effect.forkChild(say(conversation, `turn ${n}`, { credential: user(token), ...taking(time) }))
  }
  const test = (name, body) => it.effect(name, () => quietly(inWorld({ settings, script: callsOnce }, body)()))

  test("keeps its place in a queue that moves, however long that takes", function* ({ model }) {
    const turns = yield* Effect.forEach([0, 1, 2, 3, 4, 5], (n) => Effect.tap(start(n, "9 minutes"), settle))
    yield* Fiber.interrupt(turns.splice(2, 1)[0])
    yield* Effect.repeat(pass("9 minutes"), { times: 4 })
    yield* Fiber.joinAll(turns)
    expect(model.requests.flatMap(({ last }) => /^turn (\d)/.exec(last)?.[1] ?? [])).toEqual(["0", "1", "3", "4", "5"])
  })

  test("fails after ten minutes in which nothing is freed, and names the setting", function* () {
    const holder = yield* Effect.tap(start(0, "1 hour"), settle)
    const waiter = yield* start(1, 0)
    yield* pass("599 seconds")
    expect(waiter.pollUnsafe()).toBeUndefined()
    yield* pass("1 second")
    const message = expect.stringMatching(words)
    expect(yield* Effect.flip(Fiber.join(waiter))).toMatchObject({ _tag: "WaitRefused", reason, message })
    yield* pass("1 hour")
    expect((yield* Fiber.join(holder)).text).toBe("ok")
  })
})

it.effect(
  "turns behind one that gives up go on, if their runtime is running",
  inWorld({ settings: { maxRuntimes: 1 }, script: callsOnce }, function* () {
    const turns = []
    for (const [name, token, time] of [
      ["a", "one", "1 hour"],
      ["b", "two", 0],
      ["c", "one", 0],
    ]) {
      turns.push(yield* Effect.forkChild(quietly(say(name, "go", { credential: user(token), ...taking(time) }))))
      yield* settle
    }
    yield* pass("10 minutes")
    expect(turns.map((turn) => turn.pollUnsafe()?._tag)).toEqual([undefined, "Failure", "Success"])
  }),
)

describe("nested turns", () => {
  it.effect(
    "have a cap of their own, and the pool shrinks again after them",
    inWorld({ settings: { maxRuntimes: 2 }, script: callsOnce }, function* ({ sdk }) {
      const running = []
      const counting = {
        tools: [plainTool("work", () => Effect.map(settle, () => `${running.push(sdk.running.size)}`))],
      }
      const children = allAtOnce(Array(10).keys(), (n) => say(`c${n}`, "go", { credential: user(`${n}`), ...counting }))
      yield* say("parent", "go", { tools: [plainTool("work", () => Effect.as(Effect.orDie(children), "done"))] })
      expect([running.length, Math.max(...running)]).toEqual([10, 3])
      yield* eventually(() => sdk.running.size <= 2)
    }),
  )

  it.effect(
    "end at a depth of 32",
    inWorld({ settings: { maxLiveSessions: 1 }, script: callsOnce }, function* ({ model }) {
      const outcome = { onSuccess: ({ text }) => text, onFailure: ({ message }) => message }
      const recurse = () =>
        attempt({ prompt: "go", tools: [plainTool("work", () => Effect.match(recurse(), outcome))] })
      yield* quietly(recurse())
      expect(model.requests.findIndex(({ last }) => last.includes("nested more than 32 deep"))).toBe(33)
    }),
  )
})

it.effect(
  "a listener has its ten minutes for each delta, even of those that came at once",
  inWorld({ script: [{ text: ["a", "b", "c", "d"] }] }, function* () {
    const seen = []
    const onEvent = ({ _tag, delta }) =>
      _tag === "TextDelta" ? Effect.map(Effect.sleep("9 minutes"), () => seen.push(delta)) : Effect.void
    const turn = yield* Effect.forkChild(say("c", "go", { onEvent }))
    yield* Effect.repeat(pass("9 minutes"), { times: 3 })
    expect([(yield* Fiber.join(turn)).text, seen]).toEqual(["abcd", ["a", "b", "c", "d"]])
  }),
)

describe("after ten minutes a turn gives up on", () => {
  const givesUp = Effect.fnUntraced(function* (effect) {
    const fiber = yield* Effect.forkChild(Effect.flip(quietly(effect)))
    yield* pass("599 seconds")
    expect(fiber.pollUnsafe()).toBeUndefined()
    yield* pass("1 second")
    return yield* Fiber.join(fiber)
  })

  const listened = Object.entries(ways).filter(([, way]) => !way.runsNoTool)
  describe.each(["ToolFinished", "Finished"])("a listener that does not return from %s", (tag) =>
    it.effect.each(listened)("in a turn by %s", ([, way]) =>
      inWorld({}, function* ({ model }) {
        let isStuck = false
        const isIt = ({ _tag, result }) => _tag === tag && (result.name === "work" || result.text === '"done"')
        const onEvent = (event) => (isIt(event) ? ((isStuck = true), Effect.never) : Effect.void)
        const turn = yield* Effect.forkChild(
          takeWay(way, model, { script: [call("work"), '"done"'], options: { onEvent } }),
        )
        yield* eventually(() => isStuck)
        const error = yield* givesUp(Effect.flatMap(Fiber.join(turn), ({ outcome }) => Effect.fail(outcome)))
        expect(error).toMatchObject({
          _tag: "ListenerHung",
          replaySafe: false,
          message: expect.stringContaining("onEvent took over"),
        })
      })().pipe(quietly),
    ),
  )

  it.effect(
    "a listener that does not return from the replay of a finished turn",
    inWorld({}, function* () {
      const once = { turnId: "t", once: true }
      yield* say("c", "go", once)
      expect((yield* givesUp(say("c", "go", { ...once, onEvent: () => Effect.never })))._tag).toBe("ListenerHung")
    }),
  )

  it.effect.each([
    ["since", () => say("c", "go"), "TranscriptUnreadable"],
    ["read", () => say("new", "go"), "TranscriptUnreadable"],
    ["read", () => compact({ conversation: "c" }), "TranscriptUnreadable"],
    ["clear", () => reset({ conversation: "c" }), "MirrorWriteFailed"],
  ])("a store whose %s does not answer (%#)", ([member, run, _tag]) =>
    inWorld({}, function* () {
      yield* say("c", "first")
      const hung = Effect.updateService(run(), Transcript, (inner) => ({ ...inner, [member]: () => Effect.never }))
      expect(yield* givesUp(hung)).toMatchObject({ _tag, message: expect.stringContaining("no answer in 600 seconds") })
      expect((yield* say("c", "again")).text).toBe("ok")
    })(),
  )
})

it.effect(
  "a steering message goes with the running tool's result, even while a listener hangs",
  inWorld({ script: [call("work"), "ok"] }, function* ({ model, last }) {
    let steer
    const work = () => Effect.as(Effect.andThen(Effect.forkDetach(steer({ text: "also" })), Effect.yieldNow), "done")
    yield* Effect.forkChild(
      say("c", "go", {
        tools: [plainTool("work", work)],
        onStart: (given) => Effect.sync(() => (steer = given)),
        onEvent: ({ _tag }) => (_tag === "Replied" ? Effect.never : Effect.void),
      }),
    )
    yield* eventually(() => model.requests.length === 2)
    expect(last().messages.map(({ text }) => text)).toEqual(["go", "", "done", "also"])
  }),
)

it.effect(
  "a model that loops is stopped after 1,000 calls",
  inWorld({ script: [call("w")] }, function* ({ model }) {
    const error = yield* Effect.flip(quietly(attempt({ prompt: "go", tools: [plainTool("w")] })))
    expect([error._tag, error.used, model.requests.length]).toEqual(["LimitReached", 1000, 1000])
  }),
)
