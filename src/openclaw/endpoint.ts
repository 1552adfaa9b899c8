import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import {
  type AgentHarnessAttemptParamsV2,
  getModelProviderRequestTransport,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import type { OpenClawConfig } from "openclaw/plugin-sdk/plugin-entry"
import { isNonSecretApiKeyMarker } from "openclaw/plugin-sdk/provider-auth"
import { fetchWithSsrFGuard, SsrFBlockedError } from "openclaw/plugin-sdk/ssrf-runtime"
import { type Endpoint, privateNetworkFix } from "../domain/Endpoint.ts"
import { asEndpointApi } from "../domain/endpointApis.ts"
import { AddressNotAllowed, httpClientFrom } from "../layers/proxy/httpClientFrom.ts"
import type { EndpointClient } from "../services/EndpointClient.ts"
import type { ModelOverride } from "./config.ts"
import { defined, type Loose } from "./defined.ts"
import { type Host, Refused } from "./host.ts"
import { routeFlaw } from "./supports.ts"

type Model = AgentHarnessAttemptParamsV2["model"]

/** The host's model, or as much of one as a caller gave. */
export type HostModel = Pick<Model, "provider" | "id"> & Partial<Model> & { readonly authHeader?: boolean }

/** An override that names the host's own provider keeps that provider's endpoint. */
export const overridden = (model: HostModel, override: ModelOverride | HostModel | undefined): HostModel => {
  if (override === undefined) return model
  if (typeof override === "string") return { ...model, id: override.trim().replace(`${model.provider}/`, "") }
  return override.provider === model.provider ? { ...model, ...override } : override
}

/** For the calls in which the host names a model and does not resolve it. */
export const configuredModel = (config: OpenClawConfig | undefined, provider: string, id: string): HostModel => {
  const entry = config?.models?.providers?.[provider]
  const { api, baseUrl, reasoning, maxTokens, contextWindow, headers } =
    entry?.models.find((model) => model.id === id) ?? {}
  const shared = Record.filter(entry?.headers ?? {}, (value) => typeof value === "string")
  return {
    provider,
    id,
    headers: { ...shared, ...headers },
    ...defined({ api, baseUrl, reasoning, maxTokens, contextWindow }),
  }
}

const authHeaders = (auth: NonNullable<ReturnType<typeof getModelProviderRequestTransport>>["auth"]) => {
  if (auth?.mode === "authorization-bearer") return { authorization: `Bearer ${auth.token}` }
  return auth?.mode === "header" ? { [auth.headerName]: `${auth.prefix ?? ""}${auth.value}` } : {}
}

const hasLimitField = Schema.is(
  Schema.Struct({ maxTokensField: Schema.Literal("max_tokens", "max_completion_tokens") }),
)
const decodeTuning = Schema.decodeUnknownOption(
  Schema.Struct({ temperature: Schema.optional(Schema.Number), maxTokens: Schema.optional(Schema.Number) }),
)

export type EndpointParams = Loose<
  Partial<Pick<AgentHarnessAttemptParamsV2, "config" | "agentId" | "contextTokenBudget" | "streamParams">>
>

export const endpointOf = (
  model: HostModel,
  key: string | undefined,
  { config, agentId, contextTokenBudget, streamParams }: EndpointParams,
): Effect.Effect<Endpoint, Refused> => {
  const provider = config?.models?.providers?.[model.provider]
  const request = getModelProviderRequestTransport(model)
  const { baseUrl = provider?.baseUrl ?? "", api: apiName = provider?.api ?? "" } = model
  const api = asEndpointApi(apiName)
  const flaw = routeFlaw(model.provider, { baseUrl, api: apiName, ...(request && { request }) })
  if (flaw || !api) return new Refused({ message: flaw ?? "" })

  const defaults = config?.agents?.defaults
  const agent = agentId ? config?.agents?.entries?.[agentId] : undefined
  const ref = `${model.provider}/${model.id}`
  const tuning = decodeTuning({
    ...defaults?.params,
    ...defaults?.models?.[ref]?.params,
    ...agent?.models?.[ref]?.params,
    ...agent?.params,
    ...defined({ ...streamParams }),
  })
  const { temperature, maxTokens = model.maxTokens } = tuning._tag === "Some" ? tuning.value : {}
  const headers: Record<string, string> = { ...model.headers, ...request?.headers, ...authHeaders(request?.auth) }
  return Effect.succeed({
    api,
    baseUrl,
    // For a keyless server the host makes up a marker.
    apiKey: key && !isNonSecretApiKeyMarker(key) ? Redacted.make(key) : undefined,
    authHeader: model.authHeader ?? provider?.authHeader,
    headers: Record.map(headers, (value) => Redacted.make(value)),
    allowPrivateNetwork: request?.allowPrivateNetwork ?? provider?.request?.allowPrivateNetwork,
    maxPromptTokens: contextTokenBudget ?? model.contextWindow,
    maxOutputTokens: maxTokens,
    maxTokensField: hasLimitField(model.compat) ? model.compat.maxTokensField : undefined,
    vision: model.input?.includes("image"),
    azureApiVersion: process.env["AZURE_OPENAI_API_VERSION"]?.trim() || undefined,
    extraBody: temperature === undefined ? undefined : { temperature },
  })
}

/** BYOK requests go out through the host's guarded fetch, so DNS pinning and the address policy stay the host's. */
export const guardedClient = (host: Host): typeof EndpointClient.Service => ({
  for: ({ allowPrivateNetwork = false }) =>
    httpClientFrom(async (url, { signal, body, method, headers: { "content-length": _, ...headers } }) => {
      try {
        const { response, release } = await host.enter(() =>
          fetchWithSsrFGuard({
            url: url.href,
            init: { method, headers, body: body ? new Uint8Array(body) : null },
            signal,
            policy: { allowPrivateNetwork },
            requireHttps: !allowPrivateNetwork,
            maxRedirects: 0,
            capture: false,
            auditContext: "copilot-byok",
          }),
        )
        if (signal.aborted) await release()
        else signal.addEventListener("abort", () => void release(), { once: true })
        return response
      } catch (error) {
        throw error instanceof SsrFBlockedError
          ? new AddressNotAllowed(`${error.message}. ${privateNetworkFix}`)
          : error
      }
    }),
})
