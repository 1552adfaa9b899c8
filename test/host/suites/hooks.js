import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { call, hiddenCall, toolResultsIn } from "../../support/script.js"
import { until } from "../../support/system.js"
import { ours, useLab } from "../lab.js"

const lab = useLab()
const kinds = async (chat) => (await lab.notes(chat.key)).map(({ kind }) => kind)
const echoes = async (chat) => (await lab.notes(chat.key)).filter(({ kind }) => kind === "echo").map(({ text }) => text)

describe("another plugin", () => {
  it("sees all eight hooks", async () => {
    const chat = await lab.chat()
    lab.play([hiddenCall("lab_echo", { text: "hi" }), "done", "A summary."])
    await chat.send("go")
    await lab.client.whenIdle("sessions.compact", { key: chat.key })
    await until(async () => (await kinds(chat)).includes("after_compaction"))
    expect([...new Set(await kinds(chat))].filter((kind) => kind.includes("_"))).toEqual([
      "before_prompt_build",
      "llm_input",
      "before_tool_call",
      "after_tool_call",
      "llm_output",
      "agent_end",
      "before_compaction",
      "after_compaction",
    ])
  })

  it("adds to the prompt without changing the stored message, and narrows the tools", async () => {
    const chat = await lab.chat()
    await chat.send("[add context] [only read]")
    expect(lab.last().system).toContain("HOOK-SYSTEM")
    expect(lab.last().last).toContain("HOOK-CONTEXT")
    expect(lab.last().tools.filter((name) => !name.startsWith("tool_"))).toEqual(["read"])
    expect(await chat.rows()).toEqual(["user: [add context] [only read]", "assistant: ok"])
  })

  it("blocks one tool call and rewrites another", async () => {
    const chat = await lab.chat()
    lab.play([hiddenCall("lab_echo", { text: "block me" }), hiddenCall("lab_echo", { text: "rewrite me" }), "done"])
    await chat.send("go")
    expect(toolResultsIn(lab.last())).toEqual([
      expect.stringContaining("The lab says no."),
      expect.stringContaining("echo: rewritten"),
    ])
    expect(await echoes(chat)).toEqual(["rewritten"])
  })

  it.each([
    ["allow-once", ["approve me"]],
    ["deny", []],
  ])("asks for approval, and %s decides", async (decision, ran) => {
    const chat = await lab.chat()
    lab.play([hiddenCall("lab_echo", { text: "approve me" }), "done"])
    const asked = lab.client.next(({ event }) => event === "plugin.approval.requested")
    const run = chat.start("go")
    const { id } = await asked
    expect(await echoes(chat)).toEqual([])
    await lab.client.request("plugin.approval.resolve", { id, decision })
    await run.done
    expect(await echoes(chat)).toEqual(ran)
  })

  it("keeps a row out of the transcript", async () => {
    const chat = await lab.chat()
    lab.play(["DO-NOT-STORE", "ok"])
    await chat.send("one")
    await chat.send("two")
    expect(await chat.rows()).toEqual(["user: one", "user: two", "assistant: ok"])
  })
})

/** The gateway's clock is real. If a slow machine uses half of the time before it asks, it gets twice as much. */
const reachApproval = async (timeoutMs) => {
  lab.play([call("exec", { command: "echo approved", ask: "always" }), "done"])
  const chat = await lab.chat({ model: ours })
  await lab.client.request("sessions.patch", { key: chat.key, permissionMode: "guarded" })
  const asked = lab.client.next(({ event }) => event === "exec.approval.requested")
  const run = chat.start("go", { timeoutMs })
  const approval = await Promise.race([asked, sleep(timeoutMs / 2)])
  if (approval) return { run, id: approval.id, timeoutMs }
  await run.abort()
  await run.done
  return reachApproval(2 * timeoutMs)
}

it("an open approval for a command counts against neither the run's deadline nor the stall limit", async () => {
  const { run, id, timeoutMs } = await reachApproval(7000)
  await sleep(timeoutMs + 1500)
  await lab.client.request("exec.approval.resolve", { id, decision: "allow-once" })
  expect((await run.done).text).toBe("done")
  expect(toolResultsIn(lab.last())).toEqual(["approved"])
})

const choices = ["Red", "Green"]
const hostQuestion = hiddenCall("ask_user", {
  questions: [
    { id: "colour", header: "Colour", question: "Which colour?", options: choices.map((label) => ({ label })) },
  ],
})
const sdkQuestion = { toolCalls: [{ name: "ask_user", arguments: { question: "Which colour?", choices } }] }

describe.each([
  ["OpenClaw's ask_user", hostQuestion, () => ({})],
  // OpenClaw gives no ask_user to a session with a key like this.
  ["the SDK's ask_user", sdkQuestion, () => ({ key: `agent:main:acp:${crypto.randomUUID()}` })],
])("%s", (_, question, options) => {
  const ask = async () => {
    const chat = await lab.chat({ model: ours, ...options() })
    lab.play([question, "thanks"])
    const asked = lab.client.next(({ event }) => event === "question.requested")
    const run = chat.start("ask me")
    return { chat, run, asked: await asked }
  }

  it.each([
    ["2", "Green"],
    [" red ", "Red"],
    ["A pale mauve", "A pale mauve"],
  ])("takes %j as %j", async (typed, answer) => {
    const { chat, run } = await ask()
    chat.start(typed)
    expect((await run.done).text).toBe("thanks")
    expect(toolResultsIn(lab.last())[0]).toContain(answer)
    expect(lab.model.requests).toHaveLength(2)
  })

  it("is cancelled by an abort", async () => {
    const { chat, run, asked } = await ask()
    const resolved = lab.client.next(({ event, payload }) => event === "question.resolved" && payload.id === asked.id)
    await run.abort()
    expect((await resolved).status).toBe("cancelled")
    lab.play(["next"])
    expect((await chat.send("never mind")).text).toBe("next")
    expect(JSON.stringify(lab.last().body.messages)).toContain("Which colour?")
  })
})
