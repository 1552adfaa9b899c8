import { AsyncLocalStorage } from "node:async_hooks"
import type { Engine } from "./engine.ts"
import type { AcquireLocalService } from "./host/Host.ts"
import type { AgentHarnessResetParams, AgentHarnessV2 } from "./host/types.ts"
import { supports } from "./models/supports.ts"

export interface CopilotHarnessOptions {
  /** What stands under `plugins.entries.copilot.config`. */
  readonly pluginConfig?: unknown
}

declare global {
  /** The host tells one instance of the plugin about a reset, while another has the session open. */
  var openclawCopilotEngines: Set<Engine> | undefined
}

/** The harness, and the handler of `/copilot`. They load Effect and the SDK when they are first used. */
export const makeHarness = (
  pluginConfig: unknown,
  acquireLocalService?: AcquireLocalService,
): { readonly harness: AgentHarnessV2; readonly answerCommand: Engine["answerCommand"] } => {
  const running = (globalThis.openclawCopilotEngines ??= new Set())
  const outsideAnyTurn = AsyncLocalStorage.snapshot()
  let loading: Promise<Engine> | undefined

  const load = async () => {
    try {
      const started = (await import("./engine.ts")).startEngine(pluginConfig, outsideAnyTurn, acquireLocalService)
      running.add(started)
      return started
    } catch (error) {
      loading = undefined
      throw error
    }
  }
  const engine = () => (loading ??= load())

  const forget = async (session: AgentHarnessResetParams) => {
    for (const each of running.size > 0 ? running : [await engine()]) await each.forget(session)
  }

  const harness: AgentHarnessV2 = {
    id: "copilot",
    label: "GitHub Copilot",
    autoSelection: { providerIds: [] },
    authBootstrap: "harness",
    conversationToolPolicySupport: "exact",
    contextEngineHostCapabilities: [
      "bootstrap",
      "assemble-before-prompt",
      "after-turn",
      "maintain",
      "compact",
      "runtime-llm-complete",
      "thread-bootstrap-projection",
    ],
    supports,
    runAttempt: async (params) => (await engine()).runAttempt(params),
    finalizeSettledTurn: async (params) => (await engine()).finalize(params),
    runIsolatedCompletionV2: async (params) => (await engine()).complete(params),
    compact: async (params) => (await engine()).compact(params),
    loadModelCatalog: async (params) => (await engine()).models(params),
    runtimeArtifact: { validate: async (expected) => (await import("./account/attestation.ts")).isCurrent(expected) },
    authBinding: {
      fingerprint: async (params) => (await import("./account/attestation.ts")).credentialFingerprint(params),
    },
    reset: forget,
    withSessionDeletion: async (session, run) => {
      let deleted = false
      try {
        return await run({ commit: () => void (deleted = true), rollback: () => void (deleted = false) })
      } finally {
        if (deleted) await forget(session)
      }
    },
    dispose: async () => {
      const stopping = loading
      loading = undefined
      const started = await stopping
      if (started && running.delete(started)) await started.stop()
    },
  }
  return { harness, answerCommand: async (context) => (await engine()).answerCommand(context) }
}

/** The harness, for another plugin to register or to call. */
export const createCopilotAgentHarness = ({ pluginConfig }: CopilotHarnessOptions = {}): AgentHarnessV2 =>
  makeHarness(pluginConfig).harness
