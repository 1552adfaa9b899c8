import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { classify, ModelCallFailed } from "../domain/Failure.ts"
import type { UserRow } from "../domain/Row.ts"
import { emptyTurn, leftovers, step } from "../domain/Turn.ts"
import type { TurnEvent, TurnResult } from "../domain/TurnEvent.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import type { HeldSession } from "../services/Sessions.ts"
import type { Inbox, Steering } from "./inbox.ts"
import type { Journal } from "./journal.ts"

/** The runtime reports an answer without text as an error. After a tool has sent the reply, it is none. */
const emptyAnswer = /No response was returned/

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

  const loop = Effect.gen(function* () {
    yield* parts.start
    for (;;) {
      for (const signal of yield* inbox.take) {
        if (signal._tag === "Steering") {
          steering.set(yield* session.send({ ...signal.message, steering: true }), signal)
          continue
        }
        if (signal._tag === "Failed" && !emptyAnswer.test(signal.report.message)) {
          return yield* classify({ ...signal.report, message: session.lastRefusal()?.message ?? signal.report.message })
        }
        // A message that came just too late for one run starts another.
        if (signal._tag === "Idle" && steering.size === 0) return

        const steered = signal._tag === "Prompted" && steering.get(signal.messageId)
        if (steered) {
          const message: UserRow = { role: "user", ...steered.message }
          steering.delete(signal.messageId)
          turn = { ...turn, replaySafe: false }
          yield* Effect.uninterruptible(
            journal.write([message]).pipe(Effect.zipRight(Deferred.succeed(steered.delivered, true))),
          )
          yield* publish({ _tag: "Steered", message })
        }

        const { turn: next, events, group } = step(turn, signal)
        turn = next
        if (signal._tag === "Message") replyKey = undefined
        if (group) {
          const key = yield* journal.write(group)
          replyKey = group.length === 1 ? key : undefined
        }
        for (const event of events) yield* publish(event)
      }
    }
  })

  yield* Effect.raceFirst(loop, parts.fault).pipe(
    Effect.onExit((exit) => {
      const rows = leftovers(turn, exit._tag === "Failure" && Cause.isInterruptedOnly(exit.cause))
      return rows.length > 0 ? journal.write(rows) : Effect.void
    }),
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
  return { text: turn.text, usage: turn.usage, model: turn.model, cost: turn.cost, replyKey } satisfies TurnResult
})
