// What a chat's background runs and a restart keep of its requests, in a gateway of its own. The tests are steps in its life.
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { startMovedGateway } from "../support/movedGateway.js"
import { call, conversationIn, hiddenCall, isSummaryRequest, sharedPrefix, toolResultsIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { sonnet } from "./config.js"

/** On the subscription the plugin starts the flush, since the account's limit comes first. On BYOK the host does. */
const agents = { subscriber: `github-copilot/${sonnet.id}`, byok: "own/m" }

const readConfig = { action: "config.get", path: "gateway" }

let model, gateway
const lastOf = {}

const configure = async (openclaw) => {
  await openclaw.storeProfile("subscriber", { token: "made-up" })
  const agentRuntime = { id: "copilot" }
  const own = {
    api: "openai-responses",
    baseUrl: `${model.url}/v1`,
    apiKey: "made-up-key",
    request: { allowPrivateNetwork: true },
    agentRuntime,
    models: [{ id: "m", name: "m", contextWindow: 128_000 }],
  }
  const entries = Object.entries(agents).map(([id, ref]) => {
    const workspace = join(openclaw.home, id)
    mkdirSync(workspace)
    writeFileSync(join(workspace, "note.txt"), "THE-NOTE")
    return [id, { workspace, model: ref, heartbeat: { every: "30m" } }]
  })
  const defaults = { models: { [agents.subscriber]: { agentRuntime } }, systemAgent: { agentId: "byok" } }
  return {
    models: { providers: { own } },
    agents: { ownership: "explicit", defaults, entries: Object.fromEntries(entries) },
  }
}

const play = (script) => ((model.requests.length = 0), model.play(script))

const say = async (agent, text) => {
  const { state, error } = await (await gateway.client().chat({ key: `agent:${agent}:main` })).send(text)
  expect([state, error]).toEqual(["final", undefined])
  return model.requests.findLast(({ last }) => last.includes(text)) ?? model.requests.at(-1)
}

beforeAll(async () => {
  // Until the restart, the host's scheduler may run a heartbeat of its own. A silent one leaves no trace.
  const opening = ({ last }) =>
    last.includes("apple")
      ? call("read", { path: "note.txt" })
      : /banana|THE-NOTE/.test(last)
        ? "NO_REPLY, but ok"
        : "NO_REPLY"
  model = await startModelServer(opening, 0, [{ ...sonnet, wire: "messages" }])
  gateway = await startMovedGateway(model, configure)
  for (const agent of Object.keys(agents)) {
    await say(agent, "apple")
    lastOf[agent] = await say(agent, "banana")
  }
  await gateway.restart()
})
beforeEach(({ onTestFailed }) => onTestFailed(gateway.openclaw.explain))
afterAll(async () => {
  await gateway?.close()
  await model?.close()
})

describe.each(Object.keys(agents))("for a %s", (agent) => {
  it("after a restart, a heartbeat and the next turn start with the chat's last request", async () => {
    play([call("read", { path: "note.txt" }), "NO_REPLY"])
    await gateway.heartbeat(agent)
    const [heartbeat, afterTool] = model.requests
    expect(sharedPrefix(lastOf[agent], heartbeat)).toBe(1)
    expect(toolResultsIn(afterTool)).toEqual(["THE-NOTE", "THE-NOTE"])

    play(["ok"])
    const turn = await say(agent, "cherry")
    expect(sharedPrefix(lastOf[agent], turn)).toBe(1)
    expect(toolResultsIn(turn)).toEqual(["THE-NOTE"])
    expect(conversationIn(turn)).not.toMatch(/heartbeat/i)
  })

  it("a heartbeat cannot call what only the chat has, and its alert stays in the history", async () => {
    play([call("gateway", readConfig), hiddenCall("gateway", readConfig), "THE-ALERT"])
    await gateway.heartbeat(agent)
    for (const result of toolResultsIn(model.requests[2]).slice(-2)) expect(result).not.toContain("loopback")

    play([hiddenCall("gateway", readConfig), "ok"])
    const turn = await say(agent, "damson")
    expect(toolResultsIn(model.requests.at(-1)).at(-1)).toContain("loopback")
    expect(conversationIn(turn)).toContain("THE-ALERT")
  })

  it("a flush and a summary start with the chat's last request, and the flush can only read and append", async () => {
    const isFlush = (request) => /memory flush/i.test(conversationIn(request))
    const attempts = [call("exec", { command: "touch made" }), hiddenCall("exec", { command: "touch made" })]
    play([{ text: "ok", usage: { input: 112_000, output: 5 } }])
    const before = await say(agent, "elder")
    play((request) =>
      isSummaryRequest(request) ? "SUMMARY" : isFlush(request) ? (attempts.shift() ?? "NO_REPLY") : "ok",
    )
    await say(agent, "fig")

    const [flushes, summary] = [model.requests.filter(isFlush), model.requests.find(isSummaryRequest)]
    expect([sharedPrefix(before, flushes[0]), sharedPrefix(before, summary)]).toEqual([1, 1])
    expect(toolResultsIn(flushes.at(-1)).slice(-2)).toEqual(
      Array(2).fill(expect.stringContaining("The tool exec cannot be called in this run")),
    )
  })

  it("the agent's home has none of the chat's text", () => {
    const home = join(gateway.openclaw.state, "agents", agent, "agent/copilot")
    expect(filesHolding(home, "personal assistant")).toEqual([join(home, "heartbeat-prefix.json")])
    for (const text of ["apple", "THE-NOTE", "THE-ALERT", "elder"]) expect(filesHolding(home, text)).toEqual([])
  })
})
