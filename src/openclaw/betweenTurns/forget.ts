import * as Effect from "effect/Effect"
import { homeOf as homeFor } from "../../attempt/account.ts"
import { forget } from "../../conversation/edit.ts"
import { emptyBinding } from "../../domain/history/Binding.ts"
import { Bindings } from "../../services/Bindings.ts"
import { homeOf } from "../account/account.ts"
import { ChatPrefixes } from "../cache/ChatPrefixes.ts"
import type { PluginConfig } from "../config.ts"
import type { Host } from "../host/Host.ts"
import { agents } from "../host/openclaw.ts"
import type { AgentHarnessResetParams } from "../host/types.ts"
import { inMemory } from "../transcript/incognito.ts"

/** Deletes all that we keep of a session that was reset or deleted. */
export const forgetSession = Effect.fnUntraced(
  function* ({ sessionId, agentId }: AgentHarnessResetParams, host: Host, plugin: PluginConfig) {
    if (!sessionId) return
    const where = homeOf({ agentId, config: yield* host.call(() => agents.currentConfig?.()) }, plugin)
    const home = yield* homeFor(where)
    yield* (yield* ChatPrefixes).forget({ id: sessionId, home })
    const forgetting = forget({ id: sessionId, home }, { transcript: false })
    // The host tells us of every session, and most agents have no Copilot home to take a lock in.
    const onDisk = (yield* (yield* Bindings).peek({ id: sessionId, home })) !== emptyBinding
    yield* onDisk ? forgetting : inMemory(forgetting)
  },
  Effect.timeout("15 seconds"),
  Effect.catch((error) => Effect.logWarning(`Could not delete a session's Copilot state: ${error.message}`)),
)
