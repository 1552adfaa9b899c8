import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Steer, SteerMessage } from "../../domain/turn/Attempt.ts"
import type { TurnResult } from "../../domain/turn/TurnEvent.ts"
import { type ConversationError, TurnStopped } from "../errors.ts"
import { makeFeed } from "./Feed.ts"
import type { TurnRequest } from "./protocol.ts"

const deferred = <A, E = never>() => Deferred.makeUnsafe<A, E>()

/** Lets fibers wait until something is true of state that others change. They run inside `notify`, so call it last. */
export const makeWatch = () => {
  let changed = deferred<void>()
  const until = (isTrue: () => boolean): Effect.Effect<void> =>
    Effect.suspend(() => (isTrue() ? Effect.void : Effect.andThen(Deferred.await(changed), until(isTrue))))
  const notify = () => {
    const waiting = changed
    changed = deferred()
    Deferred.doneUnsafe(waiting, Exit.void)
  }
  return { until, notify }
}

type Outcome = Exit.Exit<TurnResult, ConversationError | TurnStopped>

/** A turn on its runner, from its place in line to its outcome. The outcome is an interruption after a handover. */
export const makeJob = (input: TurnRequest, { until, notify }: ReturnType<typeof makeWatch>) => {
  const feed = makeFeed(input.decisions, notify)
  const [stopping, outcome] = [deferred<never, TurnStopped>(), deferred<TurnResult, ConversationError | TurnStopped>()]
  const isOpen = () => !Deferred.isDoneUnsafe(outcome)
  /** Steers the current run. Each run of the turn replaces it. */
  let steerRun: Steer | undefined
  /** Two callers who send the same `steerId` share one delivery, so the model gets the message once. */
  const deliveries = new Map<string, Effect.Effect<boolean>>()

  const deliver = Effect.fnUntraced(function* (message: SteerMessage & { readonly steerId: string }) {
    // A run that ends before the model has the message may be followed by another.
    for (let tried: Steer | undefined; ;) {
      yield* until(() => !isOpen() || steerRun !== tried)
      if (feed.hasSteered(message.steerId)) return true
      if (!isOpen() || !steerRun) return false
      tried = steerRun
      if (yield* tried(message)) return true
    }
  })

  return {
    input,
    feed,
    outcome: Deferred.await(outcome),
    stopping: Deferred.await(stopping),
    /** Completes once the outcome can no longer be lost, and the next turn may start. */
    settled: deferred<void>(),
    isOpen,
    hasBegun: () => steerRun !== undefined,
    onStart: (steer: Steer) => Effect.sync(() => ((steerRun = steer), notify())),
    stop: () => Deferred.doneUnsafe(stopping, Exit.fail(new TurnStopped())),
    end: (exit: Outcome) => {
      Deferred.doneUnsafe(outcome, exit)
      notify()
    },
    steer: (message: SteerMessage & { readonly steerId: string }) => {
      const delivery = deliveries.get(message.steerId) ?? Effect.runSync(Effect.cached(deliver(message)))
      deliveries.set(message.steerId, delivery)
      return delivery
    },
  }
}

export type Job = ReturnType<typeof makeJob>
