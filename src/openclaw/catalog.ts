import * as Effect from "effect/Effect"
import type { AgentHarnessModelCatalogParams } from "openclaw/plugin-sdk/agent-harness-runtime"
import { ensureAuthProfileStore, resolveAuthProfileOrder } from "openclaw/plugin-sdk/provider-auth"
import { credentialOf, homeOf } from "./account.ts"
import { AccountModels } from "./AccountModels.ts"
import type { PluginConfig } from "./config.ts"
import { defined } from "./defined.ts"
import type { Host } from "./host.ts"
import { isSubscription, subscriptionProvider as provider } from "./supports.ts"

/** The auth profile that the host would try first for a turn. */
export const firstProfile = ({
  config,
  agentDir,
}: Pick<AgentHarnessModelCatalogParams, "config" | "agentDir">): string | undefined =>
  resolveAuthProfileOrder({
    cfg: config,
    provider,
    store: ensureAuthProfileStore(agentDir, { allowKeychainPrompt: false, readOnly: true }),
  })[0]

/** The account's models, for the host's model picker. */
export const accountModels = Effect.fnUntraced(
  function* (params: AgentHarnessModelCatalogParams, host: Host, plugin: PluginConfig) {
    // Someone who uses only BYOK has no account to ask.
    if (params.configuredModelRefs?.some((ref) => isSubscription(ref.provider)) === false) return []
    const authProfileId = yield* host.call(() => firstProfile(params))
    const credential = yield* credentialOf({ ...params, authProfileId }, host, plugin)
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
