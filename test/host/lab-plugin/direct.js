import { note } from "./notes.js"

/** A harness of another plugin that hands its turns to `runCopilotAttempt`, with what the prompt holds as JSON added. */
export const registerDirect = (api) =>
  api.registerAgentHarness({
    id: "lab",
    label: "Lab",
    authBootstrap: "harness",
    conversationToolPolicySupport: "exact",
    supports: ({ requestedRuntime }) => ({ supported: requestedRuntime === "lab" }),
    runAttempt: async (params) => {
      const { runCopilotAttempt } = await import(process.env.LAB_PACKAGE)
      const hooksConfig = { onUserPromptSubmitted: () => note(params.sessionKey, "native hook") }
      const result = await runCopilotAttempt({ ...params, hooksConfig, ...JSON.parse(/\{.*\}/.exec(params.prompt)[0]) })
      note(params.sessionKey, "result", { ended: result.terminal.kind, ...result.replayMetadata })
      return result
    },
  })
