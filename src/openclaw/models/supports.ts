import { asEndpointApi, endpointApis } from "../../domain/account/endpointApis.ts"
import type { AgentHarnessSupport, AgentHarnessSupportContext } from "../host/types.ts"

export const subscriptionProvider = "github-copilot"

export const isSubscription = (provider: string): boolean => provider.trim().toLowerCase() === subscriptionProvider

/** An agent can name a model in many settings, so this looks at all of them. */
export const mentionsSubscription = ({ agents, models }: { agents?: unknown; models?: unknown }): boolean =>
  JSON.stringify([agents, models]).toLowerCase().includes(subscriptionProvider)

type Route = AgentHarnessSupportContext["modelProvider"]

/** Why our proxy cannot stand in for the host's own transport to this provider. */
export const routeFlaw = (provider: string, route: Route): string | undefined => {
  const setting = `models.providers.${provider}`
  if (!route?.baseUrl?.trim()) return `${setting} has no baseUrl. Set one.`
  return asEndpointApi(route.api)
    ? undefined
    : `${setting} has api "${route.api ?? ""}". Use one of: ${endpointApis.join(", ")}.`
}

const refusal = (context: AgentHarnessSupportContext): string | undefined => {
  const { provider, providerOwnerStatus = "unowned", providerOwnerPluginIds = [] } = context
  if (context.requestedRuntime.trim().toLowerCase() !== "copilot")
    return 'The copilot runtime is opt-in. Set agentRuntime: { id: "copilot" }.'
  if (isSubscription(provider)) return undefined
  if (providerOwnerStatus === "unowned") return routeFlaw(provider, context.modelProvider)
  const owners = providerOwnerPluginIds.join(", ")
  return `The provider "${provider}" belongs to another plugin (${owners}). Add its endpoint under models.providers with an id of your own.`
}

/** The host asks this many times a turn, so it is pure and cheap. */
export const supports = (context: AgentHarnessSupportContext): AgentHarnessSupport => {
  const reason = refusal(context)
  return reason ? { supported: false, reason } : { supported: true, priority: 100 }
}
