import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import { attempt, stream } from "../../src/index.ts"
import { plainTool } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { apiKey, onOwnRuntime, onRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", model: "m", prompt, ...more })
const image = {
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
}

describe("a BYOK turn", () => {
  it.live.each([
    ["openai-completions", { max_completion_tokens: 9000, reasoning_effort: "high" }],
    ["ollama", { max_tokens: 9000, reasoning_effort: "high" }],
    ["openai-responses", { max_output_tokens: 9000, reasoning: { effort: "high" } }],
    ["azure-openai-responses", { max_output_tokens: 9000, reasoning: { effort: "high" } }],
    ["anthropic-messages", { max_tokens: 9000, thinking: { type: "enabled" } }],
  ])("on %s sends the output limit, the effort and the images, and nothing to GitHub", ([api, fields]) =>
    onOwnRuntime({ script: [call("look"), "ok"] }, function* ({ endpoint, last, model, home }) {
      const tools = [{ ...plainTool("look"), run: () => Effect.succeed({ text: "seen", images: [image] }) }]
      yield* say("go", {
        endpoint: endpoint({ api, maxOutputTokens: 9000, vision: true }),
        reasoningEffort: "high",
        images: [image],
        tools,
      })
      expect(model.requests[0].body).toMatchObject(fields)
      expect(toolResultsIn(last())).toEqual([expect.stringContaining("seen")])
      expect(last().messages.reduce((sum, { images }) => sum + images, 0)).toBe(2)
      expect(model.log).toHaveLength(2)
      expect(JSON.stringify(runtimesUnder(home))).not.toMatch(/made-up/)
      expect(filesHolding(home, apiKey)).toEqual([])
    })(),
  )

  it.live(
    "keeps its session until the key, a header, the model or the endpoint changes",
    onRuntime({}, function* ({ endpoint, last, model, rebuilds }) {
      let input = { endpoint: endpoint() }
      yield* say("apple", input)
      const changes = [
        { apiKey: Redacted.make("another") },
        { headers: { "x-team": "7" } },
        { baseUrl: `${model.url}/v2` },
        undefined,
      ]
      for (const [before, change] of changes.entries()) {
        yield* say("same", { ...input, endpoint: { ...input.endpoint, baseUrl: ` ${input.endpoint.baseUrl}/` } })
        expect(rebuilds()).toHaveLength(before)
        input = change ? { endpoint: { ...input.endpoint, ...change } } : { ...input, model: "other" }
        yield* say("changed", input)
        expect(rebuilds()).toHaveLength(before + 1)
        expect(conversationIn(last())).toContain("apple")
      }
      expect(last()).toMatchObject({
        model: "other",
        url: "/v2/chat/completions",
        headers: { authorization: "Bearer another", "x-team": "7" },
      })
    }),
  )

  it.live(
    "that is aborted ends the request to a silent endpoint",
    onRuntime({ script: [{ text: "Half", ending: "hang" }] }, function* ({ endpoint, last }) {
      yield* Stream.runHead(stream({ prompt: "go", model: "m", endpoint: endpoint() }))
      yield* waitFor(() => last().signal.aborted)
    }),
  )

  it.live(
    "does not sit out a long rate limit, and reports the wait",
    onRuntime({ script: [{ error: { status: 429, retryAfterSeconds: 60 } }] }, function* ({ endpoint, model }) {
      expect(yield* Effect.flip(say("go", { endpoint: endpoint() }))).toMatchObject({
        reason: "rate-limit",
        retryAfterSeconds: 60,
      })
      expect(model.requests).toHaveLength(1)
    }),
  )

  it.live(
    "that is refused names the endpoint and gives its words, without the key",
    onRuntime(
      { script: [{ error: { status: 401, message: `${apiKey} has expired` } }] },
      function* ({ endpoint, model }) {
        const { reason, detail } = yield* Effect.flip(say("go", { endpoint: endpoint() }))
        expect([reason, detail]).toEqual(["auth", `${model.url} answered 401: <redacted> has expired`])
      },
    ),
  )

  it.live.each([
    [{ allowPrivateNetwork: false }, "allowPrivateNetwork: true"],
    [{ headers: { "x-team": "a\r\nx-admin: yes" } }, '"x-team" holds a character'],
    [{ baseUrl: "models.example" }, "not a URL"],
  ])("is refused, with no request, for %j", ([more, message]) =>
    onRuntime({}, function* ({ endpoint, model }) {
      expect(yield* Effect.flip(say("go", { endpoint: endpoint(more) }))).toMatchObject({
        _tag: "EndpointRefused",
        message: expect.stringContaining(message),
      })
      expect(model.log).toEqual([])
    })(),
  )
})
