import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { describe, expect } from "vitest"
import { compact } from "../../src/index.ts"
import { AccountModels } from "../../src/openclaw/models/AccountModels.ts"
import { plainTool, user } from "../support/core.js"
import { conversationIn } from "../support/script.js"
import { byok, catalogEntry, over, reply, says, status, subscription, useRudeServer } from "./rude.js"
import { waitFor } from "./world.js"

const test = useRudeServer()

describe("a BYOK request", () => {
  const fields = {
    completions: ["messages", "model", "stream", "stream_options", "tools"],
    responses: ["input", "instructions", "model", "prompt_cache_key", "store", "stream", "tools"],
    messages: ["max_tokens", "messages", "model", "stream", "system", "tools"],
  }
  const messageFields = new Set(["role", "content", "tool_calls", "tool_call_id"])
  const work = reply([{ id: "w", name: "work", json: "{}" }])

  for (const model of ["gpt-4.1-mini", "qwen3", "o3", "claude-sonnet-4.6", "gemini-3-pro-preview"]) {
    test(`for ${model} has only what was asked for, live or rebuilt`, byok, function* (open, { wire }) {
      const chat = open(work, says("ok"), status(400, "No."), says("ok"))
      for (const prompt of ["one", "two", "three"])
        yield* Effect.ignore(chat.say(prompt, { model, tools: [plainTool("work")] }))
      expect(chat.requests.map(({ body }) => Object.keys(body).toSorted())).toEqual(Array(4).fill(fields[wire]))
      const sent = chat.requests.flatMap(({ body }) => body.messages ?? []).flatMap(Object.keys)
      expect(sent.filter((name) => !messageFields.has(name))).toEqual([])
    })
  }

  test("has the fields that the caller adds, and lacks those that it takes out", byok, function* (open) {
    const chat = open(says("ok"))
    const extraBody = { top_p: 0.5, reasoning_effort: "minimal", store: undefined, stream_options: undefined }
    yield* chat.say("go", { endpoint: { ...chat.input.endpoint, extraBody } })
    const { top_p, reasoning_effort, store, stream_options } = chat.requests[0].body
    expect({ top_p, reasoning_effort, store, stream_options }).toEqual(extraBody)
  })

  test("has no temperature while the model thinks", over("messages", byok), function* (open) {
    const chat = open(says("ok"))
    const endpoint = { ...chat.input.endpoint, extraBody: { temperature: 0.2 } }
    for (const reasoningEffort of [undefined, "high"]) yield* chat.say("go", { endpoint, reasoningEffort })
    expect(chat.requests.map(({ body }) => body.temperature)).toEqual([0.2, undefined])
  })

  test("for a summary forbids tools, unless that voids the cache", byok, function* (open, { wire }) {
    const chat = open(says("ok"))
    yield* chat.say("go", { tools: [plainTool("work")] })
    yield* compact(chat.input)
    expect(chat.requests[1].body.tool_choice).toBe(wire === "messages" ? undefined : "none")
  })

  // With `store: false`, OpenAI refuses an item that is only an id.
  test("names no reasoning that it cannot send", over("responses", byok), function* (open) {
    const thinking = reply([{ reasoning: "Hmm." }, { text: "ok" }])
    const unsealed = (response, request) => {
      const end = response.end.bind(response)
      response.end = (frames) => end(frames.replace(/,"encrypted_content":"[^"]*"/g, ""))
      thinking(response, request)
    }
    const chat = open(unsealed)
    for (const prompt of ["one", "two"]) yield* chat.say(prompt)
    expect(chat.requests[1].body.input.filter(({ type }) => type === "reasoning")).toEqual([])
  })
})

describe("an account's model", () => {
  const once = over("responses", subscription)

  test("that it has just gained is used at once, and a running turn goes on", once, function* (open, { catalog }) {
    const credential = user("made-up-gainer")
    const { promise: released, resolve: release } = Promise.withResolvers()
    const [chat, slow] = [open(says("ok")), open((...given) => released.then(() => says("late")(...given)))]
    yield* chat.say("apple", { credential })
    const running = yield* Effect.forkChild(slow.say("go", { credential }))
    yield* waitFor(() => slow.requests.length > 0)
    expect((yield* Effect.flip(chat.say("go", { credential, model: "gained" }))).message).toContain("has no model")

    catalog.push(catalogEntry("gained", ["/responses"]))
    yield* chat.say("go", { credential, model: "Gained" })
    expect(chat.requests.map(({ model }) => model)).toEqual(["responses", "gained"])
    expect(conversationIn(chat.requests[1])).toContain("apple")
    release()
    expect((yield* Fiber.join(running)).text).toBe("late")
  })

  test("that it has just gained reaches the model picker", once, function* (_, { catalog }) {
    yield* Effect.gen(function* () {
      const { of } = yield* AccountModels
      const ids = Effect.map(of({ credential: user("made-up-picker") }), (models) => models.map(({ id }) => id))
      expect(yield* ids).not.toContain("picked")
      catalog.push(catalogEntry("picked", ["/responses"]))
      const renewed = yield* Effect.repeat(Effect.delay(ids, 10), { until: (all) => all.includes("picked") })
      expect(renewed).toEqual(expect.arrayContaining(["auto", "responses"]))
    }).pipe(Effect.provide(AccountModels.layer))
  })

  test("that a policy disables is refused for that reason, until it is enabled", once, function* (open, { catalog }) {
    const policy = { state: "disabled" }
    catalog.push(catalogEntry("guarded", ["/responses"], { policy }))
    const chat = open(says("ok"))
    const say = chat.say("go", { credential: user("made-up-member"), model: "guarded" })
    const { reason, message } = yield* Effect.flip(say)
    expect([reason, message]).toEqual(["model-unavailable", expect.stringContaining("disabled by policy")])
    policy.state = "enabled"
    yield* say
    expect(chat.requests.map(({ model }) => model)).toEqual(["guarded"])
  })
})
