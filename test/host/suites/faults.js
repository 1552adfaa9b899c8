import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { runtimesUnder } from "../../support/linux.js"
import {
  bytesOf,
  call,
  conversationIn,
  hiddenCall,
  isSummaryRequest,
  occurrences,
  toolResultsIn,
} from "../../support/script.js"
import { until } from "../../support/system.js"
import { ours, useLab } from "../lab.js"
import { always, finished, jobThatFails, once, startAndReachWait } from "../parity/recovery.js"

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

  it("a turn that has run a tool goes on with the same request, at no new charge, and shows its reply once", async () => {
    const chat = await lab.chat({ model: "github-copilot/scripted" })
    lab.play([hiddenCall("lab_echo", { text: "once" }), { text: "Half", ending: "hang" }, "Whole."])
    const run = chat.start("apple")
    await until(() => run.frames().some(({ payload }) => payload.data?.text === "Half"))
    killRuntimes()
    expect((await run.done).text).toBe("Whole.")
    expect(bytesOf(lab.last())).toEqual(bytesOf(lab.model.requests[1]))
    expect(lab.model.requests.map(({ headers }) => headers["x-initiator"])).toEqual(["user", "agent", "agent"])
    expect((await lab.notes(chat.key)).filter(({ kind }) => kind === "echo")).toHaveLength(1)
    expect((await chat.rows()).filter((row) => /^(user|assistant): /.test(row))).toEqual([
      "user: apple",
      "assistant: Whole.",
    ])
  })
})

describe("a job that has run a tool finishes, and runs it once", () => {
  const overflow = { error: { status: 400, code: "context_length_exceeded" } }

  it.each([
    [
      "a server error, on the fallback",
      always({ error: { status: 500, retryAfterSeconds: 0 } }),
      "ours-responses/other",
    ],
    ["a used-up quota, on the built-in runtime", always({ error: { status: 402 } }), "builtin-responses/other"],
  ])("after %s", async (_, failure, fallback) =>
    expect(await jobThatFails(lab, { model: ours, fallbacks: [fallback] }, failure)).toEqual(finished("other")),
  )

  it("after an overflow", async () =>
    expect(await jobThatFails(lab, { model: ours }, once(overflow))).toMatchObject({ outcome: "ok: Done.", runs: 1 }))

  it("after an empty reply, the host's nudge and a rate limit", async () => {
    lab.play(["", hiddenCall("lab_echo", { text: "once" }), { error: { status: 429, retryAfterSeconds: 3 } }, "Done."])
    expect((await (await lab.chat({ model: ours })).send("apple")).text).toBe("Done.")
    expect(bytesOf(lab.last())).toEqual(bytesOf(lab.model.requests[2]))
  })

  it("but not after being told to wait for two days", async () =>
    expect(
      await jobThatFails(lab, { model: ours }, always({ error: { status: 429, retryAfterSeconds: 183_600 } })),
    ).toMatchObject({ outcome: expect.stringMatching(/^error/), runs: 1 }))
})

describe("a run that is made read-only stays so, and has its prompt once", () => {
  const readOnly = ({ key }) => lab.client.request("sessions.patch", { key, permissionMode: "read-only" })
  const limited = { error: { status: 429, retryAfterSeconds: 3 } }
  const path = join(lab.openclaw.workspace, "not-to-be-written")
  const write = call("write", { path, content: "x" })
  const expectUnwritten = (prompt) => {
    expect(toolResultsIn(lab.last())).toHaveLength(1)
    expect([existsSync(path), occurrences(conversationIn(lab.last()), prompt)]).toEqual([false, 1])
  }

  it("when that happens while the host waits", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play([limited, write, "Done."])
    const { runId } = await startAndReachWait(lab, chat.key)
    await readOnly(chat)
    await lab.client.request("agent.wait", { runId, timeoutMs: 300_000 })
    expectUnwritten("\ngo")
  })

  it("when that happens during a reply, and a fallback would forget it", async () => {
    const chat = await lab.chat({ agent: "second" })
    lab.play([{ text: "Half", ending: "hang" }, limited, write, "Done."])
    const run = chat.start("apple")
    await until(() => run.frames().some(({ payload }) => payload.data?.text === "Half"))
    await readOnly(chat)
    expect((await run.done).text).toBe("Done.")
    expectUnwritten("apple")
  })
})

describe("a turn that cannot start goes to the fallback", () => {
  const answerOf = async (model, fallback, message = "hello") =>
    (await lab.runJob({ payload: { message, model, fallbacks: [fallback] } })).summary

  it("when the home is not writable", async () => {
    await (await lab.chat({ model: ours })).send("hello")
    const folder = join(lab.openclaw.state, "agents/main/agent/copilot/bindings")
    renameSync(folder, `${folder}.away`)
    writeFileSync(folder, "")
    onTestFinished(() => (rmSync(folder), renameSync(`${folder}.away`, folder)))
    lab.play(({ model }) => model)
    expect(await answerOf(ours, "builtin-completions/other")).toBe("other")
  })

  it.each([
    ["when no one is signed in", "github-copilot/direct", '{"useLoggedInUser":true}'],
    ["when the endpoint is refused", "guarded/m", "hello"],
  ])("%s, even one on this plugin", async (_, model, message) => {
    lab.play((request) => request.model)
    expect(await answerOf(model, "ours-responses/other", message)).toBe("other")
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
    const { text, frames } = await chat.send("damson")
    expect(text).toBe("fits now")
    expect(frames.flatMap(({ payload }) => (payload.stream === "compaction" ? payload.data : []))).toMatchObject([
      { phase: "start" },
      { phase: "end", completed: true },
    ])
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
