import * as Effect from "effect/Effect"
import { compact } from "../../attempt/compact.ts"
import { nothingToCompact } from "../../services/Sessions.ts"
import { Transcript } from "../../services/Transcript.ts"
import { modelInputOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { compactionHooks } from "../host/hooks.ts"
import type { Host } from "../host/Host.ts"
import type { AgentHarnessCompactParams, AgentHarnessCompactResult } from "../host/types.ts"
import { ledgerFor } from "../meter/record.ts"
import { configuredModel, withModelOverride } from "../models/endpoint.ts"
import { overTransport } from "../models/transport.ts"
import { bindingOf } from "../transcript/earlier.ts"
import { inMemoryIfIncognito } from "../transcript/incognito.ts"
import { hostTranscript, targetOf } from "../transcript/transcript.ts"

/** With this reason the host compacts the transcript itself. */
const noSession = "missing_thread_binding"

export const compactSession = Effect.fnUntraced(
  function* (given: AgentHarnessCompactParams, host: Host, plugin: PluginConfig) {
    const params = { ...given, provider: given.provider ?? given.runtimeModel?.provider }
    const chosen = params.runtimeModel ?? configuredModel(params.config, params.provider ?? "", params.model ?? "")
    const model = withModelOverride(params.config, chosen, plugin.model)
    const hooks = compactionHooks({ ...given, modelId: model.id }, host)
    const account = yield* modelInputOf(model, params, host, plugin)
    // Only a context engine sets an epoch, and the history that it chooses is never summarized.
    if ((yield* bindingOf(params, account)).epoch) return yield* nothingToCompact()
    const { summary, tokensBefore, tokensAfter } = yield* compact({
      ...account,
      conversation: params.sessionId,
      instructions: params.customInstructions,
      // The host sees a full context one turn late. By then a turn may have had a summary made.
      unlessJustCompacted: params.trigger === "budget",
      onCompaction: hooks,
      onCharge: (yield* ledgerFor(account, { sessionKey: params.sessionKey }))("compaction"),
    }).pipe(
      Effect.provideService(Transcript, hostTranscript(targetOf(params), host)),
      overTransport(model, account.endpoint, params, host),
    )
    const outcome: AgentHarnessCompactResult = {
      ok: true,
      compacted: true,
      result: { summary, tokensBefore, tokensAfter },
    }
    return outcome
  },
  (effect, params) => inMemoryIfIncognito(params.sessionKey)(effect),
  Effect.catch((error) => {
    const missing = error._tag === "SessionUnavailable" && error.reason === "no-session"
    const failure = missing ? { reason: noSession } : { rawError: error.message }
    return Effect.succeed({ ok: false, compacted: false, reason: missing ? noSession : error.message, failure })
  }),
)
