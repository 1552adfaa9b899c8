import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type { Steer, SteerMessage } from "../domain/Attempt.ts"
import { ModelCallFailed, stalled } from "../domain/Failure.ts"
import type { Message } from "../domain/Message.ts"
import type { Signal } from "../domain/Signal.ts"
import { excessOf } from "../domain/sizes.ts"
import { logWarning } from "../services/log.ts"
import { ProviderTimeout } from "../services/ProviderTimeout.ts"
import { Settings } from "../services/Settings.ts"
import { appTimeoutSeconds, untilOverdue } from "../waits/timeLimit.ts"

export interface Steering {
  readonly _tag: "Steering"
  readonly message: SteerMessage
  readonly delivered: Deferred.Deferred<boolean>
}

export type Arrival =
  | Signal
  | Steering
  | { readonly _tag: "Sent"; readonly message: Message }
  /** The turn is past a limit of ours. */
  | { readonly _tag: "Refused"; readonly error: ModelCallFailed }

/** Everything that reaches a turn, in order of arrival. */
export interface Inbox {
  readonly signal: (signal: Signal | undefined) => void
  readonly steer: Steer
  readonly put: (arrival: Arrival) => void
  readonly take: Effect.Effect<Arrival>
  /** While the turn stores or publishes an arrival, the model is not silent: it may long have finished. */
  readonly setHandling: (handling: boolean) => void
  /** All that has arrived and was not taken. */
  readonly rest: Effect.Effect<Iterable<Arrival>>
  /** Fails when the model has been silent, or rate-limited, for too long. The SDK would wait for many minutes. */
  readonly watchdog: (retryAfterSeconds: () => number | undefined) => Effect.Effect<never, ModelCallFailed>
}

const limitReached = (retryAfterSeconds: number | undefined) =>
  new ModelCallFailed({
    reason: "rate-limit",
    detail: "429 rate limit reached",
    status: 429,
    retryAfterSeconds,
    replaySafe: true,
  })

const listenerHung = (seconds: number) =>
  new ModelCallFailed({
    reason: "stalled",
    detail: `onEvent took over ${seconds} seconds with one event`,
    advice: "Do slow work in a fiber of its own, and do not wait for steer there.",
    replaySafe: true,
  })

export const openInbox = Effect.gen(function* () {
  const { rateLimitWaitSeconds, ...settings } = yield* Settings
  const stallTimeoutSeconds = (yield* ProviderTimeout) ?? settings.stallTimeoutSeconds
  const clock = yield* Effect.clock
  const queue = yield* Queue.unbounded<Arrival>()
  const closed = yield* Deferred.make<void>()
  const rateLimited = yield* Effect.makeLatch()
  yield* Effect.addFinalizer(() => Deferred.succeed(closed, undefined))

  /** Tool calls, questions and approvals that the model is waiting for. */
  const awaited = new Set<string>()
  let lastSign = clock.unsafeCurrentTimeMillis()
  let limitedSince: number | undefined
  let backingOff = false
  let handling = false

  const signal = (next: Signal | undefined) => {
    lastSign = clock.unsafeCurrentTimeMillis()
    if (!next) return
    backingOff = next._tag === "CallFailed" && next.status === 429
    if (next._tag === "ToolStarted") awaited.add(next.call.id)
    else if (next._tag === "ToolClosed") awaited.delete(next.callId)
    else if (next._tag === "Billed") limitedSince = undefined
    else if (backingOff) {
      limitedSince ??= lastSign
      rateLimited.unsafeOpen()
    }
    queue.unsafeOffer(next)
  }

  const setHandling = (now: boolean) => {
    handling = now
    lastSign = clock.unsafeCurrentTimeMillis()
  }

  const silence = Effect.gen(function* () {
    setHandling(false)
    const limit = () => Math.max(stallTimeoutSeconds, handling ? appTimeoutSeconds : 0)
    // It looks again within the shorter limit, which may by then be the one that counts.
    yield* untilOverdue((now) =>
      Math.min(stallTimeoutSeconds * 1000, (awaited.size > 0 ? now : lastSign) + limit() * 1000 - now),
    )
    return yield* handling ? listenerHung(limit()) : stalled(limit())
  })

  const rateLimit = Effect.fnUntraced(function* (retryAfter: () => number | undefined) {
    for (;;) {
      const now = yield* Clock.currentTimeMillis
      const patienceLeft = backingOff ? (limitedSince ?? now) + rateLimitWaitSeconds * 1000 - now : Infinity
      if (patienceLeft <= (retryAfter() ?? 0) * 1000) return yield* limitReached(retryAfter())
      rateLimited.unsafeClose()
      yield* backingOff ? Effect.timeoutOption(rateLimited.await, patienceLeft) : rateLimited.await
    }
  })

  const watchdog: Inbox["watchdog"] = (retryAfter) => Effect.raceFirst(silence, rateLimit(retryAfter))

  const steer: Steer = Effect.fnUntraced(function* (message) {
    const excess = excessOf(message)
    if (excess) return yield* Effect.as(logWarning(`A message for the running turn has ${excess}.`), false)
    const delivered = yield* Deferred.make<boolean>()
    queue.unsafeOffer({ _tag: "Steering", message, delivered })
    return yield* Effect.raceFirst(
      Deferred.await(delivered),
      Effect.zipRight(Deferred.await(closed), Deferred.isDone(delivered)),
    )
  })

  const put = (arrival: Arrival) => void queue.unsafeOffer(arrival)
  return {
    signal,
    steer,
    put,
    watchdog,
    setHandling,
    take: Queue.take(queue),
    rest: Queue.takeAll(queue),
  } satisfies Inbox
})
