import { ModelCallFailed } from "../../domain/Failure.ts"
import { RuntimeLost } from "../../services/CopilotSdk.ts"
import { all, type Facts, has } from "./Fact.ts"
import type { Result } from "./result.ts"

/** A longer wait is a used-up allowance, which the user should hear of. */
const longestWaitSeconds = 3600

/** Whichever model comes next reads in the transcript what each tool has done. */
const areCallsStored = (facts: Facts) => {
  const results = all(facts, "Stored").filter(({ message }) => message.role === "toolResult")
  return results.length >= all(facts, "ToolStarted").filter(({ call }) => !call.parentId).length
}

/** How often the host may try this model again. Undefined leaves that to the host, as the built-in runtime does. */
const retriesAfter = (error: ModelCallFailed | RuntimeLost, hasFallback: boolean, replaySafe: boolean) => {
  if (error instanceof RuntimeLost) return hasFallback ? 1 : undefined
  // The host gives a timeout to the fallback only from an attempt that has done nothing, as the next one will have.
  if (error.reason === "stalled") return replaySafe ? 0 : 1
  // The runtime has already tried the call several times, or been told to wait longer than the operator allows.
  return hasFallback || (error.retryAfterSeconds ?? 0) >= longestWaitSeconds ? 0 : undefined
}

/** What the host needs to decide between waiting, another model and giving up. */
export const recoveryFrom = (
  error: unknown,
  facts: Facts,
  { replaySafe, isLastModel }: { readonly replaySafe: boolean; readonly isLastModel: boolean },
): Pick<Result, "currentAttemptReplayMetadata" | "providerRetryMaxRetries"> => {
  if (!(error instanceof ModelCallFailed || error instanceof RuntimeLost)) return { providerRetryMaxRetries: 0 }
  const canGoOn = areCallsStored(facts)
  // The host does not change the model once the user has had a part of the reply.
  const hasFallback = !isLastModel && (canGoOn || replaySafe) && !has(facts, "BlockSent")
  const providerRetryMaxRetries = retriesAfter(error, hasFallback, replaySafe)
  return {
    ...(providerRetryMaxRetries !== undefined && { providerRetryMaxRetries }),
    // Without this the host would neither change the model nor the account, for fear of running a tool twice.
    ...(canGoOn && { currentAttemptReplayMetadata: { replaySafe: true, hadPotentialSideEffects: false } }),
  }
}
