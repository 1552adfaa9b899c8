// One suite for the real runtime and its in-process double, so that the double cannot drift.
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { attempt, compact, reset, stream } from "../../src/index.ts"
import { onBoth } from "../support/both.js"
import { eventually, plainTool, rowsOf, user } from "../support/core.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"

onBoth((test) => {
  const say = (prompt, more) => attempt({ conversation: "c", prompt, ...more })

  test(
    "a turn streams its events in order, and sums its usage",
    [
      { reasoning: "Hm.", ...call("work", { n: 1 }), usage: { input: 100, output: 1 } },
      { text: ["a", "b"], usage: { input: 200, output: 2, cached: 50 } },
    ],
    function* ({ last }) {
      const tools = [
        plainTool("work", (request, progress) => Effect.sync(() => (progress("half"), `got ${request.arguments.n}`))),
      ]
      const events = [
        ...(yield* Stream.runCollect(stream({ conversation: "c", prompt: "go", instructions: "Be brief.", tools }))),
      ]
      // The runtime's usage report may overtake the deltas of its call.
      const tagsWithout = (left) =>
        events
          .map(({ _tag }) => _tag)
          .filter((tag) => !left.test(tag))
          .join(" ")
      expect(tagsWithout(/ModelCalled/)).toBe(
        "ReasoningDelta Replied ToolStarted ToolProgressed ToolFinished TextDelta TextDelta Replied Finished",
      )
      expect(tagsWithout(/Delta|Tool/)).toBe("ModelCalled Replied ModelCalled Replied Finished")
      expect(events.at(-1).result).toMatchObject({
        text: "ab",
        model: "scripted",
        usage: { input: 250, output: 3, cacheRead: 50 },
        cost: { premiumRequests: 1 },
      })
      expect(last()).toMatchObject({ system: "Be brief.", tools: ["work"] })
      expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: got 1", "assistant: ab"])
    },
  )

  test("a session goes on with new tools and instructions", ["ok"], function* ({ last }) {
    yield* say("one", { instructions: "A", tools: [plainTool("a")] })
    yield* say("two", { instructions: "B", tools: [plainTool("b")] })
    expect(last()).toMatchObject({ system: "B", tools: ["b"] })
    expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"])
  })

  test("each request carries its attempt's token", ["ok"], function* ({ last }) {
    yield* say("one", { credential: user("alice") })
    expect(last().headers.authorization).toBe("Bearer alice")
  })

  test(
    "ending the stream ends the model request",
    [{ text: "Half", ending: "hang" }, "ok"],
    function* ({ model, last }) {
      yield* Stream.runHead(stream({ conversation: "c", prompt: "one" }))
      yield* eventually(() => model.requests[0].signal.aborted)
      expect((yield* say("two")).text).toBe("ok")
      expect(conversationIn(last())).toMatch(/one[^]*Half[^]*two/)
    },
  )

  test("a message sent during a tool goes out with its result", [call("work"), "ok"], function* ({ last, model }) {
    let steer, steering
    const work = () =>
      Effect.forkDetach(steer({ text: "also this" })).pipe(
        Effect.map((fiber) => void (steering = fiber)),
        Effect.andThen(Effect.yieldNow),
        Effect.as("done"),
      )
    yield* say("go", {
      tools: [plainTool("work", work)],
      onStart: (given) => Effect.sync(() => (steer = given)),
      // The message waits behind this slow listener, and the tool's result must not pass it.
      onEvent: ({ _tag }) => (_tag === "ToolStarted" ? Effect.sleep(200) : Effect.void),
    })
    expect(model.requests).toHaveLength(2)
    expect(yield* Fiber.join(steering)).toBe(true)
    expect(last().last).toContain("also this")
    expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: done", "user: also this", "assistant: ok"])
    expect(yield* steer({ text: "too late" })).toBe(false)
  })

  test("onStart may wait for its own message to arrive", [{ text: "ok", pauseMillis: 100 }], function* ({ last }) {
    yield* say("go", { onStart: (steer) => steer({ text: "and this" }) })
    expect(conversationIn(last())).toContain("and this")
  })

  test("a new history epoch voids the summary", ["long ".repeat(2000), "THE-SUMMARY", "ok"], function* ({ last }) {
    yield* say("one")
    yield* compact({ conversation: "c" })
    yield* say("two", { historyEpoch: "redacted" })
    expect(conversationIn(last())).not.toContain("THE-SUMMARY")
  })

  test(
    "a question is answered",
    [call("ask_user", { question: "Which?", choices: ["Red", "Green"] }), "ok"],
    function* ({ last }) {
      yield* say("go", { onQuestion: ({ choices }) => Effect.succeed(String(choices.length)) })
      expect(toolResultsIn(last())).toEqual(["User selected: Green"])
    },
  )

  test("a tool can end the turn", [call("stop"), "next"], function* ({ model }) {
    const tools = [{ ...plainTool("stop"), run: () => Effect.succeed({ text: "stopping", endsTurn: true }) }]
    yield* say("go", { tools })
    expect(model.requests).toHaveLength(1)
    expect((yield* say("on", { tools })).text).toBe("next")
    expect(toolResultsIn(model.requests[1])).toEqual(["stopping"])
  })

  test(
    "a reply that is continued past the output limit is whole",
    [{ text: "One, ", ending: "length" }, "two."],
    function* () {
      expect((yield* say("count")).text).toBe("One, two.")
      expect(yield* rowsOf("c")).toEqual(["user: count", "assistant: One, two."])
    },
  )

  test("a failure is typed", [{ error: { status: 402, code: "quota_exceeded" } }], function* () {
    expect(yield* Effect.flip(say("go"))).toMatchObject({ _tag: "ModelCallFailed", reason: "quota", replaySafe: true })
  })

  test("a model that the account lacks is an error", ["ok"], function* ({ model }) {
    expect((yield* Effect.flip(say("go", { model: "absent" }))).reason).toBe("model-unavailable")
    expect(model.requests).toEqual([])
    yield* say("go", { model: " Scripted " })
    expect(model.requests[0].model).toBe("scripted")
  })

  test(
    "a compaction's summary serves the session, and a rebuild after it",
    ["long ".repeat(2000), "ok", "THE-SUMMARY", "ok"],
    function* ({ last }) {
      yield* say("one")
      yield* say("two")
      const { tokensBefore, tokensAfter } = yield* compact({ conversation: "c" })
      expect(tokensAfter).toBeLessThan(tokensBefore)
      for (const model of ["auto", "scripted-reasoning"]) {
        yield* say("three", { model })
        expect(conversationIn(last())).toContain("THE-SUMMARY")
        expect(conversationIn(last())).not.toContain("long long")
      }
    },
  )

  test("a reset forgets, and leaves nothing to compact", ["ok"], function* ({ last }) {
    yield* say("apple")
    yield* reset({ conversation: "c" })
    expect((yield* Effect.flip(compact({ conversation: "c" }))).reason).toBe("no-session")
    yield* say("banana")
    expect(conversationIn(last())).not.toContain("apple")
  })
})
