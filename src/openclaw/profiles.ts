import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime"
import { resolveProviderIdForAuth } from "openclaw/plugin-sdk/agent-runtime"
import { ensureAuthProfileStore, resolveAuthProfileOrder } from "openclaw/plugin-sdk/provider-auth"
import { defined } from "./defined.ts"
import { type HostChoice, isHostsChoice } from "./provider.ts"
import { isSubscription, subscriptionProvider } from "./supports.ts"

// Which of the credentials that come with a call a provider may have.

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

/** The auth profile that the host would try first for a subscription turn. */
export const firstProfile = ({ config, agentDir }: AuthParams): string | undefined =>
  resolveAuthProfileOrder({ ...defined({ cfg: config }), provider: subscriptionProvider, store: storeOf(agentDir) })[0]

/** Undefined if the call names no profile, or one that is not stored. */
const ownsProfile = (provider: string, { config, agentDir, authProfileId: id, authProfileStore }: AuthParams) => {
  const profile = id ? (authProfileStore?.profiles[id] ?? storeOf(agentDir).profiles[id]) : undefined
  if (!profile) return undefined
  const owner = resolveProviderIdForAuth(profile.provider, defined({ config, storedCredential: true }))
  return owner === resolveProviderIdForAuth(provider, defined({ config }))
}

/**
 * The host's lookup returns a named profile's secret whichever provider it is asked about, so the owner is checked here.
 * What is not this provider's is left out, and the lookup then finds the provider's own.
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
