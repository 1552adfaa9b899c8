import * as Effect from "effect/Effect"
import { type AccountModel, findModel, inTier } from "../../domain/account/Model.ts"
import { subscriptionOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { defined } from "../host/defined.ts"
import type { Host } from "../host/Host.ts"
import { catalog } from "../host/openclaw.ts"
import type { AgentHarnessModelCatalogParams as Params } from "../host/types.ts"
import { AccountModels } from "./AccountModels.ts"
import { isSubscription, subscriptionProvider as provider } from "./supports.ts"

/** Whether the host sends this model of the subscription to the plugin. */
export const runsHere = ({ config, agentId }: Pick<Params, "config" | "agentId">, modelId: string): boolean =>
  catalog.runtimeOf?.({ cfg: config, agentId, provider, modelId }) === "copilot"

const rowOf = ({ id, name, efforts, vision, contextWindow, promptLimit }: AccountModel) => ({
  id,
  name,
  provider,
  nativeRuntime: "copilot",
  reasoning: efforts.length > 0,
  // The host offers `xhigh` and `max` only where this lists them.
  compat: { supportedReasoningEfforts: [...efforts] },
  input: vision ? ["text" as const, "image" as const] : ["text" as const],
  ...defined({ contextWindow: contextWindow || undefined, contextTokens: promptLimit || undefined }),
})

/** The host's own provider lists all that GitHub does, which includes models that the runtime has retired. */
const rowsToHide = (params: Params, usable: ReadonlyArray<AccountModel>) => {
  const { config, agentId, agentDir } = params
  return (catalog.snapshot?.({ config, agentId, agentDir })?.entries ?? [])
    .filter((row) => isSubscription(row.provider) && !findModel(usable, row.id) && runsHere(params, row.id))
    .map(({ id, name }) => ({ id, name, provider, nativeRuntime: "copilot", status: "disabled" as const }))
}

/** The account's models, for the host's model picker. */
export const accountModels = Effect.fnUntraced(
  function* (params: Params, host: Host, plugin: PluginConfig) {
    // Someone who uses only BYOK has no account to ask.
    if (params.configuredModelRefs?.some((ref) => isSubscription(ref.provider)) === false) return []
    const models = yield* (yield* AccountModels).of(yield* subscriptionOf(params, host, plugin))
    const rows = models.map((model) => rowOf(inTier(model, plugin.contextTier)))
    // With no answer from the account, nothing says which of the host's rows are wrong.
    if (models.length === 0 || plugin.model) return rows
    return [...rows, ...(yield* host.call(() => rowsToHide(params, models)))]
  },
  Effect.catch((error) => Effect.as(Effect.logDebug(`There is no account to list models for: ${error.message}`), [])),
)
