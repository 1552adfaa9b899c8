// What the model is sent after its session has been replaced.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { attempt, layers, stream, Transcript } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { conversationOf, plainTool, rowsOf, user } from "../support/core.js"
import { png } from "../support/images.js"
import { runtimesUnder } from "../support/linux.js"
import { call, conversationIn, prose, sharedPrefix } from "../support/script.js"
import { makeWorld, onOwnRuntime, onRuntime, waitFor } from "./world.js"

const input = { conversation: "c", model: "scripted", tools: [plainTool("work")] }
const say = (prompt, more) => attempt({ ...input, prompt, ...more })
const imagesIn = ({ messages }) => messages.map(({ images }) => images).filter(Boolean)
const thinking = { reasoning: "Hm.", opaqueReasoning: "OPAQUE", ...call("work") }

const stop = (model, more) =>
  Effect.suspend(() => {
    model.play([{ text: "Half", ending: "hang" }, "ok"])
    return Stream.runHead(stream({ ...input, prompt: "stopped", ...more }))
  })

describe("the next request starts with the last one, the model's reasoning included", () => {
  it.live.each([
    [
      "after a stop, and then new tools on the rebuilt session",
      ({ model }) => Effect.all([stop(model), say("between"), say("other tools", { tools: [] })]),
    ],
    ["after a new token", () => Effect.void, { credential: user("rotated") }],
    [
      "after an idle time",
      ({ home }) => waitFor(() => runtimesUnder(home).length === 0),
      {},
      { idleTimeoutSeconds: 1 },
    ],
    [
      "after a return to the model, whose reasoning no other is sent",
      ({ last }) =>
        Effect.map(say("other", { model: "scripted-reasoning" }), () =>
          expect(JSON.stringify(last().body)).not.toContain("OPAQUE"),
        ),
    ],
  ])("%s", ([, between, next, settings]) =>
    (settings ? onOwnRuntime : onRuntime)({ script: [thinking, "ok"], settings }, function* (world) {
      yield* say("apple", { context: "It is noon." })
      const before = world.last()
      expect(JSON.stringify(before.body)).toMatch(/OPAQUE[^]*It is noon/)
      yield* between(world)
      yield* say("banana", next)
      expect(world.rebuilds()).not.toEqual([])
      expect(sharedPrefix(before, world.last())).toBe(1)
    })(),
  )

  it.live("where the store masked a row, until a restart", () =>
    Effect.gen(function* () {
      const { app, model, last } = yield* makeWorld([call("work"), "ok"])
      const masked = ({ key, row }) => ({ key, row: { ...row, text: row.text.replace("work ran", "***") } })
      const masking = Layer.effect(
        Transcript,
        Effect.map(Transcript, (inner) => ({ ...inner, append: (id, group) => inner.append(id, group.map(masked)) })),
      ).pipe(Layer.provide(layers.fileTranscript))
      yield* app(Effect.all([say("apple"), stop(model), say("banana")])).pipe(Effect.provide(masking))
      expect(conversationIn(last())).toContain("work ran")
      yield* app(say("cherry"))
      expect(conversationIn(last())).toMatch(/^apple\n\n\*\*\*\nok\nstopped\nHalf\nbanana/)
    }),
  )

  it.live(
    "when a turn is tried again under its id, after a tool ran and a hook added to it",
    onRuntime({ script: [call("work"), { error: { status: 400 } }, "ok"] }, function* ({ last, model }) {
      const again = { turnId: "t", hooksConfig: { onPreToolUse: () => ({ additionalContext: "FROM-THE-HOOK" }) } }
      yield* Effect.flip(say("apple", again))
      yield* say("apple", again)
      yield* stop(model)
      yield* say("banana")
      expect(conversationIn(last())).toMatch(/apple[^]*work ran[^]*FROM-THE-HOOK[^]*apple/)
      expect(model.requests.slice(1).map((next, index) => sharedPrefix(model.requests[index], next))).toEqual([
        1, 1, 1, 1,
      ])
    }),
  )

  it.live(
    "on the Responses wire, under the same cache key",
    onRuntime({}, function* ({ model, endpoint }) {
      const byok = { endpoint: endpoint({ api: "openai-responses" }) }
      yield* Effect.all([say("apple", byok), stop(model, byok), say("banana", byok)])
      yield* say("cherry", { ...byok, conversation: "other" })
      const [first, ...later] = model.requests.map(({ body }) => body.prompt_cache_key)
      expect(later.map((key) => key === first)).toEqual([true, true, false])
    }),
  )
})

it.live(
  "a stop at 86,000 of 120,000 tokens loses nothing, though bytes over three would say that it does not fit",
  onRuntime({}, function* ({ model, last }) {
    for (let file = 0; file < 5; file++) yield* say(`file ${file}: ${prose(17_000, file)}`)
    yield* stop(model)
    const before = last()
    expect(conversationIn(before).length / 3).toBeGreaterThan(120_000)
    expect((yield* say("go on")).leftOut).toBeUndefined()
    expect(sharedPrefix(before, last())).toBe(1)
    expect(model.requests).toHaveLength(7)
  }),
)

it.live(
  "reasoning that the provider no longer accepts is left out, and the turn goes on",
  onRuntime({ script: [thinking, "ok"] }, function* ({ model, last }) {
    yield* say("apple")
    const refusal = { error: { status: 400, message: "The encrypted content could not be verified." } }
    model.play(({ body }) => (JSON.stringify(body).includes("OPAQUE") ? refusal : "fine"))
    expect((yield* say("banana", { credential: user("other-account") })).text).toBe("fine")
    expect(conversationIn(last())).toMatch(/apple[^]*work ran[^]*banana/)
  }),
)

it.live(
  "another runtime's rows are made valid for Anthropic's wire",
  onRuntime({}, function* ({ endpoint, last }) {
    const calling = (id, name) => ({ role: "assistant", text: "", toolCalls: [{ id, name, arguments: { n: 1 } }] })
    const result = (callId, text) => ({ role: "tool", callId, name: "x", text, isError: false })
    const rows = [
      calling("call_0|fc_x.y", "files.read"),
      result("call_0|fc_x.y", "first"),
      calling("same", "work"),
      result("same", "second"),
      calling("same", "work"),
      result("same", "third"),
      { role: "user", text: " " },
      result("gone", "orphan"),
      calling("open", "work"),
    ]
    const group = rows.map((row, key) => ({ key: String(key), row }))
    yield* (yield* Transcript).append(yield* conversationOf("c"), group)
    yield* say("next", { endpoint: endpoint({ api: "anthropic-messages" }) })

    const { messages } = last().body
    const blocks = (type) => messages.flatMap(({ content }) => content).filter((block) => block.type === type)
    const ids = blocks("tool_use").map(({ id }) => id)
    expect(messages[0].role).toBe("user")
    expect(new Set(ids).size).toBe(4)
    expect([...ids, ...blocks("tool_use").map(({ name }) => name)].join("")).toMatch(/^[\w-]+$/)
    expect(blocks("tool_result").map((block) => block.tool_use_id)).toEqual(ids)
    expect(conversationIn(last())).toMatch(/first[^]*second[^]*third[^]*orphan[^]*next/)
  }),
)

describe("images", () => {
  const camera = { ...plainTool("work"), run: () => Effect.succeed({ text: "shot", images: [png(1)] }) }

  it.live(
    "are notes for a model without vision, and images again for one with it",
    onRuntime({ script: [call("work"), "ok"] }, function* ({ endpoint, last }) {
      const on = (model, vision) => ({ model, endpoint: endpoint({ vision }), tools: [camera] })
      const notes = () => conversationIn(last()).match(/cannot see images/g)?.length ?? 0
      yield* say("look", { ...on("blind", false), images: [png(2), png(3)] })
      expect([imagesIn(last()), notes()]).toEqual([[], 3])
      yield* say("again", on("sighted", true))
      expect([imagesIn(last()), notes()]).toEqual([[2, 1], 0])
      yield* say("and again", on("blind", false))
      expect([imagesIn(last()), notes()]).toEqual([[], 3])
    }),
  )

  it.live(
    "of one long turn make way for its newest, but the user's stays",
    onRuntime({}, function* ({ model, last }) {
      let shots = 0
      const run = () => Effect.sync(() => ({ text: "shot", images: [png(++shots)] }))
      model.play(({ body }) => (JSON.stringify(body).includes(png(shots).data) && shots < 54 ? call("work") : "done"))
      const { leftOut } = yield* say("look", { images: [png(0)], tools: [{ ...camera, run }] })
      const has = (shade) => JSON.stringify(last().body).includes(png(shade).data)
      expect([shots, ...[0, 1, 54].map(has)]).toEqual([54, true, false, true])
      expect(leftOut.images).toBe(55 - imagesIn(last()).length)
    }),
  )

  it.live("go only to the model that has had them, if the endpoint does not say that it sees them", () =>
    Effect.gen(function* () {
      const { app, endpoint } = yield* makeWorld()
      yield* app(say("look", { endpoint: endpoint(), images: [png()] }))
      expect((yield* app(say("again", { endpoint: endpoint() }))).leftOut).toBeUndefined()
      const other = { endpoint: endpoint(), model: "other" }
      expect((yield* app(say("and you?", other))).leftOut).toEqual({ messages: 0, images: 1 })
    }),
  )

  it.live("that no model can read are not sent by a rebuilt session either", () =>
    Effect.gen(function* () {
      const { app, model, last } = yield* makeWorld()
      const images = [{ mimeType: "image/png", data: Buffer.from("not an image").toString("base64") }]
      yield* app(Effect.all([say("look", { images }), stop(model), say("again")]))
      expect(model.requests.flatMap(imagesIn)).toEqual([])
      yield* app(say("after a restart"))
      expect([imagesIn(last()), last().messages[0].text]).toEqual([[], expect.stringContaining("not a PNG")])
    }),
  )

  it.live(
    "that no longer fit go oldest first, never the turn's own, and everyone is told",
    onRuntime({}, function* ({ last, log }) {
      const many = (count) => Array.from({ length: count }, (_, shade) => png(shade))
      for (const count of [20, 15]) expect((yield* say("look", { images: many(count) })).leftOut).toBeUndefined()
      expect((yield* say("more", { images: many(20) })).leftOut).toEqual({ messages: 0, images: 20 })
      expect(imagesIn(last())).toEqual([15, 20])
      expect(last().messages[0].text.match(/An image is left out/g)).toHaveLength(20)
      expect(log).toContainEqual(expect.stringContaining("20 images"))

      // The runtime sends no more than 50, whoever they belong to.
      expect((yield* say("too many", { images: many(53) })).leftOut).toEqual({ messages: 0, images: 55 + 3 })
    }),
  )
})

it.live("a runtime that does not take the events is told the history as quoted text", () =>
  Effect.gen(function* () {
    const { app, model, last, log } = yield* makeWorld()
    const garbled = (spec) => ({ ...spec, history: spec.history.map((event) => ({ ...event, data: {} })) })
    const otherFormat = Layer.effect(
      CopilotSdk,
      Effect.map(CopilotSdk, (sdk) => ({
        start: (spec) => Effect.map(sdk.start(spec), (real) => ({ ...real, create: (it) => real.create(garbled(it)) })),
      })),
    ).pipe(Layer.provide(realSdk))
    yield* app(Effect.all([say("apple"), stop(model), say("banana")])).pipe(Effect.provide(otherFormat))
    expect(last().messages).toHaveLength(1)
    expect(last().last).toMatch(/<quoted_history>[^]*apple[^]*Half[^]*banana/)
    expect(log).toContainEqual(expect.stringContaining("the history is quoted"))
    expect(yield* app(rowsOf("c"))).toContain("user: banana")
  }),
)

it.live(
  "the log has a line for each rebuild, retry and failure, and no chat text",
  onOwnRuntime({}, function* ({ model, log, signalRuntimes }) {
    yield* say("SECRET")
    model.play([{ error: { status: 400, message: "Cannot read SECRET" } }])
    yield* Effect.flip(say("SECRET"))
    model.play(() => (model.play(["ok"]), signalRuntimes("SIGKILL"), { ending: "hang" }))
    yield* say("SECRET")
    yield* say("SECRET", { model: "scripted-reasoning" })
    expect(log).toEqual([
      "The turn failed: the model call failed (rejected, HTTP 400).",
      expect.stringMatching(/^Rebuilding the session, because its last turn was stopped, failed/),
      "Trying the turn again: the Copilot runtime was lost.",
      expect.stringMatching(/^Rebuilding/),
      "Rebuilding the session, because the model, the account or the endpoint changed.",
    ])
  }),
)
