import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import * as Semaphore from "effect/Semaphore"

/** Gives a function that takes a key for the scope, once no other fiber of this process has it. */
export const makeKeyedLocks = Effect.map(
  RcMap.make({ lookup: (_key: string) => Semaphore.make(1) }),
  (locks) => (key: string) => Effect.flatMap(RcMap.get(locks, key), (lock) => lock.takeScoped(1)),
)
