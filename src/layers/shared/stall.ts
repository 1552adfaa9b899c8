import * as Effect from "effect/Effect"
import { type ModelCallFailed, stalled } from "../../domain/Failure.ts"
import { ProviderTimeout } from "../../services/ProviderTimeout.ts"
import { Settings } from "../../services/Settings.ts"

/** Ends a wait for the runtime or the model. This limits the whole wait, so a provider's timeout can only lengthen it. */
export const unlessStalled = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ModelCallFailed, R | Settings> =>
  Effect.flatMap(Effect.all([Settings, ProviderTimeout]), ([{ stallTimeoutSeconds }, timeout = 0]) => {
    const seconds = Math.max(stallTimeoutSeconds, timeout)
    return Effect.timeoutFail(effect, { duration: seconds * 1000, onTimeout: () => stalled(seconds) })
  })
