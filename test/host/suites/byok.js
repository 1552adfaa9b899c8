import { describe, expect, it } from "vitest"
import { runtimesUnder } from "../../support/linux.js"
import { call, toolResultsIn } from "../../support/script.js"
import { filesHolding } from "../../support/system.js"
import { secrets, shapes } from "../config.js"
import { png } from "../lab-plugin/tools.js"
import { ours, useLab } from "../lab.js"

const lab = useLab()

const credentialOf = ({ headers }) => ({
  authorization: headers.authorization,
  key: headers["x-api-key"],
  azureKey: headers["api-key"],
  custom: headers["x-lab"],
})
const limitOf = ({ body }) => body.max_completion_tokens ?? body.max_output_tokens ?? body.max_tokens

describe("each API shape", () => {
  it.each(Object.keys(shapes))(
    "%s streams a turn with a tool call, and is addressed as the built-in runtime addresses it",
    async (shape) => {
      lab.play([call("read", { path: "note.txt" }), lab.streamed("It is ", "a note.")])
      const { text, frames } = await (await lab.chat({ model: `ours-${shape}/m` })).send("read it")
      const sent = lab.last()
      expect(text).toBe("It is a note.")
      expect(frames.filter(({ payload }) => payload.stream === "assistant")).toHaveLength(2)
      expect(toolResultsIn(sent)).toEqual(["The note says COOKED-RESULT."])
      expect(limitOf(sent)).toBe(4321)

      lab.play(["ok"])
      lab.model.log.length = 0
      await (await lab.chat({ model: `builtin-${shape}/m` })).send("hello")
      const builtin = lab.model.log.findLast(({ url }) => /chat|responses|messages/.test(url))
      expect(credentialOf(sent)).toEqual(credentialOf(builtin))
      // The built-in runtime speaks Ollama's native API, which the SDK does not.
      expect(sent.url).toBe(shape === "ollama" ? "/v1/chat/completions" : builtin.url)
    },
  )
})

describe("a BYOK turn", () => {
  it("leaves the key in no process, file or log, even when the endpoint quotes it", async () => {
    const chat = await lab.chat({ model: ours })
    await chat.send("hello")
    expect(lab.last().headers.authorization).toBe(`Bearer ${secrets.apiKey}`)
    lab.play([{ error: { status: 400, message: `Bad key ${secrets.apiKey}` } }])
    expect(JSON.stringify(await chat.send("again"))).not.toContain(secrets.apiKey)

    expect(runtimesUnder(lab.home).length).toBeGreaterThan(0)
    expect(JSON.stringify(runtimesUnder(lab.home))).not.toContain(secrets.apiKey)
    // OpenClaw keeps the key in its own config and model list.
    const hostsOwn = /\/(openclaw\.json[^/]*|models\.json)$/
    expect(filesHolding(lab.home, secrets.apiKey).filter((path) => !hostsOwn.test(path))).toEqual([])
  })

  it("sends an image only to a model that can see", async () => {
    const attachments = [{ type: "image", mimeType: "image/png", fileName: "dot.png", content: png }]
    await (await lab.chat({ model: ours })).send("look", { attachments })
    expect(lab.last().messages.at(-1).images).toBe(1)
    await (await lab.chat({ model: "ours-completions/blind" })).send("look", { attachments })
    expect(lab.last().model).toBe("blind")
    expect(lab.last().messages.at(-1).images).toBe(0)
  })

  it("waits past stallTimeoutSeconds for a provider with a longer timeoutSeconds", async () => {
    lab.play([{ text: "At last.", pauseMillis: 9000 }])
    expect((await (await lab.chat({ model: "patient/m" })).send("hello")).text).toBe("At last.")
    expect(lab.model.requests).toHaveLength(1)
  })

  it("that a caller takes away from a GitHub auth profile has the endpoint's own key and headers", async () => {
    const chat = await lab.chat({ agent: "second", model: "github-copilot/direct" })
    expect((await chat.send(JSON.stringify({ model: { provider: "Ours-Completions", id: "m" } }))).text).toBe("ok")
    expect(credentialOf(lab.last())).toEqual({ authorization: `Bearer ${secrets.apiKey}`, custom: "lab-header" })
    expect(JSON.stringify(lab.last())).not.toContain(secrets.profileToken)
  })

  it.each([
    [{ model: "guarded/m" }, "request.allowPrivateNetwork"],
    [{ agent: "boxed" }, "google-generative-ai"],
  ])("on %j is refused by the name of %s, with no request sent", async (where, setting) => {
    expect((await (await lab.chat(where)).send("hello")).error).toContain(setting)
    expect(lab.model.requests).toEqual([])
  })
})
