import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { conversationIn, hiddenCall, isSummaryRequest, occurrences } from "../support/script.js"
import { runtimesUnder, until } from "../support/system.js"
import { ours, useLab } from "./lab.js"

const lab = useLab()
const killRuntimes = () => {
  for (const { pid } of runtimesUnder(join(lab.openclaw.state, "agents/main"))) process.kill(pid, "SIGKILL")
}

describe("when the runtime dies mid-turn", () => {
  it("the turn is tried again if nothing has happened yet, with no row stored twice", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play([{ ending: "hang" }, "recovered"])
    const run = chat.start("apple")
    await until(() => lab.last())
    killRuntimes()
    expect((await run.done).text).toBe("recovered")
    expect(occurrences(conversationIn(lab.last()), "apple")).toBe(1)
    expect(await chat.rows()).toEqual(["user: apple", "assistant: recovered"])
  })

  it("a tool that has run is not run again, and the next turn knows of it", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play([hiddenCall("lab_echo", { text: "once" }), { ending: "hang" }, "later"])
    const run = chat.start("apple")
    await until(() => lab.model.requests.length === 2)
    killRuntimes()
    await run.done
    expect((await chat.send("banana")).text).toBe("later")
    expect(conversationIn(lab.last())).toContain("echo: once")
    expect((await lab.notes(chat.key)).filter(({ kind }) => kind === "echo")).toHaveLength(1)
  })
})

describe("a failed model call reaches the host's fallback", () => {
  it.each([
    ["auth", { error: { status: 401 } }],
    ["billing", { error: { status: 402, code: "quota_exceeded" } }],
    ["rate_limit", { error: { status: 429, retryAfterSeconds: 60 } }],
    ["model_not_found", { error: { status: 404, message: "The model does not exist" } }],
    ["server_error", { error: { status: 500, retryAfterSeconds: 1 } }],
    ["timeout", { ending: "hang" }],
  ])("as %s", async (reason, failure) => {
    const chat = await lab.chat({ agent: "second" })
    const logged = lab.openclaw.log().length
    lab.play(({ model }) => (model === "m" ? failure : "from the fallback"))
    expect((await chat.send("apple")).text).toContain("from the fallback")
    expect(lab.openclaw.log().slice(logged)).toContain(`candidate=ours-completions/m reason=${reason} `)
    expect(occurrences(conversationIn(lab.last()), "apple")).toBe(1)
    expect(await chat.rows()).toEqual(["user: apple", "assistant: from the fallback"])
  })
})

describe("other failures", () => {
  it("a context overflow is tried again on a summary, which the host leaves to a harness", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play(["long ".repeat(12_000)])
    for (const word of ["apple", "banana", "cherry"]) await chat.send(word)
    const overflow = {
      error: {
        status: 400,
        code: "context_length_exceeded",
        message: "This model's maximum context length is exceeded",
      },
    }
    lab.play((request) =>
      conversationIn(request).length > 100_000 ? overflow : isSummaryRequest(request) ? "THE-SUMMARY" : "fits now",
    )
    expect((await chat.send("damson")).text).toBe("fits now")
    expect(conversationIn(lab.last())).toMatch(/THE-SUMMARY[^]*damson/)
    expect((await chat.rows()).filter((row) => row.includes("damson"))).toHaveLength(1)
  })

  it("a model that the account lacks is an error, and does not cool the account down", async () => {
    const chat = await lab.chat({ agent: "second", model: "github-copilot/absent" })
    expect((await chat.send("hello")).error).toMatch(/model/i)
    expect(lab.model.requests).toEqual([])
    await chat.use("github-copilot/scripted")
    expect((await chat.send("hello")).text).toBe("ok")
  })

  it("a stream that is cut shows and stores its text once", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play([{ text: "One, ", ending: "cut" }, { text: ["One, ", "two."] }])
    expect((await chat.send("count")).text).toBe("One, two.")
    expect(await chat.rows()).toEqual(["user: count", "assistant: One, two."])
  })
})
