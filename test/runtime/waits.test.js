// Each wait has an order and an end.
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { attempt, compact, layers, reset, stream } from "../../src/index.ts"
import { onBoth } from "../support/both.js"
import { joinAfterSilence, pass, untilAsleep } from "../support/clock.js"
import { allAtOnce, eventually, makeBarrier, plainTool, quietly, rowsOf, settle, user } from "../support/core.js"
import { call, isSummaryRequest, toolResultsIn } from "../support/script.js"

const say = (conversation, prompt, more) => attempt({ conversation, prompt, ...more })

/** Calls `work` when asked to, and then answers with what that returned. */
const obliging = ({ last, messages }) => {
  if (messages.at(-1).role === "tool") return last
  return last.endsWith("work") ? call("work") : "ok"
}

/** A tool that gives the text of its effect's result, or the message of its error. */
const working = (effect) => ({
  tools: [
    plainTool("work", () =>
      Effect.match(effect, { onSuccess: ({ text }) => text, onFailure: ({ message }) => message }),
    ),
  ],
})

const textsOf = (results) => results.map(({ text }) => text)

onBoth((test, makeLayer) => {
  for (const settings of [{ maxLiveSessions: 2 }, { maxRuntimes: 2 }])
    test(
      `tools that run turns finish, while their own turns fill ${JSON.stringify(settings)}`,
      obliging,
      function* () {
        const full = yield* makeBarrier(2)
        const account = (name) => ({ credential: user(settings.maxRuntimes ? name : "one") })
        const child = (name) => say(`${name}-child`, "work", { ...account("child"), ...working(say(undefined, "hi")) })
        const parent = (name) => say(name, "work", { ...account(name), ...working(Effect.andThen(full, child(name))) })
        expect(textsOf(yield* allAtOnce(["a", "b", "c"], parent))).toEqual(["ok", "ok", "ok"])
      },
      settings,
    )

  test(
    "a tool's turn finishes behind one that has its conversation and is waiting for the only session",
    obliging,
    function* ({ model }) {
      const go = yield* Latch.make()
      const parent = yield* Effect.forkChild(say("a", "work", working(go.whenOpen(say("b", "second")))))
      yield* eventually(() => model.requests.length === 1)
      const first = yield* Effect.forkChild(say("b", "first"))
      yield* Effect.andThen(settle, go.open)
      expect(textsOf(yield* Fiber.joinAll([parent, first]))).toEqual(["ok", "ok"])
      expect(yield* rowsOf("b")).toEqual(["user: first", "assistant: ok", "user: second", "assistant: ok"])
    },
    { maxLiveSessions: 1 },
  )

  test("a tool that uses its own conversation is told why it cannot", obliging, function* () {
    const own = [
      say("c", "again"),
      reset({ conversation: "c" }),
      compact({ conversation: "c" }),
      Stream.runLast(stream({ conversation: "c", prompt: "again" })),
      say("other", "work", working(say("c", "again"))),
    ]
    for (const effect of own) expect((yield* say("c", "work", working(effect))).text).toMatch(/neither could end/)
    expect(yield* rowsOf("c")).toHaveLength(4 * own.length)
  })

  test("so is a listener", obliging, function* () {
    const errors = []
    const onEvent = ({ _tag }) =>
      _tag === "Replied" ? Effect.map(Effect.flip(reset({ conversation: "c" })), (it) => errors.push(it)) : Effect.void
    yield* say("c", "hi", { onEvent })
    expect(errors).toMatchObject([
      { _tag: "WaitRefused", reason: "circular", message: expect.stringMatching(/neither could end/) },
    ])
  })

  test("of two turns whose tools each use the other's conversation, one is told so", obliging, function* () {
    const both = yield* makeBarrier(2)
    const cross = ([own, other]) => say(own, "work", working(Effect.andThen(both, say(other, "hi"))))
    const texts = textsOf(yield* allAtOnce(["ab", "ba"], cross))
    expect(texts.toSorted()).toEqual([expect.stringMatching(/neither could end/), "ok"])
  })

  test("a tool may fork the next turn of its own conversation", obliging, function* () {
    let next
    const forking = Effect.forkDetach(say("c", "later")).pipe(
      Effect.map((fiber) => void (next = fiber)),
      Effect.andThen(settle),
      Effect.as({ text: "forked" }),
    )
    yield* say("c", "work", working(forking))
    yield* Fiber.join(next)
    expect((yield* rowsOf("c")).slice(-3)).toEqual(["assistant: forked", "user: later", "assistant: ok"])
  })

  test(
    "a runtime goes to the accounts in the order in which they asked",
    obliging,
    function* ({ model }) {
      const go = yield* Latch.make()
      const turns = [yield* Effect.forkChild(say("first", "work", working(Effect.as(go.await, { text: "done" }))))]
      yield* eventually(() => model.requests.length === 1)
      for (const [name, credential] of [["waiter", user("other")], ["later"], ["last"]]) {
        turns.push(yield* Effect.forkChild(say(name, name, { credential })))
        yield* settle
      }
      yield* Effect.andThen(go.open, Fiber.joinAll(turns))
      expect(model.requests.slice(1, 3).map(({ last }) => last.split("\n").at(-1))).toEqual(["done", "waiter"])
    },
    { maxRuntimes: 1 },
  )

  it.live("closing the layer ends a turn in its tool, the turns that wait, and any later one", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const app = yield* Layer.buildWithScope(
        Layer.provide(makeLayer(obliging, { maxLiveSessions: 1 }), layers.memoryTranscript),
        scope,
      )
      const start = (...args) => Effect.forkChild(Effect.flip(Effect.provide(say(...args), app)))
      const tool = []
      const endless = Effect.sync(() => tool.push("started")).pipe(
        Effect.andThen(Effect.never),
        Effect.onInterrupt(() => Effect.sync(() => tool.push("stopped"))),
      )
      const turns = [yield* start("a", "work", working(endless))]
      yield* eventually(() => tool.length > 0)
      turns.push(yield* start("a", "same conversation"), yield* start("b", "another"))
      yield* settle
      yield* Scope.close(scope, Exit.void)
      expect(tool).toEqual(["started", "stopped"])
      expect(yield* Effect.provide(rowsOf("a"), app)).toContainEqual(expect.stringContaining("The turn ended before"))
      turns.push(yield* start("c", "too late"))
      for (const error of yield* Fiber.joinAll(turns))
        expect(error).toMatchObject({ _tag: "LayerClosed", message: expect.stringContaining("layer has closed") })
    }).pipe(quietly),
  )

  test(
    "a slow listener is not taken for a silent model",
    [{ text: Array(40).fill("."), usage: { input: 1, output: 1 } }],
    function* () {
      // Until the run's watchdog has gone, a moved clock would make a slow runtime look silent, and rightly so.
      const onEvent = ({ _tag }) => Effect.andThen(untilAsleep(1000, false), pass(_tag === "Replied" ? 2000 : 50))
      expect((yield* say("c", "hi", { onEvent })).text).toBe(".".repeat(40))
    },
    { stallTimeoutSeconds: 1, stillClock: true },
  )

  test(
    "a compaction with a silent model stalls, hangs up, and frees the conversation",
    (request) => (isSummaryRequest(request) ? { ending: "hang" } : "ok"),
    function* ({ last }) {
      yield* say("c", "one")
      const compacting = yield* Effect.forkChild(Effect.flip(compact({ conversation: "c" })))
      yield* eventually(() => isSummaryRequest(last()))
      expect(yield* joinAfterSilence(compacting, 2000)).toMatchObject({
        reason: "stalled",
        detail: "it sent nothing for 2 seconds",
      })
      yield* eventually(() => last().signal.aborted)
      expect((yield* say("c", "two")).text).toBe("ok")
    },
    { stallTimeoutSeconds: 2, stillClock: true },
  )

  test(
    "a defect in a callback is logged, and the turn goes on",
    [call("ask_user", { question: "Well?" }), "ok"],
    function* ({ log, last }) {
      const throwing = () => {
        throw new Error("a bug")
      }
      const crash = () => Effect.die("a bug")
      expect((yield* say("c", "hi", { onQuestion: crash, onStart: crash })).text).toBe("ok")
      expect(toolResultsIn(last())).toHaveLength(1)
      yield* say("c", "hi", { onStart: throwing })
      yield* compact({ conversation: "c", onCompaction: throwing })
      const crashed = ["onCompaction", "onCompaction", "onQuestion", "onStart", "onStart"]
      expect(log.filter((line) => line.endsWith("crashed")).toSorted()).toEqual(crashed.map((it) => `${it} crashed`))
    },
  )
})
