import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { type ModelCallFailed, stalled } from "../domain/failure/Failure.ts"
import { keepAliveFactor, runtimeTimeoutSeconds } from "../domain/Limits.ts"
import { ProviderTimeout } from "../services/ProviderTimeout.ts"
import { Settings } from "../services/Settings.ts"

/** For a wait on a database or on the app's own code, which go on whatever a `TestClock` says. */
export const inRealTime = Effect.provideService(Clock.Clock, Clock.Clock.defaultValue())

const lastStretchMillis = 500

/**
 * Completes once `millisLeft` has run out. When the app has blocked the process, timers fire before the answers that
 * came meanwhile are read. So the last half second counts only if the process was running in it.
 */
export const untilOverdue = Effect.fnUntraced(function* (millisLeft: (now: number) => number) {
  for (;;) {
    const before = yield* Clock.currentTimeMillis
    const untilLastStretch = millisLeft(before) - lastStretchMillis
    yield* Effect.sleep(untilLastStretch > 0 ? untilLastStretch : lastStretchMillis)
    const now = yield* Clock.currentTimeMillis
    if (untilLastStretch <= 0 && millisLeft(now) <= 0 && now - before < 2 * lastStretchMillis) return
  }
})

/** `Effect.timeoutOrElse`, but a pause of our own process is not held against what is waited for. */
export const timeLimit =
  <Late>(seconds: number, onTimeout: () => Late) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E | Late, R> =>
    Effect.flatMap(Clock.currentTimeMillis, (start) =>
      Effect.raceFirst(
        effect,
        Effect.andThen(
          untilOverdue((now) => start + seconds * 1000 - now),
          Effect.failSync(onTimeout),
        ),
      ),
    )

/** When silence counts from. Keep-alives put that off, but only for so long after the last real sign of life. */
export const silentSince = (lastSign: number, lastKeepAlive: number, limitSeconds: number): number =>
  Math.max(lastSign, Math.min(lastKeepAlive, lastSign + (keepAliveFactor - 1) * limitSeconds * 1000))

export const afterSilence = (lastSign: number, lastKeepAlive: number, limitSeconds: number): ModelCallFailed =>
  silentSince(lastSign, lastKeepAlive, limitSeconds) < lastKeepAlive
    ? stalled(keepAliveFactor * limitSeconds, "only keep-alives")
    : stalled(limitSeconds)

/** Ends a wait in which the model's progress cannot be seen. So a provider's timeout can only lengthen it. */
export const unlessSilent =
  (lastKeepAlive: () => number, leastSeconds = 0) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E | ModelCallFailed, R | Settings> =>
    Effect.flatMap(
      Effect.all([Settings, ProviderTimeout, Clock.currentTimeMillis]),
      ([settings, timeout = 0, start]) => {
        const seconds = Math.max(settings.stallTimeoutSeconds, timeout, leastSeconds)
        const overdue = untilOverdue((now) => silentSince(start, lastKeepAlive(), seconds) + seconds * 1000 - now)
        return Effect.raceFirst(
          effect,
          Effect.flatMap(overdue, () => afterSilence(start, lastKeepAlive(), seconds)),
        )
      },
    )

/** Ends a wait for the runtime. */
export const unlessStalled = unlessSilent(() => 0, runtimeTimeoutSeconds)

/** How long a turn waits for one call of the app's listener, or one read of its transcript. */
export const appTimeoutSeconds = 600
