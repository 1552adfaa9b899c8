import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"

/** Gives a function that takes a key for the scope, once no other fiber of this process has it. */
export const makeTurnstiles = Effect.map(
  RcMap.make({ lookup: (_key: string) => Effect.makeSemaphore(1) }),
  (turnstiles) => (key: string) =>
    Effect.flatMap(RcMap.get(turnstiles, key), (turnstile) =>
      Effect.uninterruptibleMask((restore) =>
        restore(turnstile.take(1)).pipe(Effect.zipRight(Effect.addFinalizer(() => turnstile.release(1)))),
      ),
    ),
)
