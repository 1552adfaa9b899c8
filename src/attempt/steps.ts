import * as Effect from "effect/Effect"
import { ModelCallFailed } from "../domain/Failure.ts"
import { defaultMaxSteps, isStepLimit } from "../domain/Limits.ts"
import type { Holder } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import type { Inbox } from "./inbox.ts"

const refusal = (detail: string, advice: string) =>
  new ModelCallFailed({ reason: "rejected", detail, advice, replaySafe: true })

/** The most model calls of this turn. */
export const maxStepsOf = Effect.fnUntraced(function* (input: { readonly maxSteps?: number | undefined }) {
  const maxSteps = input.maxSteps ?? (yield* Settings).maxSteps ?? defaultMaxSteps
  return isStepLimit(maxSteps) ? maxSteps : yield* refusal(`maxSteps is ${maxSteps}`, "Give a whole number from 1 up.")
})

/** Fails the turn when the model still asks for tools in its last allowed call. Those tools do run. */
export const withStepLimit = (holder: Holder, inbox: Inbox, maxSteps: number): Holder => {
  let steps = 0
  let wantsAnother = false

  return {
    ...holder,
    signal: (signal) => {
      if (signal?._tag === "Message") wantsAnother = signal.toolCalls.length > 0
      if (signal?._tag === "RoundEnded") {
        if (++steps + Number(wantsAnother) > maxSteps) {
          const detail = `the model had not finished after ${maxSteps} calls`
          inbox.put({ _tag: "Refused", error: refusal(detail, "It may be in a loop. If not, raise maxSteps.") })
        }
        wantsAnother = false
      }
      holder.signal(signal)
    },
    callTool: async (call) => {
      const output = await holder.callTool(call)
      if (output.endsTurn) wantsAnother = false
      // Otherwise the runtime would have made the next call before we could stop it.
      return steps + 1 < maxSteps ? output : { ...output, endsTurn: true }
    },
  }
}
