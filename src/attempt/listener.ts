import { groupWith } from "effect/Array"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import { ListenerHung } from "../domain/failure/Failure.ts"
import type { AttemptInput } from "../domain/turn/Attempt.ts"
import type { TurnEvent, TurnResult } from "../domain/turn/TurnEvent.ts"
import type { MirrorWriteFailed } from "../services/Transcript.ts"
import { asCallback } from "../waits/Task.ts"
import { appTimeoutSeconds, timeLimit, untilOverdue } from "../waits/timeLimit.ts"
import { recordModelCall } from "./telemetry.ts"

/** An event, or what must be done before any later one is told, such as a write. */
type Item = TurnEvent | { readonly _tag: "Wait"; readonly until: Effect.Effect<unknown, MirrorWriteFailed> }

const hung = { seconds: appTimeoutSeconds, replaySafe: false }

const isDelta = ({ _tag }: Item) => _tag === "TextDelta" || _tag === "ReasoningDelta"

/** Gives a turn's events to `onEvent`, one after the other. The model does not wait for that. */
export const makeListener = Effect.fnUntraced(function* <R>({ onEvent }: AttemptInput<R>) {
  const [queue, clock] = [yield* Queue.unbounded<Item>(), yield* Clock.Clock]
  let busySince: number | undefined

  const pass = Effect.fnUntraced(function* (items: ReadonlyArray<Item>) {
    for (const item of items) {
      if (item._tag === "Wait") return yield* Effect.asVoid(item.until)
      if (item._tag === "ModelCalled") yield* recordModelCall(item)
      busySince = clock.currentTimeMillisUnsafe()
      if (onEvent) yield* onEvent(item)
      busySince = undefined
    }
  })
  const passAll = Effect.flatMap(Queue.takeAll(queue), (items) =>
    Effect.forEach(
      groupWith(items, (a, b) => isDelta(a) && isDelta(b)),
      (group) => (onEvent ? asCallback(() => pass(group)) : pass(group)),
      { discard: true },
    ),
  )
  const overdue = untilOverdue((now) => (busySince ?? now) + appTimeoutSeconds * 1000 - now)
  const waitFor = (until: Effect.Effect<unknown, MirrorWriteFailed>) =>
    void Queue.offerUnsafe(queue, { _tag: "Wait", until })

  return {
    tell: (events: ReadonlyArray<TurnEvent>) => void Queue.offerAllUnsafe(queue, events),
    waitFor,
    /** Waits until all that has happened so far is stored and told. */
    caughtUp: Effect.flatMap(
      Deferred.make<void>(),
      (reached) => (waitFor(Deferred.succeed(reached, undefined)), Deferred.await(reached)),
    ),
    /** These never end well. */
    work: [
      Effect.forever(passAll, { disableYield: true }),
      ...(onEvent ? [Effect.flatMap(overdue, () => new ListenerHung(hung))] : []),
    ],
  }
})

/** The turn has let go of its conversation by then, so the listener may start the next one. */
export const tellResult =
  <R>({ onEvent }: AttemptInput<R>) =>
  (result: TurnResult) =>
    onEvent?.({ _tag: "Finished", result }).pipe(
      timeLimit(appTimeoutSeconds, () => new ListenerHung({ ...hung, cost: result.cost })),
    ) ?? Effect.void
