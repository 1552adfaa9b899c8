import * as Effect from "effect/Effect"
import { WaitRefused } from "../domain/failure/refusals.ts"
import { deepestNesting } from "../domain/Limits.ts"
import { Lifetime } from "../services/Lifetime.ts"
import { asTask, currentTask, nestingOf } from "../waits/Task.ts"

const tooDeep = () =>
  new WaitRefused({
    reason: "too-deep",
    message: `Turns are nested more than ${deepestNesting} deep. Do not give a nested turn the tool that starts one.`,
  })

/** Runs a turn, a compaction or a reset as a task that ends when its layer closes. */
export const runTask = Effect.fnUntraced(function* <A, E, R>(work: Effect.Effect<A, E, R>) {
  if (nestingOf(yield* currentTask) > deepestNesting) return yield* tooDeep()
  return yield* (yield* Lifetime).within(work)
}, asTask)
