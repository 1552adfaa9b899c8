import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"

/** Gives a function that takes a key for the scope, once no other fiber of this process has it. */
export const makeKeyedLocks = Effect.map(
  RcMap.make({ lookup: (_key: string) => Effect.makeSemaphore(1) }),
  (locks) => (key: string) =>
    Effect.flatMap(RcMap.get(locks, key), (lock) =>
      Effect.uninterruptibleMask((restore) =>
        restore(lock.take(1)).pipe(Effect.zipRight(Effect.addFinalizer(() => lock.release(1)))),
      ),
    ),
)
