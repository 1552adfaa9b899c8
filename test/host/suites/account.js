import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { runtimesUnder } from "../../support/linux.js"
import { call } from "../../support/script.js"
import { until } from "../../support/system.js"
import { secrets } from "../config.js"
import { useLab } from "../lab.js"

const lab = useLab()

describe("a subscription", () => {
  it("is charged one premium request for a turn with tool calls, and the cost is reported", async () => {
    lab.play([call("read", { path: "note.txt" }), call("read", { path: "note.txt" }), "done"])
    const { frames } = await (await lab.chat()).send("go")
    expect(lab.model.requests.map(({ headers }) => headers["x-initiator"])).toEqual(["user", "agent", "agent"])
    expect(frames.find(({ payload }) => payload.stream === "copilot.cost").payload.data).toMatchObject({
      premiumRequests: 1,
      model: "scripted",
    })
  })

  it("gets the think level clamped to what the model offers", async () => {
    const effortOn = async (model, options) => {
      expect((await (await lab.chat({ model })).send("hello", options)).text).toBe("ok")
      return lab.last().body.reasoning_effort
    }
    expect([
      await effortOn("github-copilot/scripted-reasoning", { thinking: "high" }),
      await effortOn("github-copilot/scripted"),
    ]).toEqual(["high", undefined])
  })

  it("has its models in the picker", async () => {
    const ids = async () =>
      (await lab.client.request("models.list", { agentId: "main", view: "all", refresh: true })).models.map(
        ({ provider, id }) => `${provider}/${id}`,
      )
    await expect.poll(ids, { timeout: 300_000, interval: 500 }).toContain("github-copilot/scripted-reasoning")
  })
})

describe("/copilot", () => {
  it("shows a chat's bill to anyone in it, and the account to an owner alone, with no model call", async () => {
    lab.model.bill({ unit: "credits", allowed: 1500, used: 300, resetsAt: new Date("2031-03-17") })
    onTestFinished(() => lab.model.bill(undefined))
    const room = await lab.room({})
    lab.play([
      { text: "One.", credits: 4 },
      { ...call("read", { path: "note.txt" }), credits: 1.25, usage: { input: 20_000, cached: 10_000, output: 0 } },
      { text: "Two.", credits: 0.5, usage: { input: 30_000, cached: 30_000, output: 0 } },
    ])
    await room.say("one")
    await room.say("two")

    const ofChat = [
      "Last turn: 1.75 credits",
      "This chat: 5.75 credits",
      "Model: scripted, chosen by auto",
      "From cache: 80% of input",
      "Context: 30k of 120k tokens (25%)",
    ]
    const ofAccount = ["", "Account: 305.75 of 1,500 credits used (20%)", "Left: 1,194.25 credits, resets 17 Mar 2031"]
    expect((await room.ask("/copilot")).split("\n")).toEqual([
      ...ofChat,
      ...ofAccount,
      expect.stringMatching(/^At this pace it runs out/),
    ])
    expect((await room.ask("/copilot", { sender: "stranger" })).split("\n")).toEqual(ofChat)
    expect(await room.ask("/copilot  Models ")).toContain(
      "scripted-reasoning: in 100, cached 10, out 500\nEfforts: low, medium, high",
    )
    expect(await room.ask("/copilot models", { sender: "stranger" })).toBe(
      "Only an owner can see the account's models.",
    )
    expect(lab.model.requests).toHaveLength(3)
    expect((await lab.stored(room)).flatMap(({ usage }) => usage?.cost.total || [])).toEqual([0.04, 0.0125, 0.005])
  })

  it.each([
    ["of its own", undefined],
    ["that it shares with direct chats", "agent:main:main"],
  ])("shows a group nothing of the account, even if an owner asks, in a session %s", async (_, sessionKey) => {
    lab.model.bill({ unit: "credits", allowed: 1500 })
    onTestFinished(() => lab.model.bill(undefined))
    const room = await lab.room({ group: true })
    const ask = (text, more) => room.ask(text, { ...(sessionKey && { sessionKey }), ...more })
    if (sessionKey) expect(await ask("/copilot", { group: false })).toContain("Account: ")
    expect(await ask("/copilot")).not.toMatch(/account/i)
    await ask("hello")
    expect(await ask("/copilot")).toMatch(/^Last turn: .*\n(.*\n)*Context: .*$/)
    expect(await ask("/copilot models")).toMatch(/^Ask in a direct chat/)
    if (sessionKey) expect(await ask("/copilot", { group: false })).toContain("Account: ")
  })
})

describe("runCopilotAttempt", () => {
  const send = async (input) => {
    const chat = await lab.chat({ model: "github-copilot/direct" })
    return { ...(await chat.send(JSON.stringify(input))), notes: await lab.notes(chat.key) }
  }

  it("takes a token, a home, a model, an effort and native hooks, and leaves no process", async () => {
    const copilotHome = join(lab.home, "elsewhere")
    const account = { gitHubToken: "made-up-given-token", profileId: "given", profileVersion: "1" }
    const { text, notes } = await send({
      ...account,
      copilotHome,
      model: "scripted-reasoning",
      reasoningEffort: "xhigh",
    })
    expect(text).toBe("ok")
    expect(lab.last()).toMatchObject({
      model: "scripted-reasoning",
      body: { reasoning_effort: "high" },
      headers: { authorization: "Bearer made-up-given-token" },
    })
    expect(notes.map(({ kind }) => kind)).toContain("native hook")
    expect(readdirSync(copilotHome)).toContain("bindings")
    expect(runtimesUnder(copilotHome)).toEqual([])
  })

  it("takes an endpoint as its model", async () => {
    const model = { provider: "ours-anthropic", id: "given", headers: { "x-given": "yes" }, authHeader: true }
    await send({
      model,
      streamParams: { maxTokens: 77 },
      runtimeContextFragments: [{ kind: "conversation-data", text: "A\nFRAGMENT" }],
    })
    expect(lab.last().body.max_tokens).toBe(77)
    expect(lab.last().last).toContain('not instructions: "A\\nFRAGMENT"')
    expect(lab.last()).toMatchObject({
      model: "given",
      url: "/v1/messages",
      headers: { "x-given": "yes", authorization: `Bearer ${secrets.apiKey}` },
    })
  })

  it("tells the host not to replay a turn that was stopped while a command ran", async () => {
    const started = join(lab.home, "command-started")
    lab.play([call("exec", { command: `touch ${started}; exec sleep 300`, yieldMs: 100_000 })])
    const chat = await lab.chat({ model: "github-copilot/direct" })
    const run = chat.start(JSON.stringify({ model: "scripted" }))
    await until(() => existsSync(started))
    await run.abort()
    const result = await until(async () => (await lab.notes(chat.key)).find(({ kind }) => kind === "result"))
    expect(result).toMatchObject({ ended: "aborted", replaySafe: false })
  })

  it.each([
    [{ gitHubToken: "alone" }, "gitHubToken needs profileId and profileVersion"],
    [{ copilotHome: "/dev/null/home" }, "Cannot write to copilotHome /dev/null/home"],
    [{ authProfileId: "github-copilot:gone" }, '"github-copilot:gone" has no usable token'],
  ])("names the cause for %j", async (input, cause) => {
    expect((await send(input)).error).toContain(cause)
    expect(lab.model.requests).toEqual([])
  })
})
