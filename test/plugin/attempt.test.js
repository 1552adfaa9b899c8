import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as TestClock from "effect/testing/TestClock"
import { randomUUID } from "node:crypto"
import { SessionManager } from "openclaw/plugin-sdk/agent-sessions"
import { onTestFinished, vi } from "vitest"
import { ChatPrefixes } from "../../src/openclaw/cache/ChatPrefixes.ts"
import { captureHost } from "../../src/openclaw/host/Host.ts"
import { createCopilotAgentHarness } from "../../src/openclaw/index.ts"
import { runAttempt } from "../../src/openclaw/turn/attempt.ts"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { eventually } from "../support/core.js"
import { call } from "../support/script.js"
import { inWorld } from "../unit/world.js"
import { calls, turnInFullChat } from "./calls.js"

const hostTool = (name, execute) => ({ name, label: name, description: name, parameters: { type: "object" }, execute })

/** Starts the plugin's turn on the test's clock, with OpenClaw's own helpers and no gateway. Gives its result. */
const startTurn = Effect.fnUntraced(function* (tools, more) {
  const runtime = yield* Effect.provide(Effect.context(), ChatPrefixes.layer)
  const params = {
    runId: randomUUID(),
    sessionId: randomUUID(),
    provider: "github-copilot",
    modelId: "scripted",
    prompt: "go",
    timeoutMs: 60_000,
    workspaceDir: process.env.HOME,
    config: { tools: { toolSearch: false } },
    // A run on a copy of its session needs no store.
    sessionManager: SessionManager.inMemory(),
    hostCapabilities: { createToolSurface: () => tools, assertActive: () => undefined },
    ...more,
  }
  const run = (effect, signal) => Effect.runPromiseExitWith(runtime)(effect, { signal })
  const result = runAttempt(params, captureHost(), {}, run)
  return Effect.promise(() => result)
})

it.effect(
  "a turn for OpenClaw's own assistant runs only on the runtime that passed its test",
  inWorld({ script: ["ok"] }, function* () {
    const { runtimeArtifact } = yield* yield* startTurn([], { captureRuntimeArtifact: true })
    const again = yield* yield* startTurn([], { expectedRuntimeArtifact: runtimeArtifact })
    expect(again.assistantTexts).toEqual(["ok"])

    vi.stubEnv("COPILOT_CLI_PATH", import.meta.filename)
    onTestFinished(() => vi.unstubAllEnvs())
    const changed = yield* Effect.exit(yield* startTurn([], { expectedRuntimeArtifact: runtimeArtifact }))
    expect(String(changed)).toContain("runtime has changed")
  }),
)

it.effect(
  "turns of three accounts share the one runtime that is allowed",
  inWorld({ settings: { maxRuntimes: 1 } }, function* () {
    const as = (name) => startTurn([], { gitHubToken: name, profileId: name, profileVersion: "1" })
    const results = yield* Effect.all(yield* Effect.forEach(["alice", "bob", "carol"], as))
    expect(results.map(({ assistantTexts }) => assistantTexts)).toEqual([["ok"], ["ok"], ["ok"]])
  }),
)

it("the library's limit on model calls does not hold for the host's turns", async () => {
  vi.stubEnv("COPILOT_EFFECT_MAX_STEPS", "1")
  const server = await startModelServer([call("read"), "ok"])
  const harness = createCopilotAgentHarness()
  onTestFinished(() => (vi.unstubAllEnvs(), harness.dispose().then(server.close)))
  const own = { baseUrl: server.url, api: "openai-completions", request: { allowPrivateNetwork: true }, models: [] }
  const given = { config: { models: { providers: { own } } }, model: { provider: "own", id: "m" } }
  expect(await calls.turn(harness, given)).toBe("ok")
})

it.each([
  [true, { assistant: { turnTainted: true } }],
  [false, {}],
])("a memory flush takes the owner's chat for tainted: %s, by the marks on its last turn", async (tainted, marks) => {
  const server = await startModelServer(["ok"])
  const harness = createCopilotAgentHarness()
  onTestFinished(() => harness.dispose().then(server.close))
  const own = { baseUrl: server.url, api: "openai-completions", request: { allowPrivateNetwork: true }, models: [] }
  const flushes = []
  const createToolSurface = ({ trigger, isTurnTainted }) => {
    if (trigger === "memory") flushes.push(isTurnTainted())
    return []
  }
  await turnInFullChat(harness, {
    marks,
    senderIsOwner: true,
    config: { models: { providers: { own } } },
    model: { provider: "own", id: "m" },
    hostCapabilities: { createToolSurface, assertActive: () => undefined },
  })
  expect(flushes).toEqual([tainted])
})

describe.each([
  ["timeout", () => TestClock.adjust("60 seconds")],
  ["aborted", (stop) => Effect.sync(() => stop.abort())],
])("a turn that ends as %s", (kind, end) => {
  it.effect.each([
    ["write", false],
    ["read", true],
  ])("during a running %s stops it, and tells the host whether a replay is safe: %s", ([name, replaySafe]) =>
    inWorld({ script: [call(name)] }, function* () {
      const stop = new AbortController()
      let signal
      const tool = hostTool(name, (_id, _args, given) => new Promise(() => (signal = given)))
      const result = yield* startTurn([tool], { abortSignal: stop.signal })
      yield* eventually(() => signal)
      yield* end(stop)
      expect(yield* result).toMatchObject({
        terminal: { kind },
        replayMetadata: { replaySafe, hadPotentialSideEffects: !replaySafe },
        itemLifecycle: { activeCount: 1 },
      })
      expect(signal.aborted).toBe(true)
    })(),
  )
})

it.effect(
  "a whole turn reports its prompt, its tool call, its answer and its usage",
  inWorld({ script: [{ text: "Looking.", ...call("read") }, "Done."] }, function* () {
    const read = hostTool("read", async () => ({ content: [{ type: "text", text: "A note." }], details: {} }))
    expect(yield* yield* startTurn([read])).toMatchObject({
      terminal: { kind: "ok" },
      finalPromptText: "go",
      toolMetas: [{ toolName: "read", isError: false }],
      itemLifecycle: { startedCount: 1, completedCount: 1, activeCount: 0 },
      assistantTexts: ["Done."],
      attemptUsage: { input: 20, output: 10 },
      replayMetadata: { replaySafe: true },
    })
  }),
)

it.effect(
  "an answer is reported even if the channel never takes it",
  inWorld({ script: ["Done."] }, function* () {
    let offered = false
    const result = yield* startTurn([], { onBlockReply: () => new Promise(() => (offered = true)) })
    yield* eventually(() => offered)
    yield* TestClock.adjust("30 seconds")
    expect(yield* result).toMatchObject({ terminal: { kind: "ok" }, assistantTexts: ["Done."] })
  }),
)
