import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Mailbox from "effect/Mailbox"
import type { Steer, SteerMessage } from "../domain/Attempt.ts"
import { ModelCallFailed } from "../domain/Failure.ts"
import type { Signal } from "../domain/Signal.ts"
import { Settings } from "../services/Settings.ts"

export interface Steering {
  readonly _tag: "Steering"
  readonly message: SteerMessage
  readonly delivered: Deferred.Deferred<boolean>
}

/** Everything that reaches a turn, in order of arrival. */
export interface Inbox {
  readonly signal: (signal: Signal | undefined) => void
  readonly steer: Steer
  readonly take: Effect.Effect<Iterable<Signal | Steering>>
  /** Fails when the model has been silent, or rate-limited, for too long. The SDK would wait for many minutes. */
  readonly watchdog: (retryAfterSeconds: () => number | undefined) => Effect.Effect<never, ModelCallFailed>
}

export const openInbox = Effect.gen(function* () {
  const { stallTimeoutSeconds, rateLimitWaitSeconds } = yield* Settings
  const clock = yield* Effect.clock
  const mailbox = yield* Mailbox.make<Signal | Steering>()
  const closed = yield* Deferred.make<void>()
  const rateLimited = yield* Effect.makeLatch()
  yield* Effect.addFinalizer(() => Deferred.succeed(closed, undefined).pipe(Effect.zipRight(mailbox.shutdown)))

  /** Tool calls, questions and approvals that the model is waiting for. */
  const awaited = new Set<string>()
  let lastSign = clock.unsafeCurrentTimeMillis()
  let limitedSince: number | undefined

  const signal = (next: Signal | undefined) => {
    lastSign = clock.unsafeCurrentTimeMillis()
    if (!next) return
    if (next._tag === "ToolStarted") awaited.add(next.call.id)
    else if (next._tag === "ToolClosed") awaited.delete(next.callId)
    else if (next._tag !== "CallFailed") limitedSince = undefined
    else if (next.status === 429) {
      limitedSince ??= lastSign
      rateLimited.unsafeOpen()
    }
    mailbox.unsafeOffer(next)
  }

  const watchdog: Inbox["watchdog"] = Effect.fnUntraced(function* (retryAfter) {
    lastSign = yield* Clock.currentTimeMillis
    for (;;) {
      const now = yield* Clock.currentTimeMillis
      const silenceLeft = (awaited.size > 0 ? now : lastSign) + stallTimeoutSeconds * 1000 - now
      const patienceLeft = (limitedSince ?? Infinity) + rateLimitWaitSeconds * 1000 - now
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
      if (silenceLeft <= 0) {
        return yield* new ModelCallFailed({
          reason: "stalled",
          detail: `it sent nothing for ${stallTimeoutSeconds} seconds`,
          replaySafe: true,
        })
      }
      rateLimited.unsafeClose()
      yield* Effect.timeoutOption(rateLimited.await, Math.min(silenceLeft, patienceLeft))
    }
  })

  const steer: Steer = Effect.fnUntraced(function* (message) {
    const delivered = yield* Deferred.make<boolean>()
    mailbox.unsafeOffer({ _tag: "Steering", message, delivered })
    return yield* Effect.raceFirst(
      Deferred.await(delivered),
      Effect.zipRight(Deferred.await(closed), Deferred.isDone(delivered)),
    )
  })

  return { signal, steer, watchdog, take: Effect.map(mailbox.takeAll, ([items]) => items) } satisfies Inbox
})
