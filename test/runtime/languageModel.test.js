import { describe, expect, it } from "@effect/vitest"
import * as AiError from "effect/ai/AiError"
import * as Chat from "effect/ai/Chat"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Prompt from "effect/ai/Prompt"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionPlan from "effect/ExecutionPlan"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import {
  answer,
  attempt,
  AuthIncomplete,
  LayerClosed,
  ModelCallFailed,
  resume,
  RuntimeLost,
  stream,
  WaitRefused,
} from "../../src/index.ts"
import { CopilotLanguageModel, fromToolkit } from "../../src/library/ai.ts"
import { toAiError } from "../../src/library/ai/errors.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { onBoth } from "../support/both.js"
import { plainTool } from "../support/core.js"
import { png } from "../support/images.js"
import { call, toolResultsIn } from "../support/script.js"
import { onOwnRuntime } from "./world.js"

const models = [
  { id: "gpt-5.4", wire: "responses" },
  { id: "formless", structuredOutputs: false },
]
const weather = Tool.make("weather", {
  parameters: Schema.Struct({ city: Schema.String }),
  success: Schema.Struct({ rain: Schema.Boolean }),
})
const toolkit = Toolkit.make(weather, Tool.make("time", { success: Schema.String }))
const handlers = toolkit.toLayer({ weather: () => Effect.succeed({ rain: true }), time: () => Effect.succeed("noon") })
const Advice = Schema.Struct({ pack: Schema.Array(Schema.String) })

const summaryOf = ({ text, finishReason, usage, toolCalls, toolResults }) => ({
  text,
  finishReason,
  usage: [usage.inputTokens.total, usage.outputTokens.total, usage.inputTokens.uncached, usage.inputTokens.cacheRead],
  calls: toolCalls.map(({ id, name, params }) => ({ id, name, params })),
  results: toolResults.map(({ result }) => result),
})

/** Nothing in it knows which provider it has. */
const program = Effect.gen(function* () {
  const chat = yield* Chat.fromPrompt([{ role: "system", content: "Be brief." }])
  const streamed = (prompt) =>
    Effect.map(Stream.runCollect(chat.streamText({ prompt, toolkit })), (parts) => ({
      ...summaryOf(new LanguageModel.GenerateTextResponse(parts)),
      deltas: parts.flatMap(({ type, delta }) => (type === "text-delta" ? delta : [])),
    }))
  const picture = { type: "file", mediaType: "image/png", data: Buffer.from(png().data, "base64") }
  return [
    summaryOf(yield* chat.generateText({ prompt: "Rain in Oslo?", toolkit })),
    summaryOf(yield* chat.generateText({ prompt: [], toolkit })),
    yield* streamed("And the time?"),
    yield* streamed([]),
    summaryOf(
      yield* chat.generateText({ prompt: [{ role: "user", content: [{ type: "text", text: "This?" }, picture] }] }),
    ),
    (yield* chat.generateObject({ prompt: "What to pack?", schema: Advice })).value,
  ]
}).pipe(Effect.provide(handlers))

const script = [
  {
    toolCalls: [{ id: "one", name: "weather", arguments: { city: "Oslo" } }],
    usage: { input: 30, output: 4, cached: 8 },
  },
  "It rains.",
  { toolCalls: [{ id: "two", name: "time" }] },
  { text: ["It is ", "noon."] },
  "A square.",
  '{"pack":["boots"]}',
]

const said = (role, text, more) => ({ role, text, images: 0, toolCalls: [], ...more })
const history = [
  said("user", "Rain in Oslo?"),
  said("assistant", "", { toolCalls: ["weather"] }),
  said("tool", '{"rain":true}'),
  said("assistant", "It rains."),
  said("user", "And the time?"),
  said("assistant", "", { toolCalls: ["time"] }),
  said("tool", '"noon"'),
  said("assistant", "It is noon."),
  said("user", "This?", { images: 1 }),
  said("assistant", "A square."),
  said("user", "What to pack?"),
]
const reply = (more) => ({ text: "", finishReason: "stop", usage: [10, 5, 10, 0], calls: [], results: [], ...more })
const called = (id, name, params, result) => ({
  finishReason: "tool-calls",
  calls: [{ id, name, params }],
  results: [result],
})

/** Recorded from `@effect/ai-openai` 0.41.0, with this program and this script. It has no release for Effect 4.2 to run here. */
const onOpenAi = {
  results: [
    reply({ ...called("one", "weather", { city: "Oslo" }, { rain: true }), usage: [30, 4, 22, 8] }),
    reply({ text: "It rains." }),
    reply({ ...called("two", "time", {}, "noon"), deltas: [] }),
    reply({ deltas: ["It is ", "noon."] }),
    reply({ text: "A square." }),
    { pack: ["boots"] },
  ],
  sent: [1, 3, 5, 7, 9, 11].map((count) => [
    "Be brief.",
    count < 9 ? ["weather", "time"] : [],
    history.slice(0, count),
  ]),
  format: {
    type: "object",
    required: ["pack"],
    properties: { pack: { type: "array", items: { type: "string" } } },
    additionalProperties: false,
  },
}

it.live(
  "a Chat sends the same messages and gets the same results as with @effect/ai-openai",
  onOwnRuntime({ models, script }, function* ({ model, last }) {
    const results = yield* Effect.provide(program, CopilotLanguageModel.model("gpt-5.4"))
    // The runtime adds a line of its own to a prompt with an image.
    const plain = ({ text, ...message }) => ({ ...message, text: message.images ? text.slice(0, 5) : text })
    expect({
      results,
      sent: model.requests.map(({ messages, tools, system }) => [system.split("\n")[0], tools, messages.map(plain)]),
      format: last().body.text.format.schema,
    }).toEqual(onOpenAi)
  }),
)

const Booking = Schema.Struct({
  nights: Schema.Number.annotate({ description: "How long." }).check(Schema.isBetween({ minimum: 1, maximum: 30 })),
  price: Schema.optional(Schema.Number),
  from: Schema.Date,
})
const raw = { type: "object", properties: { query: { type: "string", minLength: 2 } }, required: ["query"] }

it.live(
  "a Toolkit's tools and an object are offered with their descriptions and bounds, and a raw JSON Schema as it is",
  onOwnRuntime({ script: ['{"nights":2,"from":"2026-01-02T00:00:00.000Z"}'] }, function* ({ last }) {
    const kit = Toolkit.make(
      Tool.make("book", { parameters: Booking }),
      Tool.dynamic("find", { parameters: raw }),
      Tool.make("time"),
    )
    const ignore = () => Effect.void
    const provided = Effect.provide([
      CopilotLanguageModel.model("scripted"),
      kit.toLayer({ book: ignore, find: ignore, time: ignore }),
    ])
    const booking = {
      type: "object",
      properties: {
        nights: { type: "number", description: "How long.", minimum: 1, maximum: 30 },
        price: { type: "number" },
        from: expect.objectContaining({ type: "string" }),
      },
      required: ["nights", "from"],
      additionalProperties: false,
    }
    const offered = [booking, raw, { type: "object", properties: {}, additionalProperties: false }]

    yield* provided(LanguageModel.generateText({ prompt: "hi", toolkit: kit }))
    // The runtime writes a tool's bounds into its descriptions.
    expect(last().body.tools.map((tool) => tool.function.parameters)).toEqual([
      {
        ...booking,
        properties: {
          ...booking.properties,
          nights: { type: "number", description: "How long.\n\n{minimum: 1, maximum: 30}" },
        },
      },
      { ...raw, properties: { query: { type: "string", description: "{minLength: 2}" } } },
      offered[2],
    ])
    expect((yield* provided(fromToolkit(kit))).map(({ parameters }) => parameters)).toEqual(offered)
    const { value } = yield* provided(LanguageModel.generateObject({ prompt: "hi", schema: Booking }))
    expect(last().body.response_format.json_schema.schema).toEqual(booking)
    expect(value).toEqual({ nights: 2, from: new Date("2026-01-02") })
  }),
)

const failed = (reason, more) => new ModelCallFailed({ reason, detail: "No", replaySafe: true, ...more })

it.each([
  ["RateLimitError", true, failed("rate-limit")],
  ["InternalProviderError", true, failed("transient", { status: 503 })],
  ["InternalProviderError", true, failed("stalled")],
  ["InternalProviderError", true, new RuntimeLost({ replaySafe: true })],
  ["InternalProviderError", true, new WaitRefused({ reason: "runtimes-busy", message: "Busy." })],
  ["QuotaExhaustedError", false, failed("quota", { status: 429 })],
  ["AuthenticationError", false, failed("auth", { status: 401 })],
  ["AuthenticationError", false, new AuthIncomplete({ reason: "signed-out", message: "Sign in." })],
  ["InvalidRequestError", false, failed("context-overflow", { status: 400 })],
  ["UnknownError", false, new WaitRefused({ reason: "circular", message: "Neither could end." })],
  ["UnknownError", false, new LayerClosed({})],
])("an AiError's reason is %s, and isRetryable %s, for %s", (_tag, isRetryable, error) => {
  const given = toAiError("generateText", error)
  expect([given.reason._tag, given.isRetryable]).toEqual([_tag, isRetryable])
  expect(given.reason.cause).toBe(error)
  expect(Schema.encodeSync(Schema.toCodecJson(AiError.AiError))(given).reason._tag).toBe(_tag)
})

it.live(
  "a rate limit reaches a program's retry rule with the server's wait, from a call and from a stream",
  onOwnRuntime({ settings: { rateLimitWaitSeconds: 1 } }, function* ({ model, endpoint }) {
    model.play([{ error: { status: 429, message: "Slow down", retryAfterSeconds: 120 } }])
    const calls = [
      LanguageModel.generateText({ prompt: "hi" }),
      Stream.runDrain(LanguageModel.streamText({ prompt: "hi" })),
    ]
    for (const calling of calls) {
      const error = yield* Effect.flip(
        Effect.provide(calling, CopilotLanguageModel.model("m", { endpoint: endpoint() })),
      )
      expect([error.isRetryable, error.retryAfter]).toEqual([true, Duration.minutes(2)])
      expect(error.reason.cause).toBeInstanceOf(ModelCallFailed)
    }
  }),
)

const withProductionModels = (suite) => onBoth(suite, { shared: false })

withProductionModels((test) => {
  const generate = (options, name = "gpt-5") =>
    LanguageModel.generateText(options).pipe(Effect.provide([CopilotLanguageModel.layer({ model: name }), handlers]))

  test("an ExecutionPlan moves on from a failed model, whose error has the HTTP status", [], function* ({ model }) {
    model.play(({ model: id }) => (id === "gpt-5" ? { error: { status: 400, message: "No" } } : `From ${id}`))
    expect(yield* Effect.flip(generate({ prompt: "hi" }))).toMatchObject({
      reason: { _tag: "InvalidRequestError", http: { response: { status: 400 } } },
    })
    expect(yield* Effect.flip(generate({ prompt: "hi" }, "absent"))).toMatchObject({
      reason: { cause: { reason: "model-unavailable" } },
    })
    const plan = ExecutionPlan.make(
      ...["gpt-5", "claude-sonnet-4.6"].map((id) => ({ provide: CopilotLanguageModel.model(id) })),
    )
    expect((yield* Effect.withExecutionPlan(LanguageModel.generateText({ prompt: "hi" }), plan)).text).toBe(
      "From claude-sonnet-4.6",
    )
  })

  test(
    "a LanguageModel honours toolChoice, tells a cut reply, finds an object among words and refuses a PDF",
    ["ok"],
    function* ({ model, last }) {
      for (const [toolChoice, tools] of [
        ["none", []],
        [{ tool: "time" }, ["time"]],
        [{ oneOf: ["weather"] }, ["weather"]],
      ]) {
        yield* generate({ prompt: "hi", toolkit, toolChoice })
        expect([last().tools, last().system.includes("Reply with a call")]).toEqual([tools, Boolean(toolChoice.tool)])
      }
      model.play([{ text: "So", ending: "length" }])
      expect((yield* generate({ prompt: "hi" })).finishReason).toBe("length")
      model.play(['Here: {"pack":[]}'])
      const object = LanguageModel.generateObject({ prompt: "hi", schema: Advice })
      expect((yield* Effect.provide(object, CopilotLanguageModel.model("gpt-5"))).value).toEqual({ pack: [] })
      const pdf = { type: "file", mediaType: "application/pdf", data: new Uint8Array(1) }
      expect(yield* Effect.flip(generate({ prompt: [{ role: "user", content: [pdf] }] }))).toMatchObject({
        reason: { _tag: "InvalidUserInputError" },
      })
    },
  )

  test("an object may have null for an optional field, but no text for a number", [], function* ({ model }) {
    const object = LanguageModel.generateObject({ prompt: "hi", schema: Booking }).pipe(
      Effect.provide(CopilotLanguageModel.model("gpt-5")),
    )
    model.play([null, "NaN"].map((price) => JSON.stringify({ nights: 2, from: "2026-01-02", price })))
    expect((yield* object).value).toEqual({ nights: 2, from: new Date("2026-01-02") })
    expect(yield* Effect.flip(object)).toMatchObject({
      reason: { _tag: "StructuredOutputError", description: expect.stringContaining("price") },
    })
  })

  const paying = (needsApproval) => {
    const paid = []
    const kit = Toolkit.make(
      Tool.make("pay", { parameters: Schema.Struct({ euros: Schema.Number }), success: Schema.String, needsApproval }),
    )
    const layer = kit.toLayer({ pay: ({ euros }) => Effect.sync(() => (paid.push(euros), "Paid.")) })
    return { paid, kit, provided: Effect.provide([layer, CopilotLanguageModel.model("gpt-5")]) }
  }

  test(
    "a Chat's tool that needs approval runs once it has it, and the model hears of a denial",
    [],
    function* ({ model, last }) {
      for (const approved of [true, false]) {
        const { paid, kit, provided } = paying(true)
        model.play([call("pay", { euros: 5 }), "Done."])
        const chat = yield* Chat.empty
        const { content } = yield* provided(chat.generateText({ prompt: "Pay.", toolkit: kit }))
        const { approvalId } = content.find(({ type }) => type === "tool-approval-request")
        expect(paid).toEqual([])
        const decision = Prompt.makePart("tool-approval-response", { approvalId, approved, reason: "Too dear." })
        const prompt = [{ role: "tool", content: [decision] }]
        expect((yield* provided(chat.generateText({ prompt, toolkit: kit }))).text).toBe("Done.")
        expect([paid, toolResultsIn(last())]).toEqual(
          approved ? [[5], ['"Paid."']] : [[], [expect.stringContaining("Too dear.")]],
        )
      }
    },
  )

  test(
    "in a turn, a Toolkit's tool that may need approval waits for it, unless its arguments do not fit",
    [],
    function* ({ model, last }) {
      for (const needsApproval of [true, ({ euros }) => euros > 1]) {
        const { paid, kit, provided } = paying(needsApproval)
        model.play([call("pay", { euros: "NaN" }), call("pay", { euros: 5 }), "Done."])
        const turn = { conversation: typeof needsApproval, model: "gpt-5", tools: yield* provided(fromToolkit(kit)) }
        const { pending } = yield* attempt({ ...turn, prompt: "Pay." })
        expect([paid, pending.map((waiting) => waiting.arguments)]).toEqual([[], [{ euros: 5 }]])
        yield* resume({ ...turn, decisions: [{ id: pending[0].id, approved: true }] })
        expect(toolResultsIn(last())).toEqual([expect.stringContaining("euros"), "Paid."])
      }
    },
  )

  test("in a turn, a tool that the client runs waits for its result", [call("pick"), "Done."], function* ({ last }) {
    const tools = yield* fromToolkit(Toolkit.make(Tool.make("pick", { success: Schema.String, execution: "client" })))
    const turn = { conversation: "c", model: "gpt-5", tools }
    const { pending } = yield* attempt({ ...turn, prompt: "Ask me." })
    yield* resume({ ...turn, decisions: [{ id: pending[0].id, result: "Blue." }] })
    expect(toolResultsIn(last())).toEqual(["Blue."])
  })

  test(
    "the model reads a tool's modelOutput, and a turn's listener its preliminary results",
    [],
    function* ({ model, last }) {
      const file = (mediaType) => Prompt.makePart("file", { mediaType, data: png().data })
      const toModelOutput = (text) => [Prompt.makePart("text", { text }), file("image/png"), file("application/pdf")]
      const kit = Toolkit.make(Tool.make("draw", { success: Schema.String, toModelOutput }))
      const layer = kit.toLayer({ draw: (_, { preliminary }) => Effect.as(preliminary("Half."), "Drawn.") })
      const provided = Effect.provide([layer, CopilotLanguageModel.model("gpt-5")])
      const seen = () => [toolResultsIn(last()), last().messages.reduce((sum, { images }) => sum + images, 0)]
      const shown = [[expect.stringContaining("Drawn.\n\n[application/pdf omitted]")], 1]

      model.play([call("draw"), "Done."])
      const tools = yield* provided(fromToolkit(kit))
      const events = yield* Stream.runCollect(stream({ model: "gpt-5", prompt: "Draw.", tools }))
      expect(events.filter(({ _tag }) => _tag === "ToolProgressed")).toMatchObject([{ text: "Half." }])
      expect(seen()).toEqual(shown)

      model.play([call("draw"), "Done."])
      const chat = yield* Chat.empty
      for (const prompt of ["Draw.", []]) yield* provided(chat.generateText({ prompt, toolkit: kit }))
      expect(seen()).toEqual(shown)
    },
  )

  test(
    "a tool that another provider would run is refused by its name, before any model call",
    ["ok"],
    function* ({ model }) {
      const kit = Toolkit.make(
        Tool.providerDefined({ id: "openai.search", customName: "Search", providerName: "web_search" })({}),
      )
      expect(yield* Effect.flip(generate({ prompt: "hi", toolkit: kit }))).toMatchObject({
        reason: { _tag: "ToolConfigurationError", toolName: "Search" },
      })
      expect(yield* Effect.flip(fromToolkit(kit))).toMatchObject({ _tag: "ToolSchemaInvalid", tool: "Search" })
      expect(model.requests).toEqual([])
    },
  )
})

describe("an answer's schema", () => {
  const formatIn = ({ body }) => body.response_format?.json_schema ?? body.text?.format ?? body.output_config?.format

  it.live(
    "is on the wire where the model takes one, and is dropped if the server refuses it",
    onOwnRuntime({ models, script: ['{"pack":[]}'] }, function* ({ model, endpoint, last }) {
      const sent = (more) =>
        Effect.map(answer(Advice, { prompt: "Pack.", ...more }), () => formatIn(last())?.schema.required)
      for (const api of ["openai-completions", "openai-responses", "anthropic-messages"])
        expect(yield* sent({ model: "m", endpoint: endpoint({ api }) })).toEqual(["pack"])
      expect(yield* sent({ model: "gpt-5.4", conversation: "c" })).toEqual(["pack"])
      yield* attempt({ model: "gpt-5.4", conversation: "c", prompt: "In words now." })
      expect(formatIn(last())).toBeUndefined()
      expect(yield* sent({ model: "formless" })).toBeUndefined()
      expect(yield* sent({ model: "m", endpoint: endpoint(), tools: [plainTool("work")] })).toBeUndefined()

      model.play((request) =>
        formatIn(request) ? { error: { status: 400, message: "Unknown field" } } : '{"pack":[]}',
      )
      for (const more of [{ model: "m", endpoint: endpoint() }, { model: "scripted" }])
        expect(yield* sent(more)).toBeUndefined()
    }),
  )
})

it.each([
  ["chat/completions", ({ choices }) => choices[0].message.tool_calls[0].function.name],
  ["responses", ({ output }) => output[0].name],
  ["messages", ({ content }) => content[0].name],
])("the scripted server keeps the tool calls of a reply that is not streamed, on %s", async (path, nameIn) => {
  const server = await startModelServer([{ toolCalls: [{ name: "work" }] }])
  const response = await fetch(`${server.url}/v1/${path}`, { method: "POST", body: '{"model":"m","messages":[]}' })
  expect(nameIn(await response.json().finally(server.close))).toBe("work")
})
