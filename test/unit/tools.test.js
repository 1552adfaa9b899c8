import { describe, expect, it } from "@effect/vitest"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Logger from "effect/Logger"
import * as TestClock from "effect/testing/TestClock"
import { attempt } from "../../src/index.ts"
import { loggingTo, plainTool, settle } from "../support/core.js"
import { call, toolResultsIn } from "../support/script.js"
import { inWorld } from "./world.js"

describe("the tool bridge", () => {
  it.effect(
    "runs calls together, but a sequential one alone and in its place",
    inWorld({ script: [{ toolCalls: ["a", "b", "alone", "c", "d"].map((name) => ({ name })) }, "done"] }, function* () {
      const startedAt = {}
      const timed = (name) =>
        plainTool(
          name,
          () =>
            Clock.currentTimeMillis.pipe(
              Effect.map((now) => (startedAt[name] = now)),
              Effect.andThen(Effect.sleep(1000)),
              Effect.as(name),
            ),
          {
            sequential: name === "alone",
          },
        )
      const fiber = yield* Effect.forkChild(attempt({ prompt: "go", tools: ["a", "b", "alone", "c", "d"].map(timed) }))
      yield* Effect.andThen(settle, TestClock.adjust(1000)).pipe(Effect.repeat({ times: 2 }))
      yield* Fiber.join(fiber)
      expect(startedAt).toEqual({ a: 0, b: 0, alone: 1000, c: 2000, d: 2000 })
    }),
  )

  it.effect(
    "tells the model of a tool that crashed, and not why",
    inWorld({ script: [call("work"), "sorry"] }, function* ({ last }) {
      const tools = [plainTool("work", () => Effect.die(new Error("out of paper")))]
      yield* attempt({ prompt: "go", tools }).pipe(Effect.provide(Logger.layer([])))
      expect(toolResultsIn(last())).toEqual(["The tool failed because of an internal error."])
    }),
  )

  it.effect.each([
    ["letters, digits", [plainTool("has space")]],
    ["64", [plainTool("x".repeat(65))]],
    ["same name", [plainTool("twin"), plainTool("twin")]],
    ["must be an object", [plainTool("list", undefined, { parameters: { type: "array" } })]],
  ])("refuses a tool that no provider would take: %s", ([flaw, tools]) =>
    inWorld({}, function* ({ model }) {
      expect((yield* Effect.flip(attempt({ prompt: "go", tools }))).message).toContain(flaw)
      expect(model.requests).toEqual([])
    })(),
  )

  it.effect(
    "refuses a call that comes when no turn is running",
    inWorld({}, function* ({ sdk }) {
      let ran = false
      yield* attempt({
        conversation: "c",
        prompt: "go",
        tools: [plainTool("work", () => Effect.sync(() => String((ran = true))))],
      })
      expect(
        yield* Effect.promise(() => sdk.created[0].callTool({ id: "late", name: "work", arguments: {} })),
      ).toMatchObject({ isError: true })
      expect(ran).toBe(false)
    }),
  )
})

describe("the SDK's own permission requests", () => {
  const approve = () => ({ kind: "approve-once" })
  const crash = () => {
    throw new Error("a bug")
  }

  it.effect.each([
    ["reject", "with no policy", undefined, "shell"],
    ["approve-once", "as the policy says", approve, "shell"],
    ["reject", "if the policy throws", crash, "read"],
    ["reject", "for an unknown kind", approve, "teleport"],
  ])("get %s %s", ([expected, , permissionPolicy, kind]) =>
    inWorld({ script: [call("work"), "done"] }, function* ({ sdk, last }) {
      const tools = [plainTool("work", () => Effect.promise(async () => (await sdk.created[0].permit({ kind })).kind))]
      const log = []
      yield* attempt({ prompt: "go", tools, permissionPolicy }).pipe(loggingTo(log))
      expect(toolResultsIn(last())).toEqual([expected])
      expect(log).toEqual(permissionPolicy === crash ? ["permissionPolicy crashed"] : [])
    })(),
  )
})
