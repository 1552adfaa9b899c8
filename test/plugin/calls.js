// The harness's methods, called with what OpenClaw would pass, on OpenClaw's own modules and with no gateway.
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { registerMemoryCapability } from "openclaw/plugin-sdk/memory-host-core"
import { upsertSessionEntry } from "openclaw/plugin-sdk/session-store-runtime"
import { appendSessionTranscriptMessagesByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"
import { onTestFinished, vi } from "vitest"
import { makeHarness } from "../../src/openclaw/harness.ts"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { pricedModels } from "../support/account.js"

export const agentDirOf = (agentId) => join(process.env.OPENCLAW_STATE_DIR, "agents", agentId, "agent")

/** A stored chat with one exchange in it. */
const storedChat = async (agentId, entry, marks, sessionKey) => {
  const sessionId = randomUUID()
  const target = { agentId, sessionId, sessionKey: sessionKey ?? `agent:${agentId}:${sessionId}` }
  await upsertSessionEntry({ ...target, entry: { sessionId, updatedAt: Date.now(), ...entry } })
  const messages = ["user", "assistant"].map((role) => ({
    idempotencyLookup: "scan",
    message: {
      role,
      content: [{ type: "text", text: `Said by the ${role}.` }],
      timestamp: Date.now(),
      __openclaw: marks?.[role],
    },
  }))
  await appendSessionTranscriptMessagesByIdentity({ ...target, messages })
  return target
}

/** The parameters of a turn in a stored chat. */
export const paramsOf = async ({ agentId = "main", config, model, marks, ...more }, entry) => ({
  ...(await storedChat(agentId, entry, marks, more.sessionKey)),
  agentDir: agentDirOf(agentId),
  config: { ...config, tools: { toolSearch: false } },
  runId: randomUUID(),
  provider: model.provider,
  modelId: model.id,
  model,
  prompt: "go",
  timeoutMs: 120_000,
  workspaceDir: process.env.HOME,
  hostCapabilities: { createToolSurface: () => [], assertActive: () => undefined },
  ...more,
})

const runTurn = async (harness, params) => {
  const { terminal, assistantTexts } = await harness.runAttempt(params)
  if (terminal.kind !== "ok") throw terminal.error ?? new Error(terminal.kind)
  return assistantTexts.join("")
}

const textOf = ({ assistant }) => assistant.content.map(({ text }) => text).join("")

/** Each gives the model's text, or throws. `given` is the model, the config, and any other of the host's parameters. */
export const calls = {
  turn: async (harness, given) => runTurn(harness, await paramsOf(given)),

  compaction: async (harness, given) => {
    const { model, ...params } = await paramsOf(given)
    const outcome = await harness.compact({
      ...params,
      model: model.id,
      runtimeModel: given.unresolved ? undefined : model,
    })
    if (!outcome.ok) throw new Error(outcome.reason)
    return outcome.result.summary
  },

  finalizing: async (harness, given) =>
    textOf(
      await harness.finalizeSettledTurn({ attempt: await paramsOf(given), settledAttempt: { messagesSnapshot: [] } }),
    ),

  title: async (harness, given) => {
    const { model, authProfileId, authProfileStore, resolvedApiKey, ...params } = await paramsOf(given)
    const authorization = resolvedApiKey
      ? { owner: "host", model, auth: { profileId: authProfileId, apiKey: resolvedApiKey } }
      : { owner: "harness", plan: { forwardedAuthProfileId: authProfileId }, authProfileStore }
    return textOf(await harness.runIsolatedCompletionV2({ ...params, authorization, systemPrompt: "Name it." }))
  },
}

const flushPlan = {
  prompt: "FLUSH",
  systemPrompt: "",
  relativePath: "m.md",
  reserveTokensFloor: 0,
  softThresholdTokens: 0,
}
registerMemoryCapability("memory-core", { flushPlanResolver: () => flushPlan })

/** A user's turn in a chat that is so full that the plugin has memory flushed first. */
export const turnInFullChat = async (harness, given) =>
  runTurn(harness, await paramsOf({ ...given, trigger: "user" }, { totalTokens: 1e6, totalTokensFresh: true }))

/** The plugin on a scripted subscription, for one test. */
export const startSubscriber = async (pluginConfig, plan) => {
  const server = await startModelServer(["ok"], 0, pricedModels)
  server.bill({ unit: "credits", allowed: 1500, ...plan })
  for (const [name, value] of Object.entries({ ...server.environment, COPILOT_GITHUB_TOKEN: "made-up" }))
    vi.stubEnv(name, value)
  const plugin = makeHarness(pluginConfig)
  onTestFinished(() => (vi.unstubAllEnvs(), plugin.harness.dispose().then(server.close)))
  return { ...plugin, server }
}

export const on = (id, more) => ({ model: { provider: "github-copilot", id }, ...more })
