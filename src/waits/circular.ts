import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { WaitRefused } from "../domain/failure/refusals.ts"
import { isSurelyAwaited, type Task } from "./Task.ts"
import { inRealTime } from "./timeLimit.ts"

export const circular = () =>
  new WaitRefused({
    reason: "circular",
    message:
      "The turn that has this conversation is waiting for the tool or listener that made this call, so neither could end. " +
      "Use another conversation, or make the call after that turn.",
  })

/** A tool may fork its conversation's next turn and return. It gets a second of real time to do so, even on a `TestClock`. */
export const letCallerReturn = Effect.fnUntraced(function* ({ caller }: Task) {
  if (!caller || (yield* isSurelyAwaited)) return
  yield* Deferred.await(caller.returned).pipe(Effect.timeoutOption("1 second"), inRealTime)
})
