// A day of chat and heartbeats through a real gateway, on both runtimes, billed by the scripted account.
import { deepStrictEqual, ok } from "node:assert"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { startModelServer } from "../src/testing/modelServer.ts"
import { startMovedGateway } from "../test/support/movedGateway.js"
import { prose } from "../test/support/script.js"
import { report } from "./measure.js"

const claude = { wire: "messages", prices: { input: 300, cachedInput: 30, cacheWrite: 375, output: 1500 } }
const models = {
  claude: { id: "claude-sonnet-4.6", ...claude },
  ignoring: { id: "claude-sonnet-5", ...claude, longCache: "ignored-silently" },
  gpt: { id: "gpt-5.4", wire: "responses", prices: { input: 250, cachedInput: 25, output: 1500 } },
}

const days = [
  { name: "Claude", model: models.claude, beats: true, atMost: 0.25 },
  { name: "Claude, the hour ignored", model: models.ignoring, beats: true, atMost: 0.9 },
  { name: "Claude, no heartbeats", model: models.claude, beats: false, atMost: 1.03 },
  { name: "GPT", model: models.gpt, beats: true, atMost: 1.03 },
]

const sides = {
  builtin: "built-in",
  best: "built-in, best settings",
  byok: "BYOK",
  subscription: "subscription",
}

/** Each is an agent with an account of its own. Without heartbeats, the built-in runtime's defaults are its best. */
const runs = days.flatMap((day, at) =>
  Object.keys(sides)
    .filter((side) => side !== "best" || day.beats)
    .map((side) => ({ day, side, id: `${side}-${at}`, credits: 0, prompts: 0, heartbeats: 0 })),
)

const ofTokens = (tokens, seed) => prose(tokens * 2, seed).slice(0, tokens * 4)

const minutes = (time) => time.split(":").reduce((hours, rest) => 60 * hours + Number(rest), 0)

const plan = [
  ...Array.from({ length: 48 }, (_, beat) => ({ minute: 30 * beat, is: "heartbeat" })),
  ...["08:10", "10:40", "12:40", "15:10", "18:40", "21:10"]
    .flatMap((start) => [0, 3, 6, 9, 12].map((later) => minutes(start) + later))
    .map((minute, at) => ({ minute, is: at % 3 === 2 ? "lookup" : "chat" })),
  { minute: minutes("14:15"), is: "restart" },
].toSorted((a, b) => a.minute - b.minute)

const configure = async (openclaw, url) => {
  const [providers, entries] = [{}, {}]
  for (const { id, side, day } of runs) {
    const workspace = join(openclaw.home, id.padEnd(16, "_"))
    mkdirSync(workspace)
    for (const [at, name] of ["AGENTS.md", "SOUL.md", "USER.md", "MEMORY.md", "notes.txt"].entries())
      writeFileSync(join(workspace, name), ofTokens(1500, at))
    if (side === "subscription") await openclaw.storeProfile(id, { token: `made-up-${id}` })
    else {
      providers[id] = {
        api: day.model.wire === "messages" ? "anthropic-messages" : "openai-responses",
        baseUrl: `${url}/v1`,
        apiKey: `made-up-${id}`,
        request: { allowPrivateNetwork: true },
        agentRuntime: { id: side === "byok" ? "copilot" : "openclaw" },
        models: [{ id: day.model.id, name: day.model.id, contextWindow: 200_000 }],
      }
    }
    const best = side === "best" && { isolatedSession: true, lightContext: true }
    entries[id] = {
      workspace,
      model: `${side === "subscription" ? "github-copilot" : id}/${day.model.id}`,
      ...(day.beats && { heartbeat: { every: "30m", ...best } }),
      ...(best && { params: { cacheRetention: "long" } }),
    }
  }
  const routed = Object.values(models).map(({ id }) => [`github-copilot/${id}`, { agentRuntime: { id: "copilot" } }])
  const defaults = { heartbeat: undefined, models: Object.fromEntries(routed), systemAgent: { agentId: runs[0].id } }
  return { models: { providers }, agents: { ownership: "explicit", defaults, entries } }
}

const replies = {
  history: (seed) => [{ text: ofTokens(4900, seed) }],
  heartbeat: () => ["NO_REPLY"],
  chat: (seed) => [{ text: ofTokens(250, seed), usage: { output: 250 } }],
  lookup: (seed) => [
    { toolCalls: [{ name: "read", arguments: { path: "notes.txt" } }], usage: { output: 50 } },
    ...replies.chat(seed),
  ],
}

export const day = async () => {
  const model = await startModelServer(["ok"], 0, Object.values(models))
  model.bill({ unit: "credits", allowed: Infinity, billsByok: true })
  const gateway = await startMovedGateway(model, (openclaw) => configure(openclaw, model.url))

  const take = async (run, is, seed) => {
    const [script, billed] = [replies[is](seed), model.bills.length]
    model.requests.length = model.log.length = 0
    model.play(script)
    if (is === "heartbeat") await gateway.heartbeat(run.id)
    else {
      const chat = await gateway.client().chat({ key: `agent:${run.id}:main` })
      const { state, error } = await chat.send(ofTokens(100, seed + 1))
      ok(state === "final", `${run.id}: ${error}`)
    }
    deepStrictEqual([run.id, is, model.requests.length], [run.id, is, script.length])
    for (const { body, headers } of model.requests) {
      const isBuiltIn = run.side === "builtin" || run.side === "best"
      ok(!isBuiltIn || run.day.model.wire !== "messages" || JSON.stringify(body).includes("cache_control"), "No marks.")
      ok((run.side === "subscription") === "copilot-integration-id" in headers, "The wrong route.")
    }
    if (is === "history") return
    run[is === "heartbeat" ? "heartbeats" : "prompts"]++
    run.credits += model.bills.slice(billed).reduce((sum, { amount }) => sum + amount, 0)
  }

  try {
    await gateway.restart()
    const midnight = new Date(Date.now() + 86_400_000).setUTCHours(24, 0, 0, 0)
    for (const seed of [1, 2, 3, 4]) {
      gateway.moveTo(midnight - (5 - seed) * 120_000)
      for (const run of runs) await take(run, "history", seed)
    }
    for (const { minute, is } of plan) {
      gateway.moveTo(midnight + minute * 60_000)
      if (minute % 240 === 0) console.error(`The day is at ${minute / 60}:00.`)
      if (is === "restart") await gateway.restart()
      else for (const run of runs) if (is !== "heartbeat" || run.day.beats) await take(run, is, 10 + minute)
    }
  } finally {
    await gateway.close()
    await model.close()
  }

  for (const run of runs) {
    deepStrictEqual([run.id, run.prompts, run.heartbeats], [run.id, 30, run.day.beats ? 48 : 0])
    const builtIn = runs.find((other) => other.day === run.day && other.side === "builtin")
    const target = run.side === "best" ? {} : { atMost: run.day.atMost }
    if (run !== builtIn)
      report(`A day on ${run.day.name}: ${sides[run.side]}`, [run.credits], [sides.builtin, [builtIn.credits]], {
        unit: "credits",
        ...target,
      })
  }
}
