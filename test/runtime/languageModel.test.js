import * as OpenAiClient from "@effect/ai-openai/OpenAiClient"
import * as OpenAiLanguageModel from "@effect/ai-openai/OpenAiLanguageModel"
import * as Chat from "@effect/ai/Chat"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as ExecutionPlan from "effect/ExecutionPlan"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { answer, attempt } from "../../src/index.ts"
import { CopilotLanguageModel } from "../../src/library/ai.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { onBoth } from "../support/both.js"
import { plainTool } from "../support/core.js"
import { png } from "../support/images.js"
import { onOwnRuntime } from "./world.js"

const models = [
  { id: "gpt-5.4", wire: "responses" },
  { id: "formless", structuredOutputs: false },
]
const weather = Tool.make("weather", {
  parameters: { city: Schema.String },
  success: Schema.Struct({ rain: Schema.Boolean }),
})
const toolkit = Toolkit.make(weather, Tool.make("time", { success: Schema.String }))
const handlers = toolkit.toLayer({ weather: () => Effect.succeed({ rain: true }), time: () => Effect.succeed("noon") })
const Advice = Schema.Struct({ pack: Schema.Array(Schema.String) })

const summaryOf = ({ text, finishReason, usage, toolCalls, toolResults }) => ({
  text,
  finishReason,
  usage: [usage.inputTokens, usage.outputTokens, usage.totalTokens, usage.cachedInputTokens],
  calls: toolCalls.map(({ id, name, params }) => ({ id, name, params })),
  results: toolResults.map(({ result }) => result),
})

/** Nothing in it knows which provider it has. */
const program = Effect.gen(function* () {
  const chat = yield* Chat.fromPrompt([{ role: "system", content: "Be brief." }])
  const streamed = (prompt) =>
    Effect.map(Stream.runCollect(chat.streamText({ prompt, toolkit })), (parts) => ({
      ...summaryOf(new LanguageModel.GenerateTextResponse([...parts])),
      deltas: [...parts].flatMap(({ type, delta }) => (type === "text-delta" ? delta : [])),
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

it.live(
  "a Chat sends the same messages and gets the same results as with @effect/ai-openai",
  onOwnRuntime({ models }, function* ({ model }) {
    const client = Layer.provide(OpenAiClient.layer({ apiUrl: `${model.url}/v1` }), FetchHttpClient.layer)
    const through = Effect.fnUntraced(function* (layer) {
      model.play(script)
      const results = yield* Effect.provide(program, layer)
      const requests = model.requests.splice(0)
      // The runtime adds a line of its own to a prompt with an image.
      const plain = ({ text, ...message }) => ({ ...message, text: message.images ? text.slice(0, 5) : text })
      return {
        results,
        sent: requests.map(({ messages, tools, system }) => [system.split("\n")[0], tools, messages.map(plain)]),
        format: requests.at(-1).body.text.format.schema,
      }
    })
    const theirs = yield* through(Layer.provide(OpenAiLanguageModel.model("gpt-5.4"), client))
    expect(theirs.results.map(({ finishReason }) => finishReason).slice(0, 3)).toEqual([
      "tool-calls",
      "stop",
      "tool-calls",
    ])
    expect(yield* through(CopilotLanguageModel.model("gpt-5.4"))).toEqual(theirs)
  }),
)

const withProductionModels = (suite) => onBoth(suite, { shared: false })

withProductionModels((test) => {
  const generate = (options, name = "gpt-5") =>
    LanguageModel.generateText(options).pipe(Effect.provide([CopilotLanguageModel.layer({ model: name }), handlers]))

  test("an ExecutionPlan moves on from a failed model, whose error has the HTTP status", [], function* ({ model }) {
    model.play(({ model: id }) => (id === "gpt-5" ? { error: { status: 400, message: "No" } } : `From ${id}`))
    expect(yield* Effect.flip(generate({ prompt: "hi" }))).toMatchObject({
      _tag: "HttpResponseError",
      response: { status: 400 },
    })
    expect(yield* Effect.flip(generate({ prompt: "hi" }, "absent"))).toMatchObject({
      cause: { reason: "model-unavailable" },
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
        _tag: "MalformedInput",
      })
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
