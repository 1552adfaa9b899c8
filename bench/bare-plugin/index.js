// The least that a harness on the Copilot runtime can do. Its turn shows what the host and the runtime take by themselves.
import { emitAgentEvent } from "openclaw/plugin-sdk/agent-harness-runtime"
import { appendSessionTranscriptMessagesByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"

const resultOf = (text, sessionIdUsed) => ({
  terminal: { kind: "ok" },
  sessionIdUsed,
  assistantTexts: [text],
  messagesSnapshot: [],
  toolMetas: [],
  itemLifecycle: { startedCount: 0, completedCount: 0, activeCount: 0 },
  replayMetadata: { hadPotentialSideEffects: false, replaySafe: true },
  messagingToolSentTexts: [],
  messagingToolSentMediaUrls: [],
  messagingToolSentTargets: [],
})

export default {
  id: "bare",
  name: "Bare SDK",
  register(api) {
    const { bareSdkUrl, model } = api.pluginConfig
    let sdk, opening
    const open = async () => (sdk = (await import(bareSdkUrl)).bareSdk(model)).open({ byok: true })

    api.registerAgentHarness({
      id: "bare",
      label: "Bare SDK",
      authBootstrap: "harness",
      autoSelection: { providerIds: [] },
      supports: () => ({ supported: true }),
      runAttempt: async ({ prompt, config, agentId, sessionKey, sessionId, runId, workspaceDir, hostCapabilities }) => {
        emitAgentEvent({ runId, sessionKey, stream: "lifecycle", data: { phase: "start", startedAt: Date.now() } })
        // Every harness must have the host build a turn's tools. This one then offers none of them.
        hostCapabilities.createToolSurface({ config, agentId, sessionKey, workspaceDir }, { cwd: workspaceDir })
        const say = await (opening ??= open())
        const text = await say(prompt)
        emitAgentEvent({ runId, sessionKey, stream: "assistant", data: { text, delta: text } })
        return resultOf(text, sessionId)
      },
    })
    api.lifecycle.onDispose(() => sdk?.[Symbol.asyncDispose]())

    // To take 200 turns on each side would add minutes to the benchmark.
    api.registerGatewayMethod("bare.fill", async ({ params: { messages, ...target }, respond }) => {
      await appendSessionTranscriptMessagesByIdentity({ ...target, messages: messages.map((message) => ({ message })) })
      respond(true, {})
    })
  },
}
