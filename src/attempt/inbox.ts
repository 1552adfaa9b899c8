import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type { Steer, SteerMessage } from "../domain/Attempt.ts"
import { ModelCallFailed, stalled } from "../domain/Failure.ts"
import type { Message } from "../domain/Message.ts"
import type { Signal } from "../domain/Signal.ts"
import { ProviderTimeout } from "../services/ProviderTimeout.ts"
import { Settings } from "../services/Settings.ts"

export interface Steering {
  readonly _tag: "Steering"
  readonly message: SteerMessage
  readonly delivered: Deferred.Deferred<boolean>
}

export type Arrival = Signal | Steering | { readonly _tag: "Sent"; readonly message: Message }

/** Everything that reaches a turn, in order of arrival. */
export interface Inbox {
  readonly signal: (signal: Signal | undefined) => void
  readonly steer: Steer
  readonly put: (arrival: Arrival) => void
  readonly take: Effect.Effect<Arrival>
  /** All that has arrived and was not taken. */
  readonly rest: Effect.Effect<Iterable<Arrival>>
  /** Fails when the model has been silent, or rate-limited, for too long. The SDK would wait for many minutes. */
  readonly watchdog: (retryAfterSeconds: () => number | undefined) => Effect.Effect<never, ModelCallFailed>
}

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

  const watchdog: Inbox["watchdog"] = Effect.fnUntraced(function* (retryAfter) {
    lastSign = yield* Clock.currentTimeMillis
    for (;;) {
      const now = yield* Clock.currentTimeMillis
      const silenceLeft = (awaited.size > 0 ? now : lastSign) + stallTimeoutSeconds * 1000 - now
      const patienceLeft = backingOff ? (limitedSince ?? now) + rateLimitWaitSeconds * 1000 - now : Infinity
      if (patienceLeft <= (retryAfter() ?? 0) * 1000) {
        const detail = "429 rate limit reached"
        return yield* new ModelCallFailed({
          reason: "rate-limit",
          detail,
          status: 429,
          retryAfterSeconds: retryAfter(),
          replaySafe: true,
        })
      }
      if (silenceLeft <= 0) return yield* stalled(stallTimeoutSeconds)
      rateLimited.unsafeClose()
      yield* Effect.timeoutOption(rateLimited.await, Math.min(silenceLeft, patienceLeft))
    }
  })

  const steer: Steer = Effect.fnUntraced(function* (message) {
    const delivered = yield* Deferred.make<boolean>()
    queue.unsafeOffer({ _tag: "Steering", message, delivered })
    return yield* Effect.raceFirst(
      Deferred.await(delivered),
      Effect.zipRight(Deferred.await(closed), Deferred.isDone(delivered)),
    )
  })

  const put = (arrival: Arrival) => void queue.unsafeOffer(arrival)
  return { signal, steer, put, watchdog, take: Queue.take(queue), rest: Queue.takeAll(queue) } satisfies Inbox
})
