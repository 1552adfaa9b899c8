import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as TestClock from "effect/TestClock"
import { attempt, MirrorWriteFailed, reset, Transcript } from "../../src/index.ts"
import { plainTool, rowsOf, settle } from "../support/core.js"
import { call, conversationIn, wasRebuilt } from "../support/script.js"
import { inWorld } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })

/** A transcript whose writes do `store.fault` for as long as that is set. */
const flaky = (store) =>
  Layer.effect(
    Transcript,
    Effect.map(Transcript, (inner) => ({
      ...inner,
      append: (id, group) => store.fault ?? Effect.tap(inner.append(id, group), () => store.groups?.push(group)),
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
    return inWorld({ script: [call("work"), "one", "two"], replace: flaky(store) }, function* ({ last }) {
      const fiber = yield* Effect.fork(say("first"))
      yield* settle
      yield* TestClock.adjust("10 seconds")
      expect(yield* Fiber.join(fiber)).toMatchObject({ text: "one", replyKey: undefined })
      expect(logged).toHaveLength(1)

      store.fault = undefined
      yield* say("second")
      expect(wasRebuilt(last())).toBe(false)
      expect(yield* rowsOf("c")).toEqual([
        "user: first",
        "assistant:",
        "tool: work ran",
        "assistant: one",
        "user: second",
        "assistant: two",
      ])
    })().pipe(
      Effect.provide(
        Logger.replace(
          Logger.defaultLogger,
          Logger.make(({ message }) => logged.push(message)),
        ),
      ),
    )
  })

  it.effect("drops the rows that it still owes when the conversation is reset", () => {
    const store = { fault: failure }
    return inWorld({ replace: flaky(store) }, function* ({ last }) {
      yield* say("secret")
      store.fault = undefined
      yield* reset({ conversation: "c" })
      yield* say("fresh")
      expect(yield* rowsOf("c")).toEqual(["user: fresh", "assistant: ok"])
      expect(conversationIn(last())).toBe("fresh")
    })().pipe(Effect.provide(Logger.remove(Logger.defaultLogger)))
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
