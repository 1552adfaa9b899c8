import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { upsertAuthProfile } from "openclaw/plugin-sdk/provider-auth"
import { describe, expect, it } from "vitest"
import { subscriptionModelsOf } from "../../src/openclaw/doctor/routes.ts"
import { hashOf } from "../../src/openclaw/meter/record.ts"
import { periodOf, usageOf, usageText } from "../../src/openclaw/meter/usageReport.ts"
import { isSummaryRequest } from "../support/script.js"
import { agentDirOf, calls, on, startSubscriber as start, turnInFullChat } from "./calls.js"

it("a chat's total has its sub-agents at any depth and on any agent, and skips what it cannot read", async () => {
  const { answerCommand } = await start({})
  const line = (chat, parent, amount) =>
    JSON.stringify({
      v: 1,
      at: new Date(),
      kind: parent ? "sub-agent" : "chat",
      turn: chat,
      chat: hashOf(chat),
      parent: parent && hashOf(parent),
      model: "thrifty",
      usage: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 },
      billed: amount && { unit: "credits", amount },
    })
  const ledgers = {
    one: [line("agent:one:top", undefined, 1), '{"v":1,"at', line("grandchild", "child", 4), line("stray", "other", 8)],
    two: [line("child", "agent:one:top", 2), line("child", "agent:one:top")],
  }
  for (const [agent, lines] of Object.entries(ledgers)) {
    const folder = join(agentDirOf(agent), "copilot/usage")
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, `${new Date().toISOString().slice(0, 7)}.jsonl`), lines.join("\n"))
  }
  const config = { agents: { entries: { one: {}, two: {} } } }
  const { text } = await answerCommand({ config, sessionKey: "agent:one:top", channel: "lab", senderId: "anyone" })
  expect(text.split("\n").slice(0, 3)).toEqual([
    "Last turn: 1 credit",
    "This chat: 7 credits, plus 1 call with no figure",
    "Of that, sub-agents: 6 credits, plus 1 call with no figure",
  ])
})

it("the cap does not count the memory flush and the summary that a full chat needs first", async () => {
  const { harness, server } = await start({ maxCreditsPerTurn: 10 })
  server.play((request) => ({ text: "ok", credits: isSummaryRequest(request) || /FLUSH/.test(request.last) ? 50 : 1 }))
  expect(await turnInFullChat(harness, on("thrifty", { senderIsOwner: true }))).toBe("ok")
  expect(server.bills.map(({ amount }) => amount)).toEqual([50, 50, 1])
})

it("the reserve is kept from a job's sub-agent, and not from a person's", async () => {
  const { harness } = await start({ reservePercent: 50 }, { used: 1000 })
  const child = (spawnedBy) => on("thrifty", { sessionKey: "agent:main:subagent:child", spawnedBy })
  await expect(calls.turn(harness, child("agent:main:cron:job"))).rejects.toThrow("kept for people")
  expect(await calls.turn(harness, child("agent:main:main"))).toBe("ok")
})

it.each(["heartbeat", "cron", "event"])(
  "the reserve is kept from a chat's turn that has the trigger %s",
  async (trigger) => {
    const { harness } = await start({ reservePercent: 50 }, { used: 1000 })
    await expect(calls.turn(harness, on("thrifty", { trigger }))).rejects.toThrow("kept for people")
  },
)

it("dear automations are pointed out as heartbeats are", () => {
  const now = new Date("2026-12-11")
  const line = { at: now, agent: "main", kind: "cron", model: "m", usage: {}, billed: { unit: "credits", amount: 5 } }
  expect(usageText(usageOf([line], undefined, periodOf(undefined, now), now))).toContain("Automations on m took 100%")
})

it("only an owner is told which models the account has", async () => {
  const { harness } = await start({})
  const shownTo = (senderIsOwner) =>
    calls.turn(harness, on("gpt-4.1", { senderIsOwner })).catch(({ userMessage }) => userMessage)
  expect(await shownTo(true)).toContain("thrifty")
  expect(await shownTo(undefined)).toBe(
    "This Copilot account cannot run that model. Pick another: /copilot models lists them.",
  )
})

it("a used-up account is a billing failure for the host if it has another to try", async () => {
  const { harness } = await start({}, { used: 1500 })
  const signIn = (name) =>
    upsertAuthProfile({
      profileId: `github-copilot:${name}`,
      credential: { type: "token", provider: "github-copilot", token: `made-up-${name}` },
      agentDir: agentDirOf("pair"),
    })
  const turn = () => calls.turn(harness, on("thrifty", { agentId: "pair", authProfileId: "github-copilot:first" }))
  signIn("first")
  await expect(turn()).rejects.toThrow("allowance is used up")
  signIn("second")
  await expect(turn()).rejects.toMatchObject({ status: 402 })
})

describe("a billing period", () => {
  it.each([
    ["2027-01-01", "2026-12-11", "2026-12-01", "2027-01-01"],
    ["2027-03-31", "2027-03-05", "2027-02-28", "2027-03-31"],
    [undefined, "2026-12-11", "2026-12-01", "2027-01-01"],
  ])("that resets on %s, seen on %s, runs from %s to %s", (resets, now, from, to) => {
    expect(periodOf(resets && new Date(resets), new Date(now))).toEqual({ from: new Date(from), to: new Date(to) })
  })

  it.each([
    [1000, new Date("2026-12-16")],
    [100, undefined],
    [0, undefined],
  ])("with %d of 1,500 used in ten days runs out at %s", (used, runsOutAt) => {
    const now = new Date("2026-12-11")
    const quota = { allowance: { allowed: 1500, used, left: 1500 - used } }
    expect(usageOf([], quota, periodOf(undefined, now), now).runsOutAt).toEqual(runsOutAt)
  })
})

it.each(["thrifty", " thrifty ", "github-copilot/thrifty", "GitHub-Copilot/thrifty"])(
  "the doctor asks the account for the model that the override %j runs on",
  (override) => {
    const config = { models: { providers: { "github-copilot": { agentRuntime: { id: "copilot" } } } } }
    expect(subscriptionModelsOf(config, "main", override)).toEqual(["thrifty"])
  },
)
