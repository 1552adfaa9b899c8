import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { Endpoint } from "../../domain/account/Endpoint.ts"
import { asEndpointApi } from "../../domain/account/endpointApis.ts"
import { type CacheRetention, cacheRetentions } from "../../domain/cache/Rhythm.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import type { ModelOverride } from "../config.ts"
import { refusalFor } from "../host/capabilities.ts"
import { defined, type Loose } from "../host/defined.ts"
import { Refused } from "../host/Host.ts"
import { network } from "../host/openclaw.ts"
import type { AgentHarnessAttemptParamsV2, OpenClawConfig, ProviderRequest } from "../host/types.ts"
import { requestFields } from "./modelParams.ts"
import {
  type HostChoice,
  isHostsChoice,
  isSameProvider,
  providerEntry,
  type ProviderEntry,
  providerKey,
} from "./provider.ts"
import { routeFlaw } from "./supports.ts"

type Model = AgentHarnessAttemptParamsV2["model"]

/** The host's model, or as much of one as a caller gave. */
export type HostModel = Pick<Model, "provider" | "id"> & Partial<Model> & { readonly authHeader?: boolean }

/** For the calls in which the host names a model and does not resolve it. */
export const configuredModel = (config: OpenClawConfig | undefined, provider: string, id: string): HostModel => {
  const entry = providerEntry(config, provider)
  const { api, baseUrl, reasoning, maxTokens, contextWindow, headers } =
    entry?.models?.find((model) => model.id === id) ?? {}
  const shared = Record.filter(entry?.headers ?? {}, (value) => typeof value === "string")
  return {
    provider: providerKey(config, provider).trim(),
    id,
    headers: { ...shared, ...headers },
    ...defined({ api, baseUrl, reasoning, maxTokens, contextWindow }),
  }
}

/**
 * A string is a model of the same provider, even with a slash in it, as `meta/llama` has.
 * An override that names another provider starts from that one's config, and keeps nothing of `model`.
 */
export const withModelOverride = (
  config: OpenClawConfig | undefined,
  model: HostModel,
  override: ModelOverride | HostModel | undefined,
): HostModel => {
  if (override === undefined) return model
  if (typeof override === "string") {
    const [prefix = "", ...rest] = override.split("/")
    const prefixed = rest.length > 0 && isSameProvider(config, prefix, model.provider)
    return { ...model, id: (prefixed ? rest.join("/") : override).trim() }
  }
  const base = isSameProvider(config, override.provider, model.provider)
    ? model
    : configuredModel(config, override.provider, override.id)
  return { ...base, ...override, provider: base.provider, headers: { ...base.headers, ...override.headers } }
}

/** The model of a turn: the host's own, which alone has a `cost`, or else what a caller gave in its place. */
export const attemptModel = (
  params: HostChoice & { readonly provider: string; readonly modelId: string },
  given: ModelOverride | HostModel | undefined,
): HostModel => {
  const { config, provider, modelId } = params
  if (typeof given !== "object") return withModelOverride(config, configuredModel(config, provider, modelId), given)
  const configured = configuredModel(config, given.provider, given.id)
  if (!("cost" in given)) return withModelOverride(config, configured, given)
  if (isHostsChoice(params, given.provider)) return given
  // A copy of the host's model under another provider's name still has the first one's URL, and its key in a header.
  return providerEntry(config, given.provider) ? configured : { ...given, headers: {} }
}

/** The provider's `request` settings. The host hides them in its model, and a copy of that model takes them along. */
export const requestOf = (model: HostModel, params: HostChoice): Effect.Effect<ProviderRequest | undefined, Refused> =>
  Effect.try({
    try: () =>
      (isHostsChoice(params, model.provider) ? network.requestOfModel(model) : undefined) ??
      network.requestOfConfig(providerEntry(params.config, model.provider)?.request),
    catch: (error) => new Refused({ message: `models.providers.${model.provider}: ${messageOf(error)}` }),
  })

/** The settings that the host's fetch throws on. The runtime would try such a request again and again. */
export const requestFlaw = (
  provider: string,
  baseUrl: string,
  request: ProviderEntry["request"],
): string | undefined => {
  const setting = `models.providers.${provider}.request`
  if (request?.tls?.insecureSkipVerify || request?.proxy?.tls?.insecureSkipVerify)
    return `OpenClaw does not allow insecureSkipVerify in ${setting}. Give the server's CA as tls.ca instead.`
  return request?.proxy?.mode === "explicit-proxy" && URL.parse(baseUrl)?.protocol === "http:"
    ? `OpenClaw sends only HTTPS through ${setting}.proxy. Remove it, or use an https baseUrl.`
    : undefined
}

const authHeaders = (auth: ProviderRequest["auth"]) => {
  if (auth?.mode === "authorization-bearer") return { authorization: `Bearer ${auth.token}` }
  return auth?.mode === "header" ? { [auth.headerName]: `${auth.prefix ?? ""}${auth.value}` } : {}
}

const hasLimitField = Schema.is(
  Schema.Struct({ maxTokensField: Schema.Literals(["max_tokens", "max_completion_tokens"]) }),
)

export type EndpointParams = HostChoice &
  Loose<Partial<Pick<AgentHarnessAttemptParamsV2, "agentId" | "contextTokenBudget" | "streamParams">>>

/** The `params` that the config has for a model. A later layer wins. */
const paramsOf = (model: HostModel, { config, agentId, streamParams }: EndpointParams) => {
  const defaults = config?.agents?.defaults
  const agent = agentId ? config?.agents?.entries?.[agentId] : undefined
  const ref = `${model.provider}/${model.id}`
  return [defaults?.params, defaults?.models?.[ref]?.params, agent?.models?.[ref]?.params, agent?.params, streamParams]
}

/** As on the built-in runtime, a value that is none of the three is passed over. */
export const cacheRetentionOf = (model: HostModel, params: EndpointParams): CacheRetention | undefined =>
  paramsOf(model, params)
    .map((layer: Readonly<Record<string, unknown>> | undefined) => layer?.["cacheRetention"])
    .map((given) => cacheRetentions.find((each) => typeof given === "string" && each === given.trim().toLowerCase()))
    .findLast(Boolean)

export const endpointOf = Effect.fnUntraced(function* (
  model: HostModel,
  key: string | undefined,
  params: EndpointParams,
) {
  yield* refusalFor("byok") ?? Effect.void
  const { config, contextTokenBudget } = params
  const provider = providerEntry(config, model.provider)
  const request = yield* requestOf(model, params)
  const { baseUrl = provider?.baseUrl ?? "", api: apiName = provider?.api ?? "" } = model
  const api = asEndpointApi(apiName)
  const flaw = routeFlaw(model.provider, { baseUrl, api: apiName }) ?? requestFlaw(model.provider, baseUrl, request)
  if (flaw || !api) return yield* new Refused({ message: flaw ?? "" })

  const { maxTokens = model.maxTokens, extraBody } = requestFields(api, paramsOf(model, params), model.compat)
  const headers: Record<string, string> = { ...model.headers, ...request?.headers, ...authHeaders(request?.auth) }
  const endpoint: Endpoint = {
    api,
    baseUrl,
    // For a keyless server the host makes up a marker.
    apiKey: key && !network.isPlaceholderKey(key) ? Redacted.make(key) : undefined,
    authHeader: model.authHeader ?? provider?.authHeader,
    headers: Record.map(headers, (value) => Redacted.make(value)),
    allowPrivateNetwork: request?.allowPrivateNetwork ?? provider?.request?.allowPrivateNetwork,
    maxPromptTokens: contextTokenBudget ?? model.contextWindow,
    maxOutputTokens: maxTokens,
    maxTokensField: hasLimitField(model.compat) ? model.compat.maxTokensField : undefined,
    vision: model.input?.includes("image"),
    azureApiVersion: process.env["AZURE_OPENAI_API_VERSION"]?.trim() || undefined,
    extraBody,
  }
  return endpoint
})
