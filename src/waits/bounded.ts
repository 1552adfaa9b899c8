import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

/** Runs clean-up with a time limit. Finalizers are uninterruptible, so a timeout only works once that is lifted. */
export const bounded = <A, E, R>(
  cleanUp: Effect.Effect<A, E, R>,
  onTimeout: Effect.Effect<void> = Effect.void,
  limit: Duration.DurationInput = "5 seconds",
): Effect.Effect<boolean, never, R> =>
  Effect.interruptible(cleanUp).pipe(
    Effect.timeoutOption(limit),
    Effect.interruptible,
    // A fiber of its own: the caller's may already be interrupted, which would end the clean-up at once.
    Effect.forkDaemon,
    Effect.flatMap((fiber) => fiber.await),
    Effect.flatten,
    Effect.flatMap((done) => (done._tag === "Some" ? Effect.succeed(true) : Effect.as(onTimeout, false))),
    Effect.catchAllCause((cause) => Effect.as(Effect.logDebug("Clean-up failed", cause), false)),
    Effect.uninterruptible,
  )
