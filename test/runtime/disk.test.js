// What a turn confirms is on the disk, and what it could not store is not lost.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { attempt, history, layer, layers, resume } from "../../src/index.ts"
import { eventually, plainTool, quietly, rowsOf, settle } from "../support/core.js"
import { watchDisk } from "../support/disk.js"
import { png } from "../support/images.js"
import { calls } from "../support/openCalls.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { makeWorld, onRuntime } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, ...more })
const always = () => true
const never = () => false
const noSpace = { message: expect.stringContaining("ENOSPC") }

const makeShop = () => {
  const ran = []
  const tools = [plainTool("pay", () => Effect.sync(() => `paid ${ran.push("pay")}`), { needsApproval: true })]
  const decide = (decision) => resume({ conversation: "c", tools, decisions: [{ id: "pay", ...decision }] })
  const pending = Effect.map(history({ conversation: "c" }), (page) => page.pending.map(({ id }) => id))
  return { ran, ask: say("go", { tools }), decide, pending }
}

it.live("rows that a full disk has refused are written when the layer closes", () =>
  Effect.gen(function* () {
    const [{ options, last }, disk] = [yield* makeWorld(["one", "two", "three"]), yield* watchDisk]
    const app = (effect) => quietly(Effect.provide(effect, Layer.provide(layer(options), Layer.fresh(layers.bindings))))
    yield* app(
      Effect.gen(function* () {
        yield* say("apple")
        disk.isFull = always
        expect(yield* say("banana")).toMatchObject({ text: "two", replyKey: undefined })
        disk.isFull = never
      }),
    )
    expect(yield* app(rowsOf("c"))).toEqual(["user: apple", "assistant: one", "user: banana", "assistant: two"])
    yield* app(say("cherry"))
    expect(conversationIn(last())).toMatch(/^.*\s+apple\none\n.*\s+banana\ntwo\n.*\s+cherry$/)
  }).pipe(Effect.scoped),
)

describe("a full disk", () => {
  it.live(
    "fails a turn that would leave a call pending, and the call can still be approved",
    onRuntime({ script: [calls("pay"), "ok"] }, function* () {
      const [disk, { ask, decide, ran }] = [yield* watchDisk, makeShop()]
      disk.isFull = always
      expect(yield* Effect.flip(ask)).toMatchObject({ _tag: "MirrorWriteFailed", ...noSpace })
      disk.isFull = never
      expect([(yield* decide({ approved: true })).text, ran]).toEqual(["ok", ["pay"]])
    }),
  )

  it.live(
    "does not use an approval up",
    onRuntime({ script: [calls("pay"), "ok"] }, function* ({ last }) {
      const [disk, { ask, decide, ran, pending }] = [yield* watchDisk, makeShop()]
      yield* ask
      disk.isFull = always
      expect(yield* Effect.flip(decide({ approved: true }))).toMatchObject(noSpace)
      expect([ran, yield* pending]).toEqual([[], ["pay"]])
      disk.isFull = never
      yield* decide({ approved: true })
      expect(toolResultsIn(last())).toEqual(["paid 1"])
    }),
  )

  it.live.each([
    ["an approved call", { approved: true }, "paid 1"],
    ["a refusal", { approved: false }, expect.stringContaining("not approved")],
  ])("fails the decision if it refuses the result of %s, which is kept", ([, decision, result]) =>
    onRuntime({ script: [calls("pay"), "ok"] }, function* ({ model, last }) {
      const [disk, { ask, decide }] = [yield* watchDisk, makeShop()]
      yield* ask
      disk.isFull = (_, text) => text.includes('"role":"tool"')
      expect(yield* Effect.flip(decide(decision))).toMatchObject({ _tag: "MirrorWriteFailed", ...noSpace })
      expect(model.requests).toHaveLength(1)
      disk.isFull = never
      yield* decide({ approved: true })
      expect(toolResultsIn(last())).toEqual([result])
    })(),
  )

  it.live(
    "lets an approved tool that is running finish, when it refuses another's result",
    onRuntime({ script: [calls("quick", "slow"), "ok"] }, function* ({ last }) {
      const disk = yield* watchDisk
      let refused = false
      const slow = () =>
        Effect.as(
          Effect.andThen(
            eventually(() => refused),
            settle,
          ),
          "slow ran",
        )
      const quick = () => Effect.as(settle, "quick ran")
      const tools = Object.entries({ quick, slow }).map(([name, run]) => plainTool(name, run, { needsApproval: true }))
      const { pending } = yield* say("go", { tools })
      const approve = resume({ conversation: "c", tools, decisions: pending.map(({ id }) => ({ id, approved: true })) })
      disk.isFull = (_, text) => text.includes("quick ran") && (refused = true)
      expect(yield* Effect.flip(approve)).toMatchObject(noSpace)
      disk.isFull = never
      yield* approve
      expect(toolResultsIn(last())).toEqual(["quick ran", "slow ran"])
    }),
  )

  it.live(
    "that refuses a call of a turn with once has the model told that it did not run",
    onRuntime({ script: [calls("work"), "ok"] }, function* ({ last }) {
      const [disk, ask] = [yield* watchDisk, say("go", { turnId: "t", once: true, tools: [plainTool("work")] })]
      disk.isFull = (_, text) => text.includes('"name":"work"')
      expect(yield* Effect.flip(ask)).toMatchObject(noSpace)
      disk.isFull = never
      yield* ask
      expect(toolResultsIn(last())).toEqual([expect.stringContaining("did not run")])
    }),
  )

  it.live(
    "fails a turn with once whose reply it refuses, and the next ask has that reply with no model call",
    onRuntime({ script: [{ text: "Dear.", credits: 2 }] }, function* ({ model }) {
      const [disk, ask] = [yield* watchDisk, say("go", { turnId: "t", once: true })]
      disk.isFull = (_, text) => text.includes("Dear.")
      expect(yield* Effect.flip(ask)).toMatchObject({ _tag: "MirrorWriteFailed", cost: { nanoAiu: 2e9 }, ...noSpace })
      disk.isFull = never
      expect([(yield* ask).text, model.requests.length]).toEqual(["Dear.", 1])
    }),
  )
})

it.live(
  "a pending call, a call's start, a decision and the result of once are synced, and a plain turn is not",
  onRuntime({ script: [calls("pay"), "ok"] }, function* () {
    const disk = yield* watchDisk
    const isSynced = (folder) => ![...disk.unsynced].some((path) => path.includes(folder))
    const pay = plainTool("pay", () => Effect.sync(() => `${isSynced("bindings")}`), { needsApproval: true })
    const atEvents = []
    const onEvent = ({ _tag }) =>
      Effect.sync(() => /Replied|Finished/.test(_tag) && atEvents.push(isSynced("transcripts")))
    const turn = { conversation: "c", tools: [pay], onEvent }
    yield* say("go", turn)
    yield* resume({ ...turn, decisions: [{ id: "pay", approved: true }] })
    yield* say("once", { ...turn, turnId: "t", once: true })
    expect([atEvents, yield* rowsOf("c")]).toEqual([Array(7).fill(true), expect.arrayContaining(["tool: true"])])
    yield* say("plain")
    expect(isSynced("transcripts")).toBe(false)
  }),
)

it.live("a result that a hook has masked is masked on the disk, and after a restart", () =>
  Effect.gen(function* () {
    const { app, home, last } = yield* makeWorld([call("card"), "ok"])
    const onPostToolUse = ({ toolResult }) => ({ modifiedResult: { ...toolResult, textResultForLlm: "****" } })
    const tools = [plainTool("card", () => Effect.succeed("card 4111"))]
    yield* app(say("go", { tools, hooksConfig: { onPostToolUse } }))
    yield* app(say("again"))
    expect([toolResultsIn(last()), filesHolding(home, "card 4111")]).toEqual([["****"], []])
  }).pipe(Effect.scoped),
)

it.live(
  "without once, a turnId that is used again stores another image or text with its reply, and neither twice",
  onRuntime({}, function* () {
    const tries = [
      ["look", 1],
      ["look", 2],
      ["look", 2],
      ["look", 1],
      ["see", 1],
      ["see", 1],
    ]
    for (const [text, shade] of tries) yield* say(text, { turnId: "t", images: [png(shade)] })
    const { entries } = yield* history({ conversation: "c" })
    const stored = [
      ["look", 1],
      ["look", 2],
      ["see", 1],
    ].flatMap(([text, shade]) => [
      [text, [png(shade)]],
      ["ok", undefined],
    ])
    expect(entries.map(({ row }) => [row.text, row.images])).toEqual(stored)
  }),
)
