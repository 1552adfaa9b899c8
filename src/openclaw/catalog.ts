import * as Effect from "effect/Effect"
import type { AgentHarnessModelCatalogParams, AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness-runtime"
import { ensureAuthProfileStore, resolveAuthProfileOrder } from "openclaw/plugin-sdk/provider-auth"
import { leaseRuntime } from "../attempt/upkeep.ts"
import { sessionToken } from "../domain/Identity.ts"
import { type AccountParams, credentialOf, homeOf } from "./account.ts"
import type { PluginConfig } from "./config.ts"
import { defined } from "./defined.ts"
import type { Host } from "./host.ts"
import { isSubscription, subscriptionProvider as provider } from "./supports.ts"

// What the account offers: its models for the picker, and its quota for the usage view.

/** The auth profile that the host would try first for a turn. */
export const firstProfile = ({ config, agentDir }: Pick<AgentHarnessModelCatalogParams, "config" | "agentDir">): string | undefined =>
  resolveAuthProfileOrder({ cfg: config, provider, store: ensureAuthProfileStore(agentDir, { allowKeychainPrompt: false, readOnly: true }) })[0]

const lease = Effect.fnUntraced(function* (params: AccountParams, host: Host, plugin: PluginConfig) {
  const { identity, runtime } = yield* leaseRuntime({ ...homeOf(params, plugin), credential: yield* credentialOf(params, host, plugin) })
  return { runtime, token: sessionToken(identity) }
})

export const accountModels = Effect.fnUntraced(
  function* (params: AgentHarnessModelCatalogParams, host: Host, plugin: PluginConfig) {
    // Someone who uses only BYOK has no account to ask.
    if (params.configuredModelRefs?.some((ref) => isSubscription(ref.provider)) === false) return []
    const authProfileId = yield* host.call(() => firstProfile(params))
    const { runtime, token } = yield* lease({ ...params, authProfileId }, host, plugin)
    return (yield* runtime.models(token)).map(({ id, name, efforts, vision, contextWindow, promptLimit }) => ({
      id,
      name,
      provider,
      nativeRuntime: "copilot",
      reasoning: efforts.length > 0,
      input: vision ? ["text" as const, "image" as const] : ["text" as const],
      ...defined({ contextWindow: contextWindow || undefined, contextTokens: promptLimit || undefined }),
    }))
  },
  Effect.scoped,
  Effect.timeout("20 seconds"),
  Effect.catchAll((error) => Effect.as(Effect.logDebug(`Could not list the account's models: ${error.message}`), [])),
)

type UsageContext = Parameters<NonNullable<AgentHarnessV2["fetchUsageSnapshot"]>>[0]

const quotaLabels: Record<string, string> = { premium_interactions: "Premium", chat: "Chat", completions: "Completions" }

export const accountUsage = Effect.fnUntraced(
  function* (context: UsageContext, host: Host, plugin: PluginConfig) {
    const { runtime, token } = yield* lease(context, host, plugin)
    const windows = (yield* runtime.quotas(token).pipe(Effect.timeout(context.timeoutMs))).map(({ name, usedPercent, resetDate }) => ({
      label: quotaLabels[name] ?? name,
      usedPercent,
      ...defined({ resetAt: Date.parse(resetDate ?? "") || undefined }),
    }))
    return { provider, displayName: "Copilot", windows }
  },
  Effect.scoped,
  Effect.catchAll((error) => Effect.succeed({ provider, displayName: "Copilot", windows: [], error: error.message })),
)
