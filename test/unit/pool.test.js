import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"
import { attempt, RuntimeStartFailed } from "../../src/index.ts"
import { eventually, settle, user } from "../support/core.js"
import { conversationIn } from "../support/script.js"
import { inWorld } from "./world.js"

const say = (conversation, more) => attempt({ conversation, prompt: `hello from ${conversation}`, ...more })
const hangsOn = (word) => (request) => (request.last.includes(word) ? { ending: "hang" } : "ok")

describe("the client pool", () => {
  it.effect(
    "stops a runtime after fifteen idle minutes, and the conversation goes on with a new one",
    inWorld({}, function* ({ sdk, last }) {
      yield* say("a")
      yield* TestClock.adjust("899 seconds")
      expect(sdk.running.size).toBe(1)
      yield* TestClock.adjust("1 second")
      yield* settle
      expect(sdk.running.size).toBe(0)

      yield* say("a")
      expect(sdk.starts).toHaveLength(2)
      expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"])
    }),
  )

  it.effect(
    "counts the idle time from the last use",
    inWorld({}, function* ({ sdk }) {
      for (let turn = 0; turn < 3; turn++) yield* Effect.andThen(say("a"), TestClock.adjust("14 minutes"))
      expect(sdk.starts).toHaveLength(1)
      yield* Effect.andThen(TestClock.adjust("1 minute"), settle)
      expect(sdk.running.size).toBe(0)
    }),
  )

  it.effect(
    "starts one runtime for 20 cold attempts at once",
    inWorld({ before: (step) => (step === "start" ? Effect.sleep("1 second") : Effect.void) }, function* ({ sdk }) {
      const turns = yield* Effect.forkChild(
        Effect.all(
          Array.from({ length: 20 }, (_, n) => say(`c${n}`)),
          { concurrency: "unbounded" },
        ),
      )
      yield* settle
      yield* TestClock.adjust("1 second")
      expect(yield* Fiber.join(turns)).toHaveLength(20)
      expect(sdk.starts).toHaveLength(1)
    }),
  )

  it.effect(
    "starts a new runtime when the token is rotated",
    inWorld({}, function* ({ sdk, last }) {
      yield* say("a", { credential: user("old") })
      yield* say("a", { credential: user("old") })
      expect(sdk.starts).toHaveLength(1)
      yield* say("a", { credential: user("new"), prompt: "again" })
      expect(sdk.starts).toHaveLength(2)
      expect(last().headers.authorization).toBe("Bearer new")
      expect(conversationIn(last())).toContain("hello from a")
    }),
  )

  it.effect("does not remember a start that failed", () => {
    const outcomes = [Effect.fail(new RuntimeStartFailed({ detail: "not now" }))]
    return inWorld({ before: () => outcomes.pop() ?? Effect.void }, function* () {
      expect((yield* Effect.flip(say("a")))._tag).toBe("RuntimeStartFailed")
      expect((yield* say("a")).text).toBe("ok")
    })()
  })

  it.effect(
    "at its cap stops the runtime that has been idle longest",
    inWorld({ settings: { maxRuntimes: 2 } }, function* ({ sdk }) {
      for (const token of ["a", "b", "a", "c", "a"]) yield* say(token, { credential: user(token) })
      expect(sdk.starts).toHaveLength(3)
      expect(sdk.running.size).toBe(2)
    }),
  )

  it.effect.each([
    ["runtimes", { maxRuntimes: 1 }],
    ["live sessions", { maxLiveSessions: 1 }],
  ])("makes a caller wait while all its %s are busy", ([, settings]) =>
    inWorld({ settings, script: hangsOn("busy") }, function* ({ model, sdk }) {
      const busy = yield* Effect.forkChild(say("busy", { credential: user("a") }))
      yield* eventually(() => model.requests.length === 1)
      const waiting = yield* Effect.forkChild(say("b", { credential: user("b") }))
      yield* settle
      expect(model.requests).toHaveLength(1)
      yield* Fiber.interrupt(busy)
      expect((yield* Fiber.join(waiting)).text).toBe("ok")
      expect(sdk.openSessions()).toBe(1)
    })(),
  )

  it.effect(
    "at its cap closes the session that has been idle longest, whose conversation goes on",
    inWorld({ settings: { maxLiveSessions: 2 } }, function* ({ sdk, last }) {
      for (const conversation of ["a", "b", "a", "c"]) yield* say(conversation)
      const [a, b, c] = sdk.created.map(({ id }) => id)
      expect([a, b, c].map((id) => sdk.sessions.has(id))).toEqual([true, false, true])
      yield* say("b")
      expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"])
    }),
  )

  it.effect(
    "replaces a runtime after 512 turns, and stops it when its last turn has ended",
    inWorld({ settings: { maxRuntimes: 1 }, script: hangsOn("busy") }, function* ({ sdk }) {
      const busy = yield* Effect.forkChild(say("busy"))
      yield* Effect.repeat(say(undefined), { times: 510 })
      expect(sdk.starts).toHaveLength(1)
      yield* say("next")
      expect([sdk.starts.length, sdk.running.size, busy.pollUnsafe()]).toEqual([2, 2, undefined])
      yield* Fiber.interrupt(busy)
      yield* eventually(() => sdk.running.size === 1)
    }),
  )

  it.effect(
    "lets a runtime with many sessions take 16 turns for each, since its successor must rebuild them all",
    inWorld({}, function* ({ sdk }) {
      for (let turn = 0; turn < 640; turn++) yield* say(`c${turn % 40}`)
      expect(sdk.starts).toHaveLength(1)
      yield* say("c0")
      expect(sdk.starts).toHaveLength(2)
    }),
  )

  it.effect(
    "keeps apart turns that stand alone, even with one turn id",
    inWorld({ script: ({ last }) => ({ text: `Re: ${last}`, pauseMillis: 1000 }) }, function* ({ model }) {
      const alone = (prompt) => attempt({ prompt, turnId: "1" })
      const both = yield* Effect.forkChild(Effect.forEach(["apple", "banana"], alone, { concurrency: 2 }))
      yield* settle
      // Both are with the model at once, and neither is told of the other.
      expect(model.requests.map(conversationIn).toSorted()).toEqual(["apple", "banana"])
      yield* TestClock.adjust("1 second")
      expect((yield* Fiber.join(both)).map(({ text }) => text)).toEqual(["Re: apple", "Re: banana"])
    }),
  )

  it.effect(
    "runs the turns of one conversation one at a time",
    inWorld({ script: [{ text: "slow", pauseMillis: 1000 }, "quick"] }, function* ({ model }) {
      const both = yield* Effect.forkChild(Effect.all([say("a"), say("a")], { concurrency: 2 }))
      yield* settle
      expect(model.requests).toHaveLength(1)
      yield* TestClock.adjust("1 second")
      expect((yield* Fiber.join(both)).map(({ text }) => text)).toEqual(["slow", "quick"])
    }),
  )
})
