import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/testing/TestClock"
import { attempt, MirrorWriteFailed, reset, Transcript } from "../../src/index.ts"
import { eventually, loggingTo, plainTool, quietly, rowsOf, settle } from "../support/core.js"
import { call, conversationIn } from "../support/script.js"
import { inWorld } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })

/** A transcript whose writes do `store.fault` for as long as that is set. */
const flaky = (store) =>
  Layer.effect(
    Transcript,
    Effect.map(Transcript, (inner) => ({
      ...inner,
      append: (id, group) =>
        store.fault ??
        Effect.tap(
          inner.append(id, group),
          Effect.sync(() => store.groups?.push(group)),
        ),
    })),
  )

const failure = Effect.fail(new MirrorWriteFailed({ cause: "disk full" }))

describe("the transcript mirror", () => {
  it.effect.each([
    ["fails", failure],
    ["dies", Effect.die("a bug")],
    ["hangs", Effect.uninterruptible(Effect.never)],
  ])("does not fail a turn when it %s, and makes up the rows on the next", ([, fault]) => {
    const store = { fault }
    const logged = []
    return inWorld({ script: [call("work"), "one", "two"], replace: flaky(store) }, function* ({ sdk }) {
      const fiber = yield* Effect.forkChild(say("first"))
      yield* settle
      yield* TestClock.adjust("10 seconds")
      expect(yield* Fiber.join(fiber)).toMatchObject({ text: "one", replyKey: undefined })
      expect(logged).toHaveLength(1)

      store.fault = undefined
      yield* say("second")
      expect(sdk.created).toHaveLength(1)
      expect(yield* rowsOf("c")).toEqual([
        "user: first",
        "assistant:",
        "tool: work ran",
        "assistant: one",
        "user: second",
        "assistant: two",
      ])
    })().pipe(loggingTo(logged))
  })

  it.effect("lets no tool run while a slow write holds up an abort", () => {
    const store = {}
    const [slow, ran] = [Promise.withResolvers(), []]
    const script = [call("work"), { ...call("work"), text: "next", beforeDelta: () => slow.promise }]
    return inWorld({ script, replace: flaky(store) }, function* ({ model }) {
      const work = () => Effect.sync(() => ((store.fault = Effect.never), ran.push("work"), "worked"))
      const turn = yield* Effect.forkChild(say("go", { tools: [plainTool("work", work)] }))
      yield* eventually(() => model.requests.length === 2)
      const stopping = yield* Effect.forkChild(Fiber.interrupt(turn))
      yield* settle
      slow.resolve()
      yield* settle
      expect(model.requests[1].signal.aborted).toBe(true)
      yield* TestClock.adjust("10 seconds")
      yield* Fiber.join(stopping)
      expect(ran).toHaveLength(1)

      store.fault = undefined
      model.play(["ok"])
      yield* say("on")
      expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: worked", "user: on", "assistant: ok"])
    })().pipe(quietly)
  })

  it.effect.each([
    ["a mistyped model", { model: "scriptde" }],
    ["a tool with a bad name", { tools: [plainTool("no spaces")] }],
    ["an endpoint that is not allowed", { endpoint: { api: "ollama", baseUrl: "http://localhost" } }],
  ])("stores nothing of a turn with %s, which costs no session", ([, flaw]) =>
    inWorld({}, function* ({ sdk }) {
      yield* say("one")
      yield* Effect.flip(say("refused", flaw))
      yield* say("two")
      expect(yield* rowsOf("c")).toEqual(["user: one", "assistant: ok", "user: two", "assistant: ok"])
      expect(sdk.created).toHaveLength(1)
    })().pipe(quietly),
  )

  it.effect("drops the rows that it still owes when the conversation is reset", () => {
    const store = { fault: failure }
    return inWorld({ replace: flaky(store) }, function* ({ last }) {
      yield* say("secret")
      store.fault = undefined
      yield* reset({ conversation: "c" })
      yield* say("fresh")
      expect(yield* rowsOf("c")).toEqual(["user: fresh", "assistant: ok"])
      expect(conversationIn(last())).toBe("fresh")
    })().pipe(quietly)
  })

  it.effect("writes a tool call with its result as one group, under keys that name each message", () => {
    const store = { groups: [] }
    return inWorld({ script: [call("work"), "done"], replace: flaky(store) }, function* () {
      const { replyKey } = yield* say("go", { turnId: "t1" })
      expect(store.groups.map((group) => group.map(({ row }) => row.role))).toEqual([
        ["user"],
        ["assistant", "tool"],
        ["assistant"],
      ])
      expect(replyKey).toMatch(/^copilot:c:assistant:[\da-f]{16}:t1:0$/)
    })()
  })

  it.effect(
    "stores a retried turn once, and a repeated word twice",
    inWorld({ script: [{ error: { status: 500 } }, "ok"] }, function* ({ model }) {
      yield* Effect.retry(say("yes", { turnId: "t1" }), { times: 1 })
      expect(conversationIn(model.requests[1])).toBe("yes")
      yield* say("yes", { turnId: "t2" })
      expect(yield* rowsOf("c")).toEqual(["user: yes", "assistant: ok", "user: yes", "assistant: ok"])
    }),
  )
})
