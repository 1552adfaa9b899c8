import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { UserRow } from "../domain/Row.ts"
import { isFinalReply } from "../domain/storedResult.ts"
import { emptyReply, emptyTurn, onNewSession, step } from "../domain/Turn.ts"
import type { TurnEvent, TurnResult } from "../domain/TurnEvent.ts"
import type { HeldSession } from "../services/Sessions.ts"
import { type Arrival, type Inbox, isSignal, type Steering } from "./inbox.ts"
import type { Journal } from "./journal.ts"
import { notStored } from "./pickUp.ts"
import type { Recorder } from "./recorder.ts"
import type { Publish } from "./telemetry.ts"

const nextRunLimit = "2 seconds"

/**
 * Folds the inbox into the turn's result, and stores and publishes on the way.
 * Open it before the tools and the session, so that it takes in the last of what they did when the scope closes.
 */
export const openProgress = Effect.fnUntraced(function* <R>(
  inbox: Inbox,
  journal: Journal,
  recorder: Recorder,
  publish: Publish<R>,
) {
  /** Messages that a session has queued, and not yet given to the model. */
  const steering = new Map<string | Steering, Steering>()
  let turn = emptyTurn
  let replyKey: Effect.Effect<string | undefined> = Effect.succeed(undefined)

  /** It changes the state and starts any write in one step, so that no interruption can come between them. */
  const absorb = (arrival: Arrival): { events: ReadonlyArray<TurnEvent>; written?: Effect.Effect<unknown> } => {
    if (arrival._tag === "Deltas") return { events: arrival.deltas.flatMap((delta) => absorb(delta).events) }
    if (arrival._tag === "Sent") journal.sent(arrival.message)
    if (arrival._tag === "Steering") steering.set(arrival, arrival)
    if (!isSignal(arrival)) return { events: [] }
    const steered = arrival._tag === "Prompted" && steering.get(arrival.messageId)
    if (steered) {
      const message: UserRow = { role: "user", ...steered.message }
      steering.delete(arrival.messageId)
      turn = { ...turn, replaySafe: false }
      const written = journal.write([message])
      Deferred.doneUnsafe(steered.delivered, Effect.as(written, true))
      return { events: [{ _tag: "Steered", message }], written }
    }
    const next = step(turn, arrival)
    const [{ events }, group] = [next, recorder.after(next)]
    turn = next.turn
    if (arrival._tag === "Message") replyKey = Effect.succeed(undefined)
    if (group.length === 0) return { events }
    const written = journal.write(group)
    if (isFinalReply(group[0])) replyKey = written
    return { events, written }
  }

  // Tools do not wait for a slow listener, so what we have not read yet may have happened all the same.
  const soFar = Effect.map(inbox.rest, (rest) => {
    for (const arrival of rest) absorb(arrival)
    return turn
  })

  yield* Effect.addFinalizer((exit) =>
    Effect.map(soFar, (ended) => {
      const rows = recorder.owed(ended, Exit.isFailure(exit) && Cause.hasInterruptsOnly(exit.cause))
      if (rows.length > 0) void journal.write(rows)
    }),
  )

  /** Follows a session's run to its end, or until it is paused because the model's window is full. */
  const follow = Effect.fnUntraced(function* (session: HeldSession, mayBeEmpty: boolean) {
    turn = onNewSession(turn)
    // What an earlier session had queued went with it.
    for (const undelivered of steering.values()) inbox.put(undelivered)
    steering.clear()

    for (let idle = false; ;) {
      const arrival: Arrival | undefined = idle
        ? Option.getOrUndefined(yield* Effect.timeoutOption(inbox.take, nextRunLimit))
        : yield* inbox.take
      // The session has made-up results for the calls that are left open, so it is not settled.
      if (turn.pending && !turn.open && (arrival?._tag === "RoundEnded" || arrival?._tag === "Idle")) return "over"
      if (arrival?._tag === "Idle" && arrival.full) return "paused"
      // A message that came just too late for one run starts another, unless a tool ended the turn.
      idle = arrival?._tag === "Idle"
      if (!arrival || (idle && steering.size === 0)) break
      if (arrival._tag === "Refused") return yield* arrival.error
      if (arrival._tag === "Interrupted") return yield* Effect.failCause(arrival.cause)
      if (arrival._tag === "Mark") yield* Deferred.succeed(arrival.reached, undefined)
      else if (arrival._tag === "Steering") {
        if (!turn.pending) steering.set(yield* session.send({ ...arrival.message, steering: true }), arrival)
        inbox.passedOn(arrival)
      } else {
        const { events, written } = absorb(arrival)
        inbox.setHandling(true)
        const isLost = written && !(yield* written)
        if (isLost && recorder.storesAhead && turn.open) return yield* notStored("a tool call")
        if (events.length > 0) yield* publish(events, () => inbox.setHandling(true))
        inbox.setHandling(false)
      }
    }
    yield* (!mayBeEmpty && emptyReply(turn)) || Effect.void
    const last = recorder.atEnd(turn)
    if (last.length > 0) yield* journal.write(last)
    // A session that still has a message of ours queued would answer it in the next turn.
    if (steering.size === 0) yield* session.settle
    return "over"
  })

  const result = Effect.suspend(() =>
    Effect.map(replyKey, (key): TurnResult => {
      const { text, finishReason, usage, model, cost, pending } = turn
      return { text, finishReason, usage, model, cost, replyKey: key, ...(pending && { pending }) }
    }),
  )
  return { follow, result, turn: soFar }
})

export type Progress<R> = Effect.Success<ReturnType<typeof openProgress<R>>>
