import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { execFile } from "node:child_process"
import { appendFileSync, globSync, readFileSync, utimesSync, writeFileSync } from "node:fs"
import { hostname } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { attempt, layers, reset } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { plainTool, rowsOf, user } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { check, sequences } from "../support/modelCheck.js"
import { observe } from "../support/observed.js"
import { call, conversationIn, occurrences } from "../support/script.js"
import { filesHolding, until } from "../support/system.js"
import { makeWorld, onOwnRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })
const find = (home, pattern) => globSync(join(home, pattern))[0]
const binding = (home) => find(home, "bindings/*.json")
const lock = (home) => binding(home).replace(/json$/, "lock")
const halve = (path) => writeFileSync(path, readFileSync(path).subarray(0, readFileSync(path).length / 2))

describe("after a restart the model knows the conversation, at no extra call", () => {
  it.live.each([
    ["with nothing amiss", () => undefined],
    ["with the binding damaged", (home) => halve(binding(home))],
    [
      "with the first release's lock of a dead process",
      (home) => writeFileSync(lock(home), `${2 ** 22 + 1} ${hostname()}`),
    ],
    [
      "with the first release's lock of another machine",
      (home) => (writeFileSync(lock(home), "1 elsewhere"), utimesSync(lock(home), 0, 0)),
    ],
    [
      "with the transcript's last line torn",
      (home) => appendFileSync(find(home, "transcripts/*"), '\n[{"key":"k","ro'),
    ],
  ])("%s", ([, damage]) =>
    Effect.gen(function* () {
      const { app, home, model, last } = yield* makeWorld([call("work"), "first reply", "ok"])
      yield* app(say("apple"))
      expect(runtimesUnder(home)).toEqual([])
      damage(home)
      yield* app(say("banana"))
      expect(conversationIn(last())).toMatch(/apple[^]*work ran[^]*first reply[^]*banana/)
      expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant", "user"])
      expect(model.requests).toHaveLength(3)
    }),
  )
})

describe("a binding", () => {
  it.live(
    "holds no credential, and goes on a reset",
    onOwnRuntime({}, function* ({ home }) {
      yield* say("apple", { credential: user("secret-token") })
      expect(JSON.parse(readFileSync(binding(home), "utf8")).version).toBe(1)
      expect(filesHolding(home, "secret-token")).toEqual([])
      yield* reset({ conversation: "c" })
      expect(filesHolding(home, "apple")).toEqual([])
      expect(binding(home)).toBeUndefined()
    }),
  )

  it.live("is not written by turns on a live session, and after a restart the model knows them all", () =>
    Effect.gen(function* () {
      const { app, home, last, rebuilds } = yield* makeWorld()
      const words = ["apple", "banana", "cherry", "damson"]
      const sayAndRead = (word) => Effect.map(say(word), () => readFileSync(binding(home), "utf8"))
      const stored = yield* app(Effect.forEach(words.slice(0, 3), sayAndRead))
      expect([new Set(stored).size, rebuilds()]).toEqual([1, []])

      yield* app(say("damson"))
      expect(words.map((word) => occurrences(conversationIn(last()), word))).toEqual([1, 1, 1, 1])
      expect(yield* app(rowsOf("c"))).toEqual(words.flatMap((word) => [`user: ${word}`, "assistant: ok"]))
    }),
  )

  it.live(
    "of a newer release is left alone, and the conversation goes on",
    onOwnRuntime({}, function* ({ home, last }) {
      yield* say("apple")
      writeFileSync(binding(home), '{"version":2,"future":true}')
      yield* say("banana")
      expect(conversationIn(last())).toContain("apple")
      expect(readFileSync(binding(home), "utf8")).toBe('{"version":2,"future":true}')
    }),
  )

  it.live(
    "is not made for a turn that stands alone, which leaves nothing",
    onOwnRuntime({}, function* ({ home }) {
      yield* attempt({ prompt: "apple" })
      expect(filesHolding(home, "apple")).toEqual([])
    }),
  )
})

const sayInAnotherProcess = (options, prompt) => {
  const program = `
    import * as Effect from "effect/Effect"
    import { attempt, layer } from "./src/index.ts"
    const [options, prompt] = JSON.parse(process.argv[1])
    await Effect.runPromise(Effect.provide(attempt({ conversation: "c", prompt }), layer(options)))`
  return promisify(execFile)(process.execPath, [
    "--input-type=module",
    "--eval",
    program,
    JSON.stringify([options, prompt]),
  ])
}

describe("two processes on one home", () => {
  it.live(
    "may take turns, and never write at once",
    onOwnRuntime({}, function* ({ options, model, last, home }) {
      yield* say("apple")
      const hasWaiter = () => globSync(join(home, "bindings/*")).filter((path) => !path.endsWith(".json")).length === 2
      model.play([{ text: "slow", beforeDelta: () => until(hasWaiter) }, "ok"])
      const other = sayInAnotherProcess(options, "banana")
      yield* waitFor(() => model.requests.length === 2)
      yield* say("cherry")
      yield* Effect.promise(() => other)
      expect(["apple", "banana", "slow", "cherry"].map((word) => occurrences(conversationIn(last()), word))).toEqual([
        1, 1, 1, 1,
      ])
      expect((yield* rowsOf("c")).slice(2)).toEqual([
        "user: banana",
        "assistant: slow",
        "user: cherry",
        "assistant: ok",
      ])
    }),
  )
})

it.live.each([
  ["for one chat, with seed 1", sequences(1, 1, 14)],
  ["for one chat, with seed 2", sequences(2, 1, 14)],
  [
    "for four chats under small caps",
    sequences(Number(process.env.SEED ?? 3), 4, 7),
    { maxRuntimes: 2, maxLiveSessions: 2 },
  ],
])("the model-based check holds on the real runtime %s", ([, plays, caps]) =>
  Effect.gen(function* () {
    const { model, options, home } = yield* makeWorld([], caps)
    const sdk = observe(yield* Effect.provide(CopilotSdk, realSdk))
    yield* check(plays, {
      model,
      sdk,
      settings: options,
      stores: yield* Layer.build(Layer.merge(layers.bindings, layers.fileTranscript)),
    })
    yield* waitFor(() => runtimesUnder(home).length === 0)
    expect(globSync(join(home, "session-state/*/events.jsonl"))).toEqual([])
  }),
)
