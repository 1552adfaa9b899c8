import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

/** Runs clean-up with a time limit. A failure is only logged. */
export const bounded = <A, E, R>(
  cleanUp: Effect.Effect<A, E, R>,
  onTimeout: Effect.Effect<void> = Effect.void,
  limit: Duration.Input = "5 seconds",
): Effect.Effect<void, never, R> =>
  cleanUp.pipe(
    Effect.timeoutOrElse({ duration: limit, orElse: () => onTimeout }),
    Effect.ignoreCause({ log: "Debug", message: "Clean-up failed" }),
    Effect.uninterruptible,
  )

/** An interruption reaches `work`, but does not wait for it to end. */
export const unawaitedOnInterrupt = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(Effect.forkDetach(work, { startImmediately: true }), Fiber.join, (fiber) =>
    Effect.sync(() => fiber.interruptUnsafe()),
  )
