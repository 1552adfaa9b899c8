import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { homedir } from "node:os"
import { join } from "node:path"
import { chooseHome, type CredentialInput, folderFor, type HomeInput } from "../../domain/account/Identity.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import type { PluginConfig } from "../config.ts"
import { type Host, Refused } from "../host/Host.ts"
import { accounts, agents } from "../host/openclaw.ts"
import { cacheRetentionOf, endpointOf, type EndpointParams, type HostModel } from "../models/endpoint.ts"
import { isSubscription, subscriptionProvider } from "../models/supports.ts"
import { githubHostOf, readProfileKey } from "./githubHost.ts"
import { authFor, type AuthParams, referredToken } from "./profiles.ts"

/** What the host's calls have in common, and what a caller of `runCopilotAttempt` may add, about who pays. */
interface AccountParams extends EndpointParams, AuthParams {
  readonly copilotHome?: string | undefined
  readonly useLoggedInUser?: boolean | undefined
  readonly gitHubToken?: string | Redacted.Redacted | undefined
  readonly profileId?: string | undefined
  readonly profileVersion?: string | undefined
}

export const homeOf = (
  { config, agentId = "main", agentDir, copilotHome }: AccountParams,
  plugin: PluginConfig,
): HomeInput => ({
  agentId,
  agentDir: agentDir ?? (config && agents.folder(config, agentId)),
  copilotHome:
    copilotHome ?? (plugin.copilotHome?.trim() ? join(plugin.copilotHome.trim(), folderFor(agentId)) : undefined),
})

export const homeDirOf = (params: AccountParams, plugin: PluginConfig): string =>
  chooseHome(homeOf(params, plugin), homedir())

const secret = (value: string | Redacted.Redacted | undefined) =>
  typeof value === "string" ? Redacted.make(value) : value

/** Under `authBootstrap: "harness"` the host names the profile and leaves the lookup to us. */
const lookUp = (provider: string, { config, agentDir, authProfileId, authProfileStore }: AccountParams, host: Host) =>
  host.call((signal) =>
    accounts.secret({
      provider,
      signal,
      ...(config && { cfg: config }),
      ...(agentDir && { agentDir }),
      ...(authProfileStore && { store: authProfileStore }),
      ...(authProfileId && { profileId: authProfileId, lockedProfile: true }),
    }),
  )

const keyOfProfile = Effect.fnUntraced(function* (id: string, params: AccountParams, host: Host) {
  if (params.resolvedApiKey) return params.resolvedApiKey
  const found = yield* lookUp(subscriptionProvider, params, host).pipe(Effect.orElseSucceed(() => undefined))
  // The lookup may fall back to another account's token, which must never pay for this one's turn.
  return found?.profileId === id ? found.apiKey : undefined
})

/** `key` is that of the profile that `params` names. */
const credentialOf = Effect.fnUntraced(function* (
  params: AccountParams,
  key: string | undefined,
  plugin: PluginConfig,
) {
  const { authProfileId: id, gitHubToken, useLoggedInUser = plugin.useLoggedInUser } = params
  const { token, githubDomain } = readProfileKey(key)
  const profilePays = !useLoggedInUser && gitHubToken === undefined
  return {
    useLoggedInUser,
    gitHubToken: secret(gitHubToken),
    profileId: params.profileId,
    profileVersion: params.profileVersion,
    profile: id ? { id, token: secret(token) } : undefined,
    useEnvironment: true,
    githubHost: yield* githubHostOf(params.config, profilePays ? githubDomain : undefined),
  } satisfies CredentialInput
})

/**
 * An agent's subscription outside a turn: that of the profile given if it is the provider's, else the host's first
 * choice.
 */
export const subscriptionOf = Effect.fnUntraced(function* (given: AccountParams, host: Host, plugin: PluginConfig) {
  const home = homeOf(given, plugin)
  const asked = { config: given.config, agentDir: home.agentDir, authProfileId: given.authProfileId }
  const { authProfileId: id } = yield* host.call(() => authFor(subscriptionProvider, asked))
  const params = { ...asked, authProfileId: id }
  const key =
    id &&
    ((yield* keyOfProfile(id, params, host)) ??
      (yield* host.call(() => referredToken(params, id)).pipe(Effect.orElseSucceed(() => undefined))))
  return { ...home, credential: yield* credentialOf(params, key, plugin) }
})

const isKeyless = Schema.is(Schema.Struct({ code: Schema.Literal("missing-provider-auth") }))

const keyOf = (provider: string, params: AccountParams, host: Host) =>
  params.resolvedApiKey
    ? Effect.succeed(params.resolvedApiKey)
    : lookUp(provider, params, host).pipe(
        Effect.map(({ apiKey }) => apiKey),
        Effect.catch(({ cause, message }) =>
          isKeyless(cause)
            ? Effect.succeed(undefined)
            : new Refused({ message: `The API key of ${provider} cannot be read. ${message}` }),
        ),
      )

/** A model and its own provider's account, in the core's terms. */
export const modelInputOf = Effect.fnUntraced(function* (
  model: HostModel,
  given: AccountParams & { readonly provider: string | undefined },
  host: Host,
  plugin: PluginConfig,
) {
  const params = { ...given, ...(yield* host.call(() => authFor(model.provider, given))) }
  const { authProfileId: id } = params
  const payer = isSubscription(model.provider)
    ? {
        credential: yield* credentialOf(params, id && (yield* keyOfProfile(id, params, host)), plugin),
        contextTier: plugin.contextTier,
        autoTier: plugin.autoTier,
      }
    : { endpoint: yield* endpointOf(model, yield* keyOf(model.provider, params, host), params) }
  const input: ModelInput = {
    ...homeOf(params, plugin),
    ...payer,
    model: model.id,
    cacheRetention: cacheRetentionOf(model, params),
  }
  return input
})
