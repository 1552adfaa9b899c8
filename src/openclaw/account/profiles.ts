import { defined } from "../host/defined.ts"
import { accounts } from "../host/openclaw.ts"
import type { AgentHarnessAttemptParamsV2 } from "../host/types.ts"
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

const storeOf = async (agentDir: string | undefined) =>
  accounts.store(agentDir, { allowKeychainPrompt: false, readOnly: true })

/** The subscription's auth profiles, in the order in which the host tries them. */
const profilesOf = async ({ config, agentDir }: AuthParams) => {
  const store = await storeOf(agentDir)
  return accounts.order({ ...defined({ cfg: config }), provider: subscriptionProvider, store }).map((id) => {
    const { blockedUntil = 0, cooldownUntil = 0, disabledUntil = 0, ...why } = store.usageStats?.[id] ?? {}
    const until = new Date(Math.max(blockedUntil, cooldownUntil, disabledUntil))
    return { id, until, paused: until.getTime() > Date.now(), reason: why.disabledReason ?? why.cooldownReason }
  })
}

/** The auth profiles that the host leaves unused for a while after a failure. */
export const pausedProfiles = async (params: AuthParams): ReturnType<typeof profilesOf> =>
  (await profilesOf(params)).filter(({ paused }) => paused)

/** The token that a profile refers to. The host resolves those when it starts to run turns, and not for a command. */
export const referredToken = async ({ config = {}, agentDir }: AuthParams, id: string): Promise<string | undefined> => {
  const profile = (await storeOf(agentDir)).profiles[id]
  if (profile?.type !== "token") return undefined
  const path = `authProfiles.${id}.tokenRef`
  return accounts.referredSecret?.({ config, env: process.env, value: profile.tokenRef, path })
}

/** Undefined if the call names no profile, or one that is not stored. */
const ownsProfile = async (provider: string, { config, agentDir, authProfileId: id, authProfileStore }: AuthParams) => {
  const profile = id ? (authProfileStore?.profiles[id] ?? (await storeOf(agentDir)).profiles[id]) : undefined
  if (!profile) return undefined
  const owner = accounts.providerOf(profile.provider, defined({ config, storedCredential: true }))
  return owner === accounts.providerOf(provider, defined({ config }))
}

/**
 * The host's lookup returns a named profile's secret whichever provider it is asked about, so the owner is checked
 * here. What is not this provider's is left out, and the lookup then finds the provider's own.
 */
export const authFor = async (provider: string, params: AuthParams): Promise<Required<HostAuth>> => {
  const chosen = isHostsChoice(params, provider)
  if ((await ownsProfile(provider, params)) ?? chosen) {
    const { authProfileId, authProfileStore, resolvedApiKey } = params
    // The host's store holds the chosen provider's profiles alone.
    return chosen
      ? { authProfileId, authProfileStore, resolvedApiKey }
      : { authProfileId, authProfileStore: undefined, resolvedApiKey: undefined }
  }
  // A GitHub token is looked up only by its profile, because the host would read the environment in another order.
  const authProfileId = isSubscription(provider) ? (await profilesOf(params))[0]?.id : undefined
  return { authProfileId, authProfileStore: undefined, resolvedApiKey: undefined }
}

/** Besides the profile that pays, which need not be the one that the chat names. */
export const hasOtherAccount = async (params: AuthParams, paying: string): Promise<boolean> =>
  (await profilesOf(params)).some(({ id, paused }) => id !== paying && !paused)
