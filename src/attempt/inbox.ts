import type * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Queue from "effect/Queue"
import type { Steer, SteerMessage } from "../domain/Attempt.ts"
import { type LimitReached, ListenerHung, type McpServerFailed, ModelCallFailed } from "../domain/Failure.ts"
import { runtimeTimeoutSeconds } from "../domain/Limits.ts"
import type { Message } from "../domain/Message.ts"
import type { Signal } from "../domain/Signal.ts"
import { excessOf } from "../domain/sizes.ts"
import { logWarning } from "../services/log.ts"
import { ProviderTimeout } from "../services/ProviderTimeout.ts"
import { Settings } from "../services/Settings.ts"
import { afterSilence, appTimeoutSeconds, silentSince, untilOverdue } from "../waits/timeLimit.ts"

export interface Steering {
  readonly _tag: "Steering"
  readonly message: SteerMessage
  readonly delivered: Deferred.Deferred<boolean>
}

export type Arrival =
  | Signal
  | Steering
  /** Pieces of text and reasoning that came in a row. The turn handles them in one step, which is much quicker. */
  | { readonly _tag: "Deltas"; readonly deltas: ReadonlyArray<Signal> }
  | { readonly _tag: "Sent"; readonly message: Message }
  /** The run has failed, or the turn is past a limit of ours. */
  | { readonly _tag: "Refused"; readonly error: LimitReached | McpServerFailed | ModelCallFailed }
  /** A tool has interrupted itself, as a workflow does when it suspends. */
  | { readonly _tag: "Interrupted"; readonly cause: Cause.Cause<never> }
  | { readonly _tag: "Mark"; readonly reached: Deferred.Deferred<void> }

const ownTags = new Set(["Steering", "Deltas", "Sent", "Refused", "Interrupted", "Mark"])

export const isSignal = (arrival: Arrival): arrival is Signal => !ownTags.has(arrival._tag)

/** Everything that reaches a turn, in order of arrival. */
export interface Inbox {
  readonly signal: (signal: Signal | undefined) => void
  readonly steer: Steer
  /** Says that the session now has this steering message in its queue. */
  readonly passedOn: (steering: Steering) => void
  /** Waits until the session has every steering message so far. Undefined if it has. */
  readonly steeringBacklog: () => Effect.Effect<void> | undefined
  readonly put: (arrival: Arrival) => void
  /** Waits until the turn has stored and published all that has arrived so far. */
  readonly caughtUp: Effect.Effect<void>
  readonly take: Effect.Effect<Arrival>
  /** While the turn stores or publishes an arrival, the model is not silent: it may long have finished. */
  readonly setHandling: (handling: boolean) => void
  /** All that has arrived and was not taken. */
  readonly rest: Effect.Effect<Iterable<Arrival>>
  readonly keptAlive: () => void
  /** Fails when the model has been silent for too long. The SDK would wait for many minutes. */
  readonly watchdog: Effect.Effect<never, ListenerHung | ModelCallFailed>
}

/** Steering messages wait behind a slow listener, and that must not hold up a tool's result for long. */
const backlogLimit = "10 seconds"

export const openInbox = Effect.gen(function* () {
  const stallTimeoutSeconds = (yield* ProviderTimeout) ?? (yield* Settings).stallTimeoutSeconds
  const clock = yield* Clock.Clock
  const queue = yield* Queue.unbounded<Arrival>()
  const closed = yield* Deferred.make<void>()
  yield* Effect.addFinalizer(() => Deferred.succeed(closed, undefined))

  /** Tool calls, questions and approvals that the model is waiting for. */
  const awaited = new Set<string>()
  /** Sub-agents that are waiting for the model. Its silence counts, though each is inside a tool call. */
  const delegates = new Set<string>()
  const backlog = new Set<Steering>()
  const noBacklog = yield* Latch.make(true)
  let lastSign = clock.currentTimeMillisUnsafe()
  let lastKeepAlive = 0
  let handling = false
  /** Until then it is the runtime that is silent. A new one takes seconds to get there on a busy machine. */
  let modelCalled = false
  /** The deltas of the newest arrival, while more may join them. */
  let batch: Array<Signal> | undefined

  const put = (arrival: Arrival) => {
    batch = undefined
    Queue.offerUnsafe(queue, arrival)
  }

  const putDelta = (delta: Signal) => {
    if (batch) return void batch.push(delta)
    batch = [delta]
    Queue.offerUnsafe(queue, { _tag: "Deltas", deltas: batch })
  }

  const endingBatch = <A>(taken: A) => ((batch = undefined), taken)

  const signal = (next: Signal | undefined) => {
    lastSign = clock.currentTimeMillisUnsafe()
    if (!next) return
    if (next._tag === "Delta" || next._tag === "ReasoningDelta") return putDelta(next)
    if (next._tag === "CallStarted") modelCalled = true
    else if (next._tag === "SubAgent") delegates[next.callsModel ? "add" : "delete"](next.id)
    else if (next._tag === "ToolStarted") awaited.add(next.call.id)
    else if (next._tag === "ToolClosed") awaited.delete(next.callId)
    put(next)
  }

  const setHandling = (now: boolean) => {
    handling = now
    lastSign = clock.currentTimeMillisUnsafe()
  }

  const watchdog = Effect.gen(function* () {
    setHandling(false)
    const limit = () =>
      Math.max(stallTimeoutSeconds, handling ? appTimeoutSeconds : 0, modelCalled ? 0 : runtimeTimeoutSeconds)
    const quietSince = () => (handling ? lastSign : silentSince(lastSign, lastKeepAlive, limit()))
    const isExcused = () => awaited.size > 0 && delegates.size === 0
    // It looks again within the shorter limit, which may by then be the one that counts.
    yield* untilOverdue((now) =>
      Math.min(stallTimeoutSeconds * 1000, (isExcused() ? now : quietSince()) + limit() * 1000 - now),
    )
    if (handling) return yield* new ListenerHung({ seconds: limit(), replaySafe: true })
    return yield* afterSilence(lastSign, lastKeepAlive, limit())
  })

  const steer: Steer = Effect.fnUntraced(function* (message) {
    const excess = excessOf(message)
    if (excess) return yield* Effect.as(logWarning(`A message for the running turn has ${excess}.`), false)
    const delivered = yield* Deferred.make<boolean>()
    const steering: Steering = { _tag: "Steering", message, delivered }
    backlog.add(steering)
    noBacklog.closeUnsafe()
    put(steering)
    return yield* Effect.raceFirst(
      Deferred.await(delivered),
      Effect.andThen(Deferred.await(closed), Deferred.isDone(delivered)),
    )
  })

  return {
    signal,
    keptAlive: () => void (lastKeepAlive = clock.currentTimeMillisUnsafe()),
    steer,
    passedOn: (steering) => {
      backlog.delete(steering)
      if (backlog.size === 0) noBacklog.openUnsafe()
    },
    steeringBacklog: () =>
      backlog.size > 0 ? Effect.asVoid(Effect.timeoutOption(noBacklog.await, backlogLimit)) : undefined,
    put,
    caughtUp: Effect.flatMap(
      Deferred.make<void>(),
      (reached) => (put({ _tag: "Mark", reached }), Deferred.await(reached)),
    ),
    watchdog,
    setHandling,
    take: Effect.map(Queue.take(queue), endingBatch),
    rest: Effect.map(Queue.clear(queue), endingBatch),
  } satisfies Inbox
})
