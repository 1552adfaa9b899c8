import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime"
import { resolveProfileUnusableUntilForDisplay, resolveProviderIdForAuth } from "openclaw/plugin-sdk/agent-runtime"
import { ensureAuthProfileStore, resolveAuthProfileOrder } from "openclaw/plugin-sdk/provider-auth"
import { resolveRequiredConfiguredSecretRefInputString } from "openclaw/plugin-sdk/secret-input-runtime"
import { defined } from "../host/defined.ts"
import { type HostChoice, isHostsChoice } from "../models/provider.ts"
import { isSubscription, subscriptionProvider } from "../models/supports.ts"

// This file decides which of the credentials that come with a call may be sent to a given provider.

export interface HostAuth {
  readonly authProfileId?: string | undefined
  readonly authProfileStore?: AgentHarnessAttemptParamsV2["authProfileStore"] | undefined
  readonly resolvedApiKey?: string | undefined
}

export interface AuthParams extends HostChoice, HostAuth {
  readonly agentDir?: string | undefined
}

const storeOf = (agentDir: string | undefined) =>
  ensureAuthProfileStore(agentDir, { allowKeychainPrompt: false, readOnly: true })

/** The subscription's auth profiles, in the order in which the host tries them. */
const profilesOf = ({ config, agentDir }: AuthParams) => {
  const store = storeOf(agentDir)
  return resolveAuthProfileOrder({ ...defined({ cfg: config }), provider: subscriptionProvider, store }).map((id) => {
    const { disabledReason, cooldownReason } = store.usageStats?.[id] ?? {}
    const until = new Date(resolveProfileUnusableUntilForDisplay(store, id) ?? 0)
    return { id, until, paused: until.getTime() > Date.now(), reason: disabledReason ?? cooldownReason }
  })
}

const firstProfile = (params: AuthParams): string | undefined => profilesOf(params)[0]?.id

/** The auth profiles that the host leaves unused for a while after a failure. */
export const pausedProfiles = (params: AuthParams): ReturnType<typeof profilesOf> =>
  profilesOf(params).filter(({ paused }) => paused)

/** The token that a profile refers to. The host resolves those when it starts to run turns, and not for a command. */
export const referredToken = async ({ config = {}, agentDir }: AuthParams, id: string): Promise<string | undefined> => {
  const profile = storeOf(agentDir).profiles[id]
  if (profile?.type !== "token") return undefined
  const path = `authProfiles.${id}.tokenRef`
  return resolveRequiredConfiguredSecretRefInputString({ config, env: process.env, value: profile.tokenRef, path })
}

export const hasOtherAccount = (params: AuthParams): boolean =>
  profilesOf(params).some(({ id, paused }) => id !== params.authProfileId && !paused)

/** Undefined if the call names no profile, or one that is not stored. */
const ownsProfile = (provider: string, { config, agentDir, authProfileId: id, authProfileStore }: AuthParams) => {
  const profile = id ? (authProfileStore?.profiles[id] ?? storeOf(agentDir).profiles[id]) : undefined
  if (!profile) return undefined
  const owner = resolveProviderIdForAuth(profile.provider, defined({ config, storedCredential: true }))
  return owner === resolveProviderIdForAuth(provider, defined({ config }))
}

/**
 * The host's lookup returns a named profile's secret whichever provider it is asked about, so the owner is checked
 * here. What is not this provider's is left out, and the lookup then finds the provider's own.
 */
export const authFor = (provider: string, params: AuthParams): Required<HostAuth> => {
  const chosen = isHostsChoice(params, provider)
  if (ownsProfile(provider, params) ?? chosen) {
    const { authProfileId, authProfileStore, resolvedApiKey } = params
    // The host's store holds the chosen provider's profiles alone.
    return chosen
      ? { authProfileId, authProfileStore, resolvedApiKey }
      : { authProfileId, authProfileStore: undefined, resolvedApiKey: undefined }
  }
  // A GitHub token is looked up only by its profile, because the host would read the environment in another order.
  const authProfileId = isSubscription(provider) ? firstProfile(params) : undefined
  return { authProfileId, authProfileStore: undefined, resolvedApiKey: undefined }
}
