import * as Effect from "effect/Effect"
import type { AgentHarnessModelCatalogParams } from "openclaw/plugin-sdk/agent-harness-runtime"
import { credentialOf, homeOf } from "./account.ts"
import { AccountModels } from "./AccountModels.ts"
import type { PluginConfig } from "./config.ts"
import { defined } from "./defined.ts"
import type { Host } from "./host.ts"
import { firstProfile } from "./profiles.ts"
import { isSubscription, subscriptionProvider as provider } from "./supports.ts"

/** The account's models, for the host's model picker. */
export const accountModels = Effect.fnUntraced(
  function* (params: AgentHarnessModelCatalogParams, host: Host, plugin: PluginConfig) {
    // Someone who uses only BYOK has no account to ask.
    if (params.configuredModelRefs?.some((ref) => isSubscription(ref.provider)) === false) return []
    const { config, agentDir } = params
    const authProfileId = yield* host.call(() => firstProfile(params))
    const credential = yield* credentialOf({ config, agentDir, authProfileId }, host, plugin)
    const models = yield* (yield* AccountModels).of({ ...homeOf(params, plugin), credential })
    return models.map(({ id, name, efforts, vision, contextWindow, promptLimit }) => ({
      id,
      name,
      provider,
      nativeRuntime: "copilot",
      reasoning: efforts.length > 0,
      input: vision ? ["text" as const, "image" as const] : ["text" as const],
      ...defined({ contextWindow: contextWindow || undefined, contextTokens: promptLimit || undefined }),
    }))
  },
  Effect.catchAll((error) =>
    Effect.as(Effect.logDebug(`There is no account to list models for: ${error.message}`), []),
  ),
)
