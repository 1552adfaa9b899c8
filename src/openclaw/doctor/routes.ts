import * as Result from "effect/Result"
import { targetOf } from "../../domain/account/Endpoint.ts"
import { asEndpointApi } from "../../domain/account/endpointApis.ts"
import type { ModelOverride } from "../config.ts"
import { agents, catalog } from "../host/openclaw.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { runsHere } from "../models/catalog.ts"
import { configuredModel, requestFlaw, withModelOverride } from "../models/endpoint.ts"
import { providerEntry } from "../models/provider.ts"
import { isSubscription, subscriptionProvider, supports } from "../models/supports.ts"

export interface Route {
  readonly provider: string
  readonly ref: string
  /** Why a turn on it would be refused. */
  readonly refusal: string | undefined
}

const isOurs = (entry: { readonly agentRuntime?: { readonly id?: string | undefined } | undefined } | undefined) =>
  entry?.agentRuntime?.id?.trim().toLowerCase() === "copilot"

const refsOf = (config: OpenClawConfig, agentId: string) => {
  const byModel = { ...config.agents?.defaults?.models, ...agents.settings(config, agentId)?.models }
  const byProvider = Object.entries(config.models?.providers ?? {}).flatMap(([id, provider]) => {
    const listed = provider.models ?? []
    if (listed.length === 0) return isOurs(provider) ? [`${id}/*`] : []
    return listed.filter((model) => isOurs(model.agentRuntime ? model : provider)).map((model) => `${id}/${model.id}`)
  })
  return new Set([
    ...Object.keys(byModel).filter((ref) => isOurs(byModel[ref])),
    ...byProvider.filter((ref) => !byModel[ref]?.agentRuntime),
  ])
}

const refusalOf = (config: OpenClawConfig, provider: string, id: string, owners: ReadonlyArray<string>) => {
  const entry = providerEntry(config, provider)
  const { api: apiName = entry?.api ?? "", baseUrl = entry?.baseUrl ?? "" } = configuredModel(config, provider, id)
  const verdict = supports({
    provider,
    requestedRuntime: "copilot",
    providerOwnerStatus: owners.length > 0 ? "owned" : "unowned",
    providerOwnerPluginIds: owners,
    modelProvider: { api: apiName, baseUrl },
  })
  if (!verdict.supported) return verdict.reason
  const api = asEndpointApi(apiName)
  if (isSubscription(provider) || !api) return undefined
  // Nothing here reads a secret: on the command line, the host has not resolved the references to them.
  const target = targetOf({ api, baseUrl, allowPrivateNetwork: entry?.request?.allowPrivateNetwork })
  return Result.isFailure(target) ? target.failure : requestFlaw(provider, baseUrl, entry?.request)
}

/** The models that the config sends to this runtime. */
export const routesOf = (config: OpenClawConfig, agentId: string): Array<Route> =>
  [...Map.groupBy(refsOf(config, agentId), (ref) => ref.split("/")[0] ?? "")].flatMap(([provider, refs]) => {
    const owners = catalog.ownersOf?.({ provider, config }) ?? []
    return refs.map((ref) => ({
      provider,
      ref,
      refusal: refusalOf(config, provider, ref.slice(provider.length + 1), owners),
    }))
  })

/** The subscription's models that the agent's config names and sends to this runtime, its default first. `*` is all. */
export const subscriptionModelsOf = (
  config: OpenClawConfig,
  agentId: string,
  override: ModelOverride | undefined,
): Array<string> => {
  if (typeof override === "object") return isSubscription(override.provider) ? [override.id] : []
  const routed = [...refsOf(config, agentId)].flatMap((ref) => {
    const [provider = "", ...id] = ref.split("/")
    return isSubscription(provider) ? id.join("/").trim() : []
  })
  if (override?.trim() && routed.length > 0)
    return [withModelOverride(config, configuredModel(config, subscriptionProvider, "auto"), override).id]
  const [own, defaults] = [agents.settings(config, agentId), config.agents?.defaults]
  // A model can be named in many settings: as the default, as a fallback, for heartbeats, for sub-agents.
  const settings = JSON.stringify([own?.model, defaults?.model, own, defaults])
  const named = [...settings.matchAll(new RegExp(`"\\s*${subscriptionProvider}/([^"@\\s]+)`, "gi"))]
    .map(([, id = ""]) => id)
    .filter((id) => runsHere({ config, agentId }, id))
  return [...new Set([...named, ...routed])]
}
