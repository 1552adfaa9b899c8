import * as Effect from "effect/Effect"
import { LimitReached } from "../domain/Failure.ts"
import { isCreditLimit, isStepLimit } from "../domain/Limits.ts"
import { malformed } from "../domain/refusals.ts"
import type { Holder } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import type { Inbox } from "./inbox.ts"
import type { Tab } from "./tab.ts"
import type { TurnInput } from "./TurnInput.ts"

/** Why a turn that has made `steps` model calls may not make another, if it may not. */
export type Limit = (steps: number) => LimitReached | undefined

/** The turn's limits on model calls and on credits. It fails if one is no limit, or has been reached already. */
export const limitOf = Effect.fnUntraced(function* <R>(input: TurnInput<R>, tab: Tab) {
  const settings = yield* Settings
  const maxSteps = input.maxSteps ?? settings.maxSteps
  const maxCredits = input.maxCreditsPerTurn ?? settings.maxCreditsPerTurn
  if (!isStepLimit(maxSteps)) return yield* malformed(`maxSteps is ${maxSteps}. Give a whole number from 1 up.`)
  if (!isCreditLimit(maxCredits)) return yield* malformed(`maxCreditsPerTurn is ${maxCredits}. Give a number above 0.`)

  const reached = (limit: LimitReached["limit"], used: number) => new LimitReached({ limit, used, replaySafe: true })
  const limit: Limit = (steps) => {
    if (steps >= maxSteps) return reached("maxSteps", maxSteps)
    const credits = tab.credits() + (input.creditsSpent ?? 0)
    return credits >= maxCredits ? reached("maxCreditsPerTurn", Number(credits.toFixed(4))) : undefined
  }
  yield* limit(0) ?? Effect.void
  return limit
})

/** Fails the turn when the model still asks for tools in its last allowed call. Those tools do run. */
export const withLimit = (holder: Holder, inbox: Inbox, limit: Limit): Holder => {
  let steps = 0
  let wantsAnother = false

  return {
    ...holder,
    signal: (signal) => {
      if (signal?._tag === "Message") wantsAnother = signal.toolCalls.length > 0
      if (signal?._tag === "RoundEnded") {
        steps++
        // The runtime also calls the model again for a steering message, and for a reply at the output limit.
        const error = limit(wantsAnother ? steps : steps - 1)
        if (error && (wantsAnother || error.limit === "maxSteps")) inbox.put({ _tag: "Refused", error })
        wantsAnother = false
      }
      // A sub-agent's calls are inside one tool call, which might otherwise never end.
      const delegated = signal?._tag === "Billed" && signal.bySubAgent && limit(++steps)
      if (delegated) inbox.put({ _tag: "Refused", error: delegated })
      holder.signal(signal)
    },
    callTool: async (call) => {
      const output = await holder.callTool(call)
      if (output.endsTurn) wantsAnother = false
      // Otherwise the runtime would have made the next call before we could stop it.
      return limit(steps + 1) ? { ...output, endsTurn: true } : output
    },
  }
}
