import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime"
import type { ReasoningEffort } from "../domain/Model.ts"
import type { HostModel } from "./endpoint.ts"
import { isSubscription } from "./supports.ts"

type ThinkLevel = AgentHarnessAttemptParamsV2["thinkLevel"]

const efforts: Record<ThinkLevel, ReasoningEffort | undefined> = {
  off: undefined,
  minimal: "low",
  low: "low",
  medium: "medium",
  adaptive: "medium",
  high: "high",
  xhigh: "xhigh",
  max: "xhigh",
  ultra: "xhigh",
}

/** On a subscription the core clamps the effort to what the account's model offers. On BYOK the config must say. */
export const effortOf = (level: ThinkLevel | undefined, model: HostModel): ReasoningEffort | undefined =>
  level && (isSubscription(model.provider) || model.reasoning) ? efforts[level] : undefined
