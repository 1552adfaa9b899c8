import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { subscribe, unsubscribe } from "node:diagnostics_channel"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt, stream } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { joinAfterSilence, onStillClock, pass, untilAsleep } from "../support/clock.js"
import { plainTool, rowsOf } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { makeWorld, onOwnRuntime, onRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, ...more })

/** Shows each child process before it is spawned, until the scope ends. */
const onSpawn = (listener) => {
  const hear = ({ process: child }) => listener(child)
  subscribe("child_process", hear)
  return Effect.addFinalizer(() => Effect.sync(() => unsubscribe("child_process", hear)))
}

describe("a runtime", () => {
  it.live(
    "that is killed before anything happened is replaced within the turn",
    onOwnRuntime({ script: [{ ending: "hang" }, "ok"] }, function* ({ last, signalRuntimes }) {
      const turn = yield* Effect.forkChild(say("apple"))
      yield* waitFor(last)
      signalRuntimes("SIGKILL")
      expect((yield* Fiber.join(turn)).text).toBe("ok")
      expect(yield* rowsOf("c")).toEqual(["user: apple", "assistant: ok"])
    }),
  )

  it.live(
    "that freezes is replaced within the turn",
    onOwnRuntime({ stillClock: true }, function* ({ signalRuntimes, last, log }) {
      yield* say("apple")
      signalRuntimes("SIGSTOP")
      const turn = yield* Effect.forkChild(say("banana"))
      yield* Effect.repeat(rowsOf("c"), { until: (rows) => rows.includes("user: banana") })
      yield* pass(21_000)
      expect((yield* Fiber.join(turn)).text).toBe("ok")
      expect(log).toContain("Trying the turn again: the Copilot runtime was lost.")
      expect(conversationIn(last())).toContain("apple")
    }),
  )

  it.live(
    "that dies in a turn that stands alone leaves none of its text",
    onOwnRuntime({ script: [{ ending: "hang" }, "ok"] }, function* ({ last, home, signalRuntimes }) {
      const turn = yield* Effect.forkChild(attempt({ prompt: "apple" }))
      yield* waitFor(last)
      signalRuntimes("SIGKILL")
      yield* Fiber.join(turn)
      expect(filesHolding(home, "apple")).toEqual([])
    }),
  )

  it.live(
    "that is killed as it starts is replaced, and fails the turn only if five are",
    onOwnRuntime({}, function* () {
      let toKill = 5 + 1
      yield* onSpawn((child) => toKill-- > 0 && queueMicrotask(() => child.kill("SIGKILL")))
      expect([(yield* Effect.flip(say("apple")))._tag, toKill]).toEqual(["RuntimeStartFailed", 1])
      expect((yield* say("banana")).text).toBe("ok")
    }),
  )

  it.live(
    "that dies while a turn waits for a session is not brought back by the SDK, beside its successor",
    onOwnRuntime(
      { script: [{ ending: "hang" }, "ok"], settings: { maxLiveSessions: 1 } },
      function* ({ last, signalRuntimes }) {
        const started = []
        yield* onSpawn((child) => started.push(child))
        const first = yield* Effect.forkChild(say("apple"))
        yield* waitFor(last)
        const second = yield* Effect.forkChild(say("banana", { conversation: "d" }))
        yield* Effect.repeat(rowsOf("d"), { until: (rows) => rows.length > 0 })
        signalRuntimes("SIGKILL")
        expect((yield* Fiber.joinAll([first, second])).map(({ text }) => text)).toEqual(["ok", "ok"])
        expect(started).toHaveLength(2)
      },
    ),
  )

  it.live("that will not stop is killed", () =>
    Effect.gen(function* () {
      const { app, home, signalRuntimes } = yield* makeWorld()
      let frozen
      const running = yield* Effect.forkChild(app(Effect.map(say("apple"), () => (frozen = signalRuntimes("SIGSTOP")))))
      yield* waitFor(() => frozen)
      expect(yield* joinAfterSilence(running, 5000)).toHaveLength(1)
      yield* waitFor(() => runtimesUnder(home).length === 0)
    }).pipe(onStillClock),
  )
})

it.live("a failed turn's session is disconnected only once the runtime has answered its abort", () =>
  Effect.gen(function* () {
    const { app } = yield* makeWorld([{ error: { status: 400 } }])
    const order = []
    const noting = (name, request) =>
      Effect.andThen(
        Effect.sync(() => order.push(name)),
        Effect.tap(request, () => Effect.sync(() => order.push(`${name} answered`))),
      )
    const watched = (session) => ({
      ...session,
      abort: noting("abort", session.abort),
      disconnect: noting("disconnect", session.disconnect),
    })
    const sdk = yield* Effect.provide(CopilotSdk, realSdk)
    const start = (spec) =>
      Effect.map(sdk.start(spec), (runtime) => ({
        ...runtime,
        create: (given) => Effect.map(runtime.create(given), watched),
      }))
    yield* Effect.provideService(app(Effect.flip(say("apple"))), CopilotSdk, { start })
    expect(order).toEqual(["abort", "abort answered", "disconnect", "disconnect answered"])
  }).pipe(Effect.scoped),
)

describe("a failed model call is typed by what to do about it", () => {
  it.live.each([
    ["auth", { status: 401 }, {}],
    [
      "context-overflow",
      { status: 400, code: "model_max_prompt_tokens_exceeded", message: "prompt token count exceeds the limit" },
      {},
    ],
    ["rate-limit", { status: 429, retryAfterSeconds: 60 }, { retryAfterSeconds: 60 }],
    ["rate-limit", { status: 429, retryAfterSeconds: 3600 }, { retryAfterSeconds: 3600 }],
    ["context-overflow", { status: 400, message: "prompt is too long: 300000 tokens > 200000 maximum" }, {}],
    ["rejected", { status: 400 }, {}],
  ])("%s for %j", ([reason, error, more]) =>
    onRuntime(
      { script: [{ error }], settings: { rateLimitWaitSeconds: 1 }, stillClock: true },
      function* ({ model, last }) {
        expect(yield* Effect.flip(say("apple"))).toMatchObject({ reason, ...more })
        model.play(["ok"])
        expect((yield* say("banana")).text).toBe("ok")
        expect(conversationIn(last())).toContain("apple")
      },
    )(),
  )

  it.live(
    "stalled, for a model that goes silent",
    onRuntime(
      { script: [{ ending: "hang" }], settings: { stallTimeoutSeconds: 2 }, stillClock: true },
      function* ({ last }) {
        const turn = yield* Effect.forkChild(Effect.flip(say("apple")))
        yield* waitFor(last)
        expect(yield* joinAfterSilence(turn, 2000)).toMatchObject({
          reason: "stalled",
          detail: "it sent nothing for 2 seconds",
        })
        yield* waitFor(() => last().signal.aborted)
      },
    ),
  )
})

it.live(
  "a slow answer after a rate limit has passed is waited for",
  onRuntime({ settings: { rateLimitWaitSeconds: 3 }, stillClock: true }, function* ({ model }) {
    const answer = Promise.withResolvers()
    model.play([{ error: { status: 429, retryAfterSeconds: 1 } }, { text: "ok", beforeDelta: () => answer.promise }])
    const turn = yield* Effect.forkChild(say("apple"))
    yield* waitFor(() => model.requests.length === 2)
    yield* Effect.andThen(untilAsleep(3000, false), pass(4000))
    answer.resolve()
    expect((yield* Fiber.join(turn)).text).toBe("ok")
  }),
)

it.live(
  "a message for a turn that a tool then ends is handed back, and never answered later",
  onRuntime({ script: [call("stop"), "ok"] }, function* ({ last }) {
    let steer, steering
    const run = () =>
      Effect.forkDetach(steer({ text: "LATE" })).pipe(
        Effect.map((fiber) => void (steering = fiber)),
        Effect.andThen(Effect.yieldNow),
        Effect.as({ text: "", endsTurn: true }),
      )
    yield* say("go", { tools: [{ ...plainTool("stop"), run }], onStart: (given) => Effect.sync(() => (steer = given)) })
    expect(yield* Fiber.join(steering)).toBe(false)
    yield* say("next")
    expect(conversationIn(last())).not.toContain("LATE")
  }),
)

describe("text is shown and stored once", () => {
  it.live.each([
    ["the same words", ["One, ", "two."], "One, two."],
    ["other words", ["Uno, ", "dos."], "Uno, dos."],
  ])("when a cut stream is tried again and gives %s", ([, text, whole]) =>
    onRuntime({ script: [{ text: "One, ", ending: "cut" }, { text }] }, function* () {
      const shown = yield* Stream.runFold(
        stream({ conversation: "c", prompt: "count" }),
        () => "",
        (so, event) =>
          event._tag === "TextDelta" ? so + event.delta : event._tag === "TextReplaced" ? event.text : so,
      )
      expect(shown).toBe(whole)
      expect(yield* rowsOf("c")).toEqual(["user: count", `assistant: ${whole}`])
    })(),
  )

  const flood = Array.from({ length: 10_000 }, (_, n) => `${n} `)

  it.live(
    "when the cut stream is so long that the runtime repeats its own events",
    onRuntime({ script: [{ text: flood, ending: "cut" }, { text: flood }, "next"] }, function* () {
      for (const whole of [flood.join(""), "next"]) {
        const events = [...(yield* Stream.runCollect(stream({ conversation: "c", prompt: "count" })))]
        expect(events.filter(({ _tag }) => _tag === "TextReplaced")).toHaveLength(0)
        expect(events.map(({ delta }) => delta).join("")).toBe(whole)
      }
    }),
  )

  it.live(
    "when a turn follows an aborted one, or a resume",
    onRuntime({ script: [{ text: Array(500).fill("old "), pauseMillis: 1 }, "new"] }, function* () {
      yield* Stream.runHead(stream({ conversation: "c", prompt: "one" }))
      for (const instructions of ["A", "B"]) {
        const events = yield* Stream.runCollect(stream({ conversation: "c", prompt: "two", instructions }))
        expect([...events].flatMap((event) => event.delta ?? [])).toEqual(["new"])
      }
    }),
  )
})

describe("odd but ordinary input", () => {
  const unicode = "👩‍👩‍👧 שלום 漢字 e\u0301 \u2028 \0 \u001b[31m"

  it.live.each([
    ["any Unicode", unicode, unicode],
    ["half a surrogate pair", "cut \ud83d here", "cut \ufffd here"],
    ["60 KB", "0123456789".repeat(6000), "0123456789".repeat(6000)],
  ])("%s reaches the model whole, in a prompt and in a tool result", ([, text, expected]) =>
    onRuntime({ script: [call("work"), "ok"] }, function* ({ last }) {
      yield* say(text, {
        instructions: text,
        tools: [plainTool("work", () => Effect.succeed(text), { description: text })],
      })
      expect(last().messages[0].text.endsWith(expected)).toBe(true)
      expect(toolResultsIn(last())).toEqual([expected])
    })(),
  )

  it.live(
    "a 1 MB paste that the model refuses does not spoil the next turn",
    onRuntime({}, function* ({ model, last }) {
      const refusal = {
        error: { status: 400, code: "context_length_exceeded", message: "maximum context length exceeded" },
      }
      model.play((request) => (conversationIn(request).length > 500_000 ? refusal : "ok"))
      expect((yield* Effect.flip(say(`START ${"paste ".repeat(175_000)} END`))).reason).toBe("context-overflow")
      expect((yield* say("banana")).text).toBe("ok")
      expect(conversationIn(last())).toMatch(/START[^]*characters left out[^]*END/)
    }),
  )

  it.live(
    "a paste that nearly fills the context does not push the chat out of a rebuild",
    onRuntime({}, function* ({ last }) {
      yield* say(`apple ${"word ".repeat(500)} pear`)
      yield* say("paste ".repeat(62_000), { model: "scripted", infiniteSessionConfig: { enabled: false } })
      expect(conversationIn(last())).toContain(`apple ${"word ".repeat(500)} pear`)
    }),
  )

  it.live(
    "a tool with no properties or no type is offered",
    onRuntime({}, function* ({ last }) {
      yield* say("go", { tools: [plainTool("bare"), plainTool("untyped", undefined, { parameters: {} })] })
      expect(last().tools).toEqual(["bare", "untyped"])
    }),
  )

  it.live.each([
    ["arguments that are not JSON", { name: "work", rawArguments: '{"a": oops' }, /JSON|argument/i],
    ["a tool that does not exist", { name: "nowhere" }, /nowhere/],
  ])("%s: the model is told, and the turn goes on", ([, toolCall, told]) =>
    onRuntime({ script: [{ toolCalls: [toolCall] }, "ok"] }, function* ({ last }) {
      expect((yield* say("go", { tools: [plainTool("work")] })).text).toBe("ok")
      expect(toolResultsIn(last())[0]).toMatch(told)
      expect(yield* rowsOf("c")).toHaveLength(4)
    })(),
  )

  it.live(
    "a call whose arguments are no object does not run, and its reply is stored and sent again, on each wire",
    onRuntime({}, function* ({ model, endpoint, last }) {
      for (const api of [undefined, "openai-completions", "openai-responses", "anthropic-messages"])
        for (const rawArguments of ['{"only":"tmp', "null", "[1]"]) {
          const [conversation, ran] = [`${api}${rawArguments}`, []]
          const tools = [plainTool("work", ({ id }) => Effect.sync(() => `${ran.push(id)}`))]
          const given = { conversation, tools, ...(api && { model: "m", endpoint: endpoint({ api }) }) }
          const toolCalls = [
            { id: "bad", name: "work", rawArguments },
            { id: "good", name: "work" },
          ]
          model.play([{ text: "Hm.", toolCalls }, "ok"])
          yield* say("go", given)
          const told = expect.stringContaining("JSON")
          expect([ran, yield* rowsOf(conversation)]).toEqual([
            ["good"],
            ["user: go", "assistant: Hm.", told, "tool: 1", "assistant: ok"],
          ])
          yield* say("again", { ...given, historyEpoch: "rebuilt" })
          expect(toolResultsIn(last())).toEqual([told, "1"])
        }
    }),
  )

  it.live(
    "an unwritable home is named",
    onOwnRuntime({}, function* ({ home }) {
      writeFileSync(join(home, "file"), "")
      const error = yield* Effect.flip(say("go", { copilotHome: join(home, "file/home") }))
      expect(error).toMatchObject({
        _tag: "HomeNotWritable",
        message: expect.stringContaining(join(home, "file/home")),
      })
    }),
  )

  it.live(
    "no credential at all says how to sign in",
    onOwnRuntime({ settings: { environment: { COPILOT_GITHUB_TOKEN: "" } } }, function* ({ home }) {
      expect(yield* Effect.flip(say("go"))).toMatchObject({
        reason: "signed-out",
        message: expect.stringContaining(home),
      })
    }),
  )
})
