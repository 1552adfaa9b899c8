import type * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Semaphore from "effect/Semaphore"
import type { OpenConversation } from "../conversation/Conversation.ts"
import type { Row } from "../domain/history/Row.ts"
import type { Signal } from "../domain/runtime/Signal.ts"
import { pendingIn } from "../domain/turn/OpenCalls.ts"
import { addSpent, type Budget } from "../domain/turn/Spent.ts"
import { isEndMark, isFinalReply, type Start } from "../domain/turn/Start.ts"
import { emptyReply, endMark, leftovers, type Rules, step } from "../domain/turn/Turn.ts"
import type { TurnResult } from "../domain/turn/TurnEvent.ts"
import type { ClaimError } from "../services/Bindings.ts"
import type { OpenAgent } from "./agent/open.ts"
import { type Bill, withSoFar } from "./bill.ts"
import { makeListener } from "./listener.ts"
import type { TurnInput } from "./TurnInput.ts"

const allPermits = 2 ** 30

/**
 * Keeps the turn's state. Each signal is folded in as it arrives, so what the runtime asks next is answered from all
 * that came before. Open it before the tools, so that it takes in the last of what they did when the scope closes.
 */
export const openProgress = Effect.fnUntraced(function* <R>(
  input: TurnInput<R>,
  conversation: OpenConversation,
  start: Start,
  budget: Budget,
  bill: Bill,
  agent: OpenAgent | undefined,
) {
  const listener = yield* makeListener(input)
  const halted = yield* Deferred.make<never, ClaimError>()
  const { once = false, tools = [] } = input
  const rules: Rules = { ...budget, once, tools, idFor: conversation.idFor, cost: bill.cost, rulesFor: agent?.rulesFor }
  let { turn } = start
  let replyKey: string | undefined
  let [isClosed, callsMayRun] = [false, true]
  /** Each tool that is running has a permit. */
  const atWork = yield* Semaphore.make(allPermits)
  const toolsEnded = atWork.withPermits(allPermits)(Effect.void)
  bill.add(start.cost)
  if (start.stored.length > 0) input.onPickUp?.(start.stored)

  const record = (rows: ReadonlyArray<Row> = []) => {
    const [first] = rows
    if (!first) return
    const noteKey = (key: string | undefined) => (replyKey = isFinalReply(first) && first.text ? key : undefined)
    // To cut a running tool off would leave its outcome unknown, and use up its approval.
    const afterFailure = () => ((callsMayRun = !once || first.role !== "assistant"), toolsEnded)
    listener.waitFor(conversation.record(rows).pipe(Effect.map(noteKey), Effect.tapError(afterFailure)))
  }

  yield* Effect.addFinalizer((exit) =>
    Effect.sync(() => {
      isClosed = true
      if (turn !== start.turn) record(leftovers(turn, Exit.hasInterrupts(exit), callsMayRun))
      input.onSpent?.(addSpent(budget.spent, turn.spent))
    }),
  )

  return {
    rules,
    turn: () => turn,
    caughtUp: listener.caughtUp,
    asTool: atWork.withPermits(1),
    toolsEnded,
    /** Gives the failure that must end the run, if there is one. */
    absorb: (signal: Signal) => {
      if (isClosed) return undefined
      const next = step(turn, signal, rules)
      turn = next.turn
      record(next.rows)
      listener.tell(next.events)
      return next.failure
    },
    /** Ends the turn from outside its own fiber. */
    halt: (cause: Cause.Cause<ClaimError>) => Deferred.failCause(halted, cause),

    /** Runs `work` while the events go out. Unless it is stopped from outside, it ends once all of them have. */
    follow: <A, E extends object, Needs>(work: Effect.Effect<A, E, Needs>) =>
      Effect.raceAllFirst([
        Effect.raceFirst(work, Deferred.await(halted)).pipe(
          Effect.exit,
          Effect.tap((exit) => (Exit.isSuccess(exit) ? Effect.void : listener.caughtUp)),
          Effect.flatten,
        ),
        conversation.lost,
        ...listener.work,
      ]).pipe(Effect.mapError((error) => withSoFar(error, { replaySafe: turn.replaySafe }))),

    /** For a turn that is over already. A listener that only follows the deltas is still given the reply. */
    replay: (result: TurnResult) => {
      const last = start.stored.findLast(({ row }) => !result.replyKey || !isEndMark(row))?.row
      if (isFinalReply(last) && last.text) {
        const { result: _, ...reply } = last
        listener.tell([
          { _tag: "TextDelta", delta: reply.text },
          { _tag: "Replied", reply },
        ])
      }
      return Effect.as(listener.caughtUp, result)
    },

    result: Effect.gen(function* () {
      yield* (!input.mayBeEmpty && emptyReply(turn)) || Effect.void
      const work = agent ? yield* agent.work : {}
      yield* listener.caughtUp
      const key = turn.text ? replyKey : undefined
      const mark = endMark(turn, rules, work, key)
      if (mark.length > 0) yield* (record(mark), listener.caughtUp)
      const [{ text, finishReason, usage, model }, pending] = [turn, pendingIn(turn.latest)]
      const result: TurnResult = { text, finishReason, usage, model, cost: bill.cost(), replyKey: key, ...work }
      return pending.length > 0 ? { ...result, pending } : result
    }),
  }
})

export type Progress<R> = Effect.Success<ReturnType<typeof openProgress<R>>>
