import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { upsertAuthProfile } from "openclaw/plugin-sdk/provider-auth"
import { describe, expect, it } from "vitest"
import { subscriptionModelsOf } from "../../src/openclaw/doctor/routes.ts"
import { adviceOn } from "../../src/openclaw/meter/advice.ts"
import { whyMissed } from "../../src/openclaw/meter/miss.ts"
import { hashOf } from "../../src/openclaw/meter/record.ts"
import { periodOf, usageOf, usageText } from "../../src/openclaw/meter/usageReport.ts"
import { isSummaryRequest, prose } from "../support/script.js"
import { agentDirOf, calls, on, paramsOf, startSubscriber as start, turnInFullChat } from "./calls.js"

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

it("background turns stop at the day's budget, and a person's turn or a free model's does not", async () => {
  const { harness, server } = await start({ backgroundCreditsPerDay: 5 })
  const turn = (model, trigger) => calls.turn(harness, on(model, { agentId: "budget", trigger }))
  server.play([{ text: "ok", credits: 3 }])
  for (const trigger of ["user", "user", "heartbeat", "cron"]) await turn("thrifty", trigger)
  await expect(turn("thrifty", "heartbeat")).rejects.toThrow("have had their share for today")
  expect([await turn("thrifty", "user"), await turn("gratis", "cron")]).toEqual(["ok", "ok"])
})

const setup = { tools: "t", instructions: "i", effort: "" }
const callAt = (minute, more) => ({
  at: new Date(minute * 60_000),
  kind: "chat",
  chat: "c",
  model: "claude",
  usage: { input: 0, cacheRead: 0, cacheWrite: 30_000, output: 0 },
  cacheMinutes: 5,
  setup,
  ...more,
})
const hit = { input: 0, cacheRead: 30_000, cacheWrite: 0, output: 0 }

it.each([
  [undefined, [callAt(0)], callAt(1, { usage: hit })],
  ["it was the chat's first call", [], callAt(1)],
  ["the model was gpt before", [callAt(0, { model: "gpt" })], callAt(1)],
  ["the chat was summarized", [callAt(0), callAt(1, { kind: "compaction" })], callAt(2)],
  ["20 minutes had passed, and the cache lasts 5", [callAt(0)], callAt(20)],
  ["the think level changed", [callAt(0)], callAt(1, { setup: { ...setup, effort: "high" } })],
  ["cacheRetention is none", [callAt(0)], callAt(1, { cacheMinutes: 0 })],
])("the reason for a miss can be: %s", (reason, earlier, last) => expect(whyMissed(last, earlier)).toBe(reason))

it("/copilot says that a changed system prompt has cost the cache", async () => {
  const { harness, answerCommand } = await start({})
  const chat = await paramsOf(on("claude-opus-4.6", { agentId: "missing", trigger: "user" }))
  for (const seed of [1, 2])
    await harness.runAttempt({ ...chat, runId: `r${seed}`, extraSystemPrompt: prose(4000, seed) })
  const { text } = await answerCommand({ config: {}, sessionKey: chat.sessionKey, channel: "lab", senderId: "anyone" })
  expect(text).toContain("Missed, because the instructions changed")
})

it("/copilot usage answers an owner in a direct chat, and /copilot models starts with the cheapest", async () => {
  const { harness, answerCommand } = await start({})
  await calls.turn(harness, on("thrifty", { agentId: "main" }))
  const ask = async (args, more) =>
    (
      await answerCommand({
        config: {},
        sessionKey: "agent:main:main",
        channel: "lab",
        senderIsOwner: true,
        args,
        ...more,
      })
    ).text
  expect(await ask(" Usage ")).toMatch(/^Account: [^]*^chat on thrifty: /m)
  expect(await ask("usage", { senderIsOwner: false })).toBe("Only an owner can see the account's usage.")
  expect(await ask("usage", { sessionKey: "agent:main:lab:group:1" })).toMatch(/^Ask in a direct chat/)
  expect(await ask("models")).toMatch(/gratis[^]*thrifty[^]*gpt-5.4[^]*claude-opus-4.6/)
})

describe("the advice on heartbeats", () => {
  const line = (minute, kind) =>
    callAt(minute, { kind, usage: hit, cacheMinutes: 60, billed: { unit: "credits", amount: 1 } })
  const beats = Array.from({ length: 48 }, (_, beat) => line(30 * beat, "heartbeat"))
  const sittings = [490, 640, 760, 910, 1120, 1270].map((minute) => line(minute, "chat"))

  it("is to leave them on the chat's model where they keep its cache warm", () =>
    expect(adviceOn([...beats, ...sittings], "credits").slice(1)).toEqual([
      "They kept the chat's cache warm, which saved about 58 credits. Leave them on its model.",
      "With heartbeat.every at 55m they would have cost about 22 credits less.",
    ]))

  it("is a cheaper model where nobody chats", () =>
    expect(adviceOn([...beats, sittings[0]], "credits")[1]).toBe(
      "A cheaper model (agents.defaults.heartbeat.model) would have saved up to 48 credits.",
    ))
})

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
