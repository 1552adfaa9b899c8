import * as Effect from "effect/Effect"
import type {
  AgentHarnessCompactParams,
  AgentHarnessCompactResult,
  AgentHarnessResetParams,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot"
import { compact, forget } from "../attempt/upkeep.ts"
import { emptyBinding } from "../domain/Binding.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { Transcript } from "../services/Transcript.ts"
import { homeOf, modelInputOf } from "./account.ts"
import type { PluginConfig } from "./config.ts"
import { configuredModel, guardedClient, overridden } from "./endpoint.ts"
import { compactionHooks } from "./hooks.ts"
import type { Host } from "./host.ts"
import { hostTranscript, targetOf } from "./transcript.ts"

/** With this reason the host compacts the transcript itself. */
const noSession = "missing_thread_binding"

export const compactSession = Effect.fnUntraced(
  function* (params: AgentHarnessCompactParams, host: Host, plugin: PluginConfig) {
    const model = overridden(
      params.runtimeModel ?? configuredModel(params.config, params.provider ?? "", params.model ?? ""),
      plugin.model,
    )
    const hooks = compactionHooks({ ...params, modelId: model.id }, host)
    const { summary, tokensBefore, tokensAfter } = yield* compact({
      ...(yield* modelInputOf(model, params, host, plugin)),
      conversation: params.sessionId,
      instructions: params.customInstructions,
      // The host sees a full context one turn late. By then the runtime may have dealt with it.
      unlessJustCompacted: params.trigger === "budget",
      onCompaction: hooks,
    }).pipe(
      Effect.provideService(Transcript, hostTranscript(targetOf(params), host)),
      Effect.provideService(EndpointClient, guardedClient(host)),
    )
    const outcome: AgentHarnessCompactResult = {
      ok: true,
      compacted: true,
      result: { summary, tokensBefore, tokensAfter },
    }
    return outcome
  },
  Effect.catchAll((error) => {
    const missing = error._tag === "SessionUnavailable" && error.reason === "no-session"
    const failure = missing ? { reason: noSession } : { rawError: error.message }
    return Effect.succeed({ ok: false, compacted: false, reason: missing ? noSession : error.message, failure })
  }),
)

/** Deletes the SDK state of a session that was reset or deleted. */
export const forgetSession = Effect.fnUntraced(
  function* ({ sessionId, agentId }: AgentHarnessResetParams, host: Host, plugin: PluginConfig) {
    if (!sessionId) return
    const where = homeOf({ agentId, config: yield* host.call(() => getRuntimeConfig()) }, plugin)
    const { home } = yield* (yield* Auth).resolve({ ...where, credential: { useLoggedInUser: true } })
    // The host tells us of every session, and most agents have no Copilot home to take a lock in.
    if ((yield* (yield* Bindings).peek({ id: sessionId, home })) !== emptyBinding)
      yield* forget({ ...where, conversation: sessionId })
  },
  Effect.scoped,
  Effect.timeout("15 seconds"),
  Effect.catchAll((error) => Effect.logWarning(`Could not delete a session's Copilot state: ${error.message}`)),
)
