import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { RuntimeLost } from "../../services/CopilotSdk.ts"
import { defined } from "../host/defined.ts"
import type { AgentHarnessAttemptParamsV2, AgentHarnessAttemptResult } from "../host/types.ts"
import { all, type Facts, has } from "./Fact.ts"

export type RunParams = Pick<
  AgentHarnessAttemptParamsV2,
  "isFinalFallbackAttempt" | "permissionChange" | "senderIsOwner" | "chatType"
>

/** A longer wait is a used-up allowance, which the user should hear of. */
const longestWaitSeconds = 3600

/** Whether every tool call has a stored result. If one has none, the next attempt's model would call it again. */
const areCallsKept = (facts: Facts) => {
  const stored = all(facts, "Stored").filter(({ message }) => message.role === "toolResult")
  const copied = all(facts, "Copied").flatMap(({ rows }) => rows.filter(({ role }) => role === "tool"))
  return stored.length + copied.length >= all(facts, "ToolStarted").filter(({ call }) => !call.parentId).length
}

/** How often the host may try this model again. Undefined leaves that to the host, as the built-in runtime does. */
const retriesAfter = (error: ModelCallFailed | RuntimeLost, hasFallback: boolean, replaySafe: boolean) => {
  // The turn has had several runtimes already.
  if (error instanceof RuntimeLost) return 0
  // After a timeout the host tries the fallback only if the attempt was safe to replay. So one that was not gets one
  // retry, which starts with no tool calls of its own.
  if (error.reason === "stalled") return replaySafe ? 0 : 1
  // The runtime has already tried the call several times, or been told to wait longer than the operator allows.
  return hasFallback || (error.retryAfterSeconds ?? 0) >= longestWaitSeconds ? 0 : undefined
}

/** What the host needs to decide between waiting, another model and giving up. */
export const recoveryFrom = (
  error: unknown,
  facts: Facts,
  { isFinalFallbackAttempt, permissionChange }: RunParams,
  replaySafe: boolean,
): Pick<AgentHarnessAttemptResult, "currentAttemptReplayMetadata" | "providerRetryMaxRetries"> => {
  const mayRecover = error instanceof ModelCallFailed || error instanceof RuntimeLost
  if (!mayRecover || !areCallsKept(facts)) return { providerRetryMaxRetries: 0 }
  // The host would start a fallback with the permissions that the run began with.
  const mayMoveOn = permissionChange?.notice === undefined
  // The host does not change the model once the user has had a part of the reply.
  const hasFallback = mayMoveOn && isFinalFallbackAttempt === false && !has(facts, "BlockSent")
  return defined({
    providerRetryMaxRetries: retriesAfter(error, hasFallback, replaySafe),
    // The host changes the model or the account only if this says that no tool would run twice.
    currentAttemptReplayMetadata: { replaySafe: mayMoveOn, hadPotentialSideEffects: !mayMoveOn },
  })
}
