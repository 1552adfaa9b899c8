import type { ReasoningEffort } from "../../domain/account/Model.ts"
import type { AgentHarnessAttemptParamsV2 } from "../host/types.ts"
import type { HostModel } from "./endpoint.ts"
import { isSubscription } from "./supports.ts"

type ThinkLevel = AgentHarnessAttemptParamsV2["thinkLevel"]

const efforts: Record<ThinkLevel, ReasoningEffort> = {
  off: "none",
  minimal: "minimal",
  low: "low",
  medium: "medium",
  adaptive: "medium",
  high: "high",
  xhigh: "xhigh",
  max: "max",
  ultra: "max",
}

/**
 * We cannot tell if an endpoint takes `none` or `minimal`, so neither is sent. The host offers `max` only where the
 * model's config lists it.
 */
const onByok: Record<ThinkLevel, ReasoningEffort | undefined> = { ...efforts, off: undefined, minimal: "low" }

/** On a subscription the core clamps the effort to what the account's model offers. On BYOK the config must say. */
export const effortOf = (level: ThinkLevel | undefined, model: HostModel): ReasoningEffort | undefined => {
  if (!level) return undefined
  if (isSubscription(model.provider)) return efforts[level]
  return model.reasoning ? onByok[level] : undefined
}
