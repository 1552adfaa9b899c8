import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { attempt } from "../../src/index.ts"
import { onBoth } from "../support/both.js"
import { plainTool, rowsOf } from "../support/core.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })
const megabytes = (count) => "x".repeat(count * 1e6)
const hugeImage = () => ({ mimeType: "image/png", data: megabytes(40) })

onBoth((test) => {
  test(
    "a looping model is stopped after maxSteps calls, and the conversation goes on",
    [call("work")],
    function* ({ model, last }) {
      const error = yield* Effect.flip(say("go"))
      expect(error).toMatchObject({ _tag: "LimitReached", limit: "maxSteps", replaySafe: false })
      expect(error.message).toMatch(/after 3 calls.*raise maxSteps/)
      expect(model.requests).toHaveLength(3)

      model.play([call("work"), "ok"])
      expect((yield* say("on", { maxSteps: 2 })).text).toBe("ok")
      expect(toolResultsIn(last())).toEqual(Array(4).fill("work ran"))
    },
    { maxSteps: 3 },
  )

  test("so is one that keeps calling a tool that does not exist", [call("nowhere")], function* () {
    expect((yield* Effect.flip(say("go", { maxSteps: 3 }))).message).toContain("raise maxSteps")
  })

  test("a tool may end the turn in its last step", [call("stop")], function* () {
    const tools = [{ ...plainTool("stop"), run: () => Effect.succeed({ text: "stopping", endsTurn: true }) }]
    yield* say("go", { tools, maxSteps: 1 })
    expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: stopping"])
  })

  test("a prompt past a limit is refused, and is neither sent nor stored", ["ok"], function* ({ model }) {
    for (const [input, reason, words] of [
      [{ prompt: megabytes(10) }, "too-large", "9.6 MiB of text, and the limit is 4 MiB"],
      [{ prompt: "漢".repeat(2e6) }, "too-large", "5.8 MiB of text"],
      [{ context: megabytes(3), instructions: megabytes(3) }, "too-large", "5.8 MiB of text"],
      [{ images: [hugeImage()] }, "too-large", "38.2 MiB of images in base64, and the limit is 32 MiB"],
      [{ maxSteps: 0 }, "malformed", "maxSteps is 0. Give a whole number"],
      [{ attachments: ["no-such-file.txt"] }, "malformed", '"no-such-file.txt" cannot be sent'],
      [{ builtinTools: ["veiw"] }, "malformed", 'Copilot has no tool "veiw"'],
    ]) {
      const error = yield* Effect.flip(say("go", input))
      expect(error).toMatchObject({ _tag: "InputInvalid", reason, message: expect.stringContaining(words) })
    }
    expect([model.requests, yield* rowsOf("c")]).toEqual([[], []])
  })

  test("an endpoint with a larger window has a higher limit", ["ok"], function* () {
    const endpoint = { api: "openai-completions", baseUrl: "http://127.0.0.1", maxPromptTokens: 1e6 }
    expect((yield* Effect.flip(say(megabytes(7), { endpoint }))).message).toContain("the limit is 5.8 MiB")
  })

  test("a tool's result past a limit becomes an error that the model reads", [], function* ({ model, last }) {
    for (const output of [{ text: `START${megabytes(50)}END` }, { text: "START END", images: [hugeImage()] }]) {
      model.play([call("work"), "ok"])
      const tools = [{ ...plainTool("work"), run: () => Effect.succeed(output) }]
      expect((yield* say("go", { tools })).text).toBe("ok")
      expect(last().last).toMatch(/^The tool ran, but its result has [\d.]+ MiB[^]*START[^]*END$/)
    }
    expect(JSON.stringify([last(), yield* rowsOf("c")]).length).toBeLessThan(20_000)
  })

  test("a steering message past the limit is handed back", [call("work"), "ok"], function* ({ last, log }) {
    let steer
    const tools = [plainTool("work", () => Effect.map(steer({ text: megabytes(10) }), String))]
    yield* say("go", { tools, onStart: (given) => Effect.sync(() => (steer = given)) })
    expect(conversationIn(last())).toMatch(/go\n+false$/)
    expect(log).toContainEqual(expect.stringContaining("the limit is 4 MiB"))
  })
})
