import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import { attempt, Transcript } from "../../src/index.ts"
import { eventually, plainTool, rowsOf, settle, user } from "../support/core.js"
import { call, conversationIn } from "../support/script.js"
import { inWorld } from "./world.js"

describe("an attempt that is interrupted", () => {
  /** Interrupts a turn at the step `target`, by way of `check`. Whatever the step, the runtime is let go and nothing is lost. */
  const interruptedAt = (target, check) => {
    const state = { armed: false, reached: false, released: false }
    const before = (step) =>
      Effect.suspend(() => {
        if (!state.armed || step !== target) return Effect.void
        Object.assign(state, { armed: false, reached: true })
        return Effect.never.pipe(Effect.onInterrupt(() => Effect.sync(() => (state.released = true))))
      })
    const slowTranscript = Layer.effect(
      Transcript,
      Effect.map(Transcript, (inner) => ({
        ...inner,
        read: (id) => Effect.andThen(before("transcript"), inner.read(id)),
      })),
    )
    const script = (request) => {
      if (!state.armed) return "ok"
      if (target !== "model") return target === "question" ? call("ask_user", { question: "Well?" }) : call("work")
      Object.assign(state, { armed: false, reached: true })
      request.signal.addEventListener("abort", () => (state.released = true))
      return { ending: "hang" }
    }
    const turn = (prompt, instructions) =>
      attempt({
        conversation: "c",
        prompt,
        instructions,
        tools: [plainTool("work", () => Effect.as(before("tool"), "worked"))],
        onQuestion: () => Effect.as(before("question"), "yes"),
        onEvent: () => before("listener"),
      })

    const settings = { maxRuntimes: 1, maxLiveSessions: 1 }
    return inWorld({ script, settings, before, replace: slowTranscript }, function* ({ sdk, last }) {
      if (target === "resume") yield* turn("earlier", "other instructions")
      state.armed = true
      const fiber = yield* Effect.forkChild(turn("first"))
      yield* eventually(() => state.reached)
      yield* Effect.gen(() => check(sdk, Fiber.interrupt(fiber)))

      yield* settle
      yield* TestClock.adjust("15 minutes")
      yield* settle
      expect(state.released).toBe(true)
      expect(sdk.running.size).toBe(0)

      expect((yield* turn("second")).text).toBe("ok")
      expect(conversationIn(last())).toContain("first")
    })()
  }

  it.effect.each(["transcript", "start", "models", "create"])(
    "at the step %s opens no session, and frees its place for another account",
    (target) =>
      interruptedAt(target, function* (sdk, interrupt) {
        yield* interrupt
        const other = yield* Effect.forkChild(
          attempt({ conversation: "other", prompt: "hi", credential: user("other") }),
        )
        // No time passes, so a place that only its idle timeout would free does not count.
        yield* settle
        expect(other.pollUnsafe()).toMatchObject({ value: { text: "ok" } })
        expect(sdk.created.map(({ token }) => Redacted.value(token))).toEqual(["other"])
      }),
  )

  it.effect.each(["resume", "send", "model", "tool", "question", "listener"])(
    "at the step %s closes its session",
    (target) =>
      interruptedAt(target, function* (sdk, interrupt) {
        expect(sdk.openSessions()).toBe(1)
        yield* interrupt
        expect(sdk.openSessions()).toBe(0)
      }),
  )

  it.effect(
    "gives a running tool call a result in the transcript",
    inWorld({ script: [call("work")] }, function* () {
      let running = false
      const tools = [
        plainTool("work", () =>
          Effect.andThen(
            Effect.sync(() => (running = true)),
            Effect.never,
          ),
        ),
      ]
      const fiber = yield* Effect.forkChild(attempt({ conversation: "c", prompt: "go", tools }))
      yield* eventually(() => running)
      yield* Fiber.interrupt(fiber)
      expect(yield* rowsOf("c")).toEqual([
        "user: go",
        "assistant:",
        expect.stringContaining("tool: The turn ended before"),
      ])
    }),
  )

  it.effect.each([
    ["a tool ignores it", [call("work")], undefined],
    ["the runtime does not answer the abort", [{ ending: "hang" }], "abort"],
    ["the runtime does not close the session", [{ ending: "hang" }], "disconnect"],
  ])("ends in five seconds, and kills no runtime, if %s", ([, script, deaf]) =>
    inWorld({ script, before: (step) => (step === deaf ? Effect.never : Effect.void) }, function* ({ sdk }) {
      const tools = [plainTool("work", () => Effect.uninterruptible(Effect.never))]
      const fiber = yield* Effect.forkChild(attempt({ conversation: "c", prompt: "go", tools }))
      yield* settle
      const stopping = yield* Effect.forkChild(Fiber.interrupt(fiber))
      yield* settle
      yield* TestClock.adjust("5 seconds")
      yield* Fiber.join(stopping)
      expect([...sdk.running].filter((runtime) => runtime.isAlive())).toHaveLength(1)
    })(),
  )
})

it.effect(
  "a tool that ran while a listener was slow is in the transcript, and does not run again after a crash",
  inWorld({ script: [call("work"), { ending: "hang" }, "ok"] }, function* ({ sdk, model }) {
    const onEvent = ({ _tag }) => (_tag === "ModelCalled" ? eventually(() => model.requests.length === 3) : Effect.void)
    const fiber = yield* Effect.forkChild(
      attempt({ conversation: "c", prompt: "go", tools: [plainTool("work")], onEvent }),
    )
    yield* eventually(() => model.requests.length === 2)
    yield* [...sdk.running][0].kill
    expect((yield* Fiber.join(fiber)).text).toBe("ok")
    expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: work ran", "assistant: ok"])
  }),
)

describe("the stall watchdog", () => {
  it.effect.each(["models", "create"])("covers the step %s, before the prompt is sent", (target) =>
    inWorld({ before: (step) => (step === target ? Effect.never : Effect.void) }, function* () {
      const fiber = yield* Effect.forkChild(attempt({ prompt: "go" }))
      yield* settle
      yield* TestClock.adjust("5 minutes")
      expect((yield* Effect.flip(Fiber.join(fiber))).reason).toBe("stalled")
    })(),
  )

  it.effect.each(["models", "create", "send"])(
    "does not hold a slow step %s against a model that is not yet asked",
    (slow) =>
      inWorld(
        {
          settings: { stallTimeoutSeconds: 1 },
          before: (step) => (step === slow ? Effect.sleep("29 seconds") : Effect.void),
        },
        function* () {
          const fiber = yield* Effect.forkChild(attempt({ prompt: "go" }))
          yield* settle
          yield* TestClock.adjust("29 seconds")
          expect((yield* Fiber.join(fiber)).text).toBe("ok")
        },
      )(),
  )

  it.effect(
    "ends a turn whose runtime does not call the model in 30 seconds",
    inWorld(
      { settings: { stallTimeoutSeconds: 1 }, before: (step) => (step === "send" ? Effect.never : Effect.void) },
      function* () {
        const fiber = yield* Effect.forkChild(attempt({ prompt: "go" }))
        yield* settle
        yield* TestClock.adjust("30 seconds")
        expect((yield* Effect.flip(Fiber.join(fiber))).reason).toBe("stalled")
      },
    ),
  )

  it.effect(
    "ends a turn after five silent minutes",
    inWorld({ script: [{ text: "Well", ending: "hang" }] }, function* ({ last }) {
      const fiber = yield* Effect.forkChild(attempt({ prompt: "go" }))
      yield* settle
      yield* TestClock.adjust("299 seconds")
      expect(fiber.pollUnsafe()).toBeUndefined()
      yield* TestClock.adjust("1 second")
      expect(yield* Effect.flip(Fiber.join(fiber))).toMatchObject({ reason: "stalled", replaySafe: false })
      expect(last().signal.aborted).toBe(true)
    }),
  )

  it.effect.each([
    ["a running tool", call("work")],
    ["an open question", call("ask_user", { question: "Well?" })],
    ["a slow stream", { text: Array(15).fill("."), pauseMillis: 240_000 }],
  ])("does not take %s for silence", ([, reply]) =>
    inWorld({ script: [reply, "done"] }, function* () {
      const anHour = () => Effect.as(Effect.sleep("1 hour"), "at last")
      const fiber = yield* Effect.forkChild(
        attempt({ prompt: "go", tools: [plainTool("work", anHour)], onQuestion: anHour }),
      )
      yield* settle
      yield* TestClock.adjust("1 hour")
      expect((yield* Fiber.join(fiber)).text).toMatch(/^(done|\.{15})$/)
    })(),
  )
})
