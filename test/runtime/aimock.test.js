// The library against a server that someone else wrote.
import { LLMock } from "@copilotkit/aimock"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { answer, attempt, compact, stream, tool } from "../../src/index.ts"
import { rowsOf } from "../support/core.js"
import { onRuntime } from "./world.js"

const startMock = Effect.acquireRelease(
  Effect.promise(() => LLMock.create({ host: "127.0.0.1", port: 0, chunkSize: 3 })),
  (mock) => Effect.promise(() => mock.stop()),
)

const weather = tool({
  name: "weather",
  description: "The weather in a city.",
  parameters: Schema.Struct({ city: Schema.String }),
  handler: ({ city }) => Effect.succeed(`Rain in ${city}`),
})
const callFor = (city) => ({ name: "weather", arguments: JSON.stringify({ city }) })

describe.each(["openai-completions", "openai-responses", "anthropic-messages"])("aimock, over %s,", (api) => {
  it.live(
    "has a whole conversation, and its failures are told apart",
    onRuntime({}, function* ({ endpoint }) {
      const mock = yield* startMock
      const input = { conversation: "c", model: "m", endpoint: endpoint({ api, baseUrl: `${mock.url}/v1` }) }
      const say = (prompt) => attempt({ ...input, prompt, tools: [weather] })
      mock.onMessage("detailed summary", { content: "They spoke of rain." })
      mock.onMessage("Greet", { content: "Hi 👩‍👩‍👧 there", reasoning: "Be kind." })
      mock.on({ userMessage: "Weather", hasToolResult: true }, { content: "Rain in both." })
      mock.onMessage("Weather", { toolCalls: [callFor("Oslo"), callFor("Lima")] })
      mock.onMessage("Add", { content: '<think>two and two</think>{"n":4}' })

      const events = Array.from(yield* Stream.runCollect(stream({ ...input, prompt: "Greet" })))
      const deltas = (tag) => events.flatMap(({ _tag, delta }) => (_tag === tag ? delta : [])).join("")
      expect([deltas("TextDelta"), deltas("ReasoningDelta")]).toEqual(["Hi 👩‍👩‍👧 there", "Be kind."])
      yield* say("Weather")
      expect((yield* rowsOf("c")).slice(2)).toEqual([
        "user: Weather",
        "assistant:",
        "tool: Rain in Oslo",
        "tool: Rain in Lima",
        "assistant: Rain in both.",
      ])
      expect(yield* answer(Schema.Struct({ n: Schema.Number }), { ...input, prompt: "Add" })).toEqual({ n: 4 })
      expect((yield* compact(input)).summary).toBe("They spoke of rain.")

      for (const [status, error, reason] of [
        [401, { message: "Wrong key." }, "auth"],
        [429, { message: "Nothing left.", type: "insufficient_quota" }, "quota"],
        [404, { message: "Never heard of it." }, "model-unavailable"],
      ]) {
        mock.nextRequestError(status, error)
        const failure = yield* Effect.flip(say("Greet"))
        expect([failure.reason, failure.message]).toEqual([reason, expect.stringContaining(error.message)])
      }
      expect((yield* say("Greet")).text).toBe("Hi 👩‍👩‍👧 there")
    }),
  )
})
