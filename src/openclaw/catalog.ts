import * as Effect from "effect/Effect"
import type { AgentHarnessModelCatalogParams } from "openclaw/plugin-sdk/agent-harness-runtime"
import { subscriptionOf } from "./account.ts"
import { AccountModels } from "./AccountModels.ts"
import type { PluginConfig } from "./config.ts"
import { defined } from "./defined.ts"
import type { Host } from "./host.ts"
import { isSubscription, subscriptionProvider as provider } from "./supports.ts"

/** The account's models, for the host's model picker. */
export const accountModels = Effect.fnUntraced(
  function* (params: AgentHarnessModelCatalogParams, host: Host, plugin: PluginConfig) {
    // Someone who uses only BYOK has no account to ask.
    if (params.configuredModelRefs?.some((ref) => isSubscription(ref.provider)) === false) return []
    const models = yield* (yield* AccountModels).of(yield* subscriptionOf(params, host, plugin))
    return models.map(({ id, name, efforts, vision, contextWindow, promptLimit }) => ({
      id,
      name,
      provider,
      nativeRuntime: "copilot",
      reasoning: efforts.length > 0,
      // The host offers `xhigh` and `max` only where this lists them.
      compat: { supportedReasoningEfforts: [...efforts] },
      input: vision ? ["text" as const, "image" as const] : ["text" as const],
      ...defined({ contextWindow: contextWindow || undefined, contextTokens: promptLimit || undefined }),
    }))
  },
  Effect.catchAll((error) =>
    Effect.as(Effect.logDebug(`There is no account to list models for: ${error.message}`), []),
  ),
)
