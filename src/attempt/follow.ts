import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { classify, ModelCallFailed } from "../domain/Failure.ts"
import type { UserRow } from "../domain/Row.ts"
import type { Signal } from "../domain/Signal.ts"
import { emptyTurn, leftovers, step } from "../domain/Turn.ts"
import type { TurnEvent, TurnResult } from "../domain/TurnEvent.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import type { HeldSession } from "../services/Sessions.ts"
import type { Inbox, Steering } from "./inbox.ts"
import type { Journal } from "./journal.ts"

/** The runtime reports an answer without text as an error. After a tool has sent the reply, it is none. */
const emptyAnswer = /No response was returned/

const nextRunLimit = "2 seconds"

/** Folds the inbox into the turn's result, storing and publishing on the way, until the turn is over or `fault` ends it. */
export const follow = Effect.fnUntraced(function* <R>(parts: {
  readonly inbox: Inbox
  readonly session: HeldSession
  readonly journal: Journal
  readonly start: Effect.Effect<unknown, ModelCallFailed | RuntimeLost, R>
  readonly publish: (event: TurnEvent) => Effect.Effect<void, never, R>
  readonly fault: Effect.Effect<never, ModelCallFailed | RuntimeLost>
}) {
  const { inbox, session, journal, publish } = parts
  const steering = new Map<string, Steering>()
  let turn = emptyTurn
  let replyKey: string | undefined

  const absorb = Effect.fnUntraced(function* (signal: Signal) {
    const steered = signal._tag === "Prompted" && steering.get(signal.messageId)
    if (steered) {
      const message: UserRow = { role: "user", ...steered.message }
      steering.delete(signal.messageId)
      turn = { ...turn, replaySafe: false }
      yield* journal.write([message])
      yield* Deferred.succeed(steered.delivered, true)
      return [{ _tag: "Steered", message } as const]
    }
    const { turn: next, events, group } = step(turn, signal)
    turn = next
    if (signal._tag === "Message") replyKey = undefined
    if (group) {
      const key = yield* journal.write(group)
      replyKey = group.length === 1 ? key : undefined
    }
    return events
  }, Effect.uninterruptible)

  const loop = Effect.gen(function* () {
    yield* parts.start
    for (let idle = false; ;) {
      const signal: Signal | Steering | undefined = idle
        ? Option.getOrUndefined(yield* Effect.timeoutOption(inbox.take, nextRunLimit))
        : yield* inbox.take
      // A message that came just too late for one run starts another, unless a tool ended the turn.
      idle = signal?._tag === "Idle"
      if (!signal || (idle && steering.size === 0)) return
      if (signal._tag === "Steering") steering.set(yield* session.send({ ...signal.message, steering: true }), signal)
      else if (signal._tag === "Failed" && !emptyAnswer.test(signal.report.message)) {
        return yield* classify({ ...signal.report, message: session.lastRefusal()?.message ?? signal.report.message })
      } else for (const event of yield* absorb(signal)) yield* publish(event)
    }
  })

  // Tools do not wait for a slow listener, so what we have not read yet may have happened all the same.
  const wrapUp = Effect.fnUntraced(function* (aborted: boolean) {
    for (const signal of yield* inbox.rest) if (signal._tag !== "Steering") yield* absorb(signal)
    const rows = leftovers(turn, aborted)
    if (rows.length > 0) yield* journal.write(rows)
  })

  yield* Effect.raceFirst(loop, parts.fault).pipe(
    Effect.onExit((exit) => wrapUp(exit._tag === "Failure" && Cause.isInterruptedOnly(exit.cause))),
    Effect.mapError((error) => {
      const { replaySafe } = turn
      if (error._tag === "RuntimeLost") return new RuntimeLost({ replaySafe })
      const { reason, detail, status } = error
      return new ModelCallFailed({
        reason,
        detail,
        status,
        replaySafe,
        retryAfterSeconds: session.lastRefusal()?.retryAfterSeconds ?? error.retryAfterSeconds,
      })
    }),
  )
  // A session that still has a message of ours queued would answer it in the next turn.
  if (steering.size === 0) yield* session.settle
  return { text: turn.text, usage: turn.usage, model: turn.model, cost: turn.cost, replyKey } satisfies TurnResult
})
