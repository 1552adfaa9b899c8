import * as Effect from "effect/Effect"
import { type ModelCallFailed, stalled } from "../../domain/Failure.ts"
import { Settings } from "../../services/Settings.ts"

/** Ends a wait for the runtime or the model after `stallTimeoutSeconds`. */
export const unlessStalled = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ModelCallFailed, R | Settings> =>
  Effect.flatMap(Settings, ({ stallTimeoutSeconds: seconds }) =>
    Effect.timeoutFail(effect, { duration: seconds * 1000, onTimeout: () => stalled(seconds) }),
  )
