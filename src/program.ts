import * as Effect from "effect/Effect"
import { openAgent } from "./attempt/agent/open.ts"
import { type Bill, withBill } from "./attempt/bill.ts"
import { openCalls } from "./attempt/calls.ts"
import { tellResult } from "./attempt/listener.ts"
import { openProgress } from "./attempt/progress.ts"
import { makeRuns } from "./attempt/run.ts"
import { budgetOf } from "./attempt/setup.ts"
import { signIn } from "./attempt/signIn.ts"
import { runTask } from "./attempt/task.ts"
import { observeTurn } from "./attempt/telemetry.ts"
import type { TurnInput } from "./attempt/TurnInput.ts"
import * as Conversation from "./conversation/Conversation.ts"
import { oversizedPrompt } from "./domain/sizes.ts"
import { limitReached } from "./domain/turn/Spent.ts"
import { isOver } from "./domain/turn/Turn.ts"

/** One turn, in one scope. An abort, a timeout and a failure all release what it took, in the reverse order. */
const turn = Effect.fnUntraced(function* <R>(input: TurnInput<R>, bill: Bill) {
  // What is past a limit is refused before it costs anything.
  yield* oversizedPrompt(input) ?? Effect.void
  const limits = yield* budgetOf(input)

  // Who pays, and where the state lives.
  const account = yield* signIn(input)

  // Have the conversation to ourselves. Its transcript says whether the turn is new, goes on, or is over already.
  const { conversation, start } = yield* Conversation.begin(account.home, input)

  // An app has taken what the turn was billed before off the credits that are left.
  const budget = { ...limits, creditsLeft: limits.creditsLeft + start.turn.spent.credits }

  // What Copilot's own tools may do, if the turn has asked for any.
  const agent = yield* openAgent(input, conversation)

  // All that happens is folded into one state, which gives the rows to store and the events to publish.
  const progress = yield* openProgress(input, conversation, start, budget, bill, agent)
  if (start._tag === "Done") return yield* progress.follow(progress.replay(start.result))

  // The tools are ours, and outlive any session or runtime.
  const parts = { account, bill, conversation, agent, progress }
  const calls = yield* openCalls(input, parts)
  const runs = yield* makeRuns(input, parts, calls)

  // Every way into a turn is this loop: a prompt, a decision, a takeover, a full window, a new token, a lost runtime.
  const loop = Effect.gen(function* () {
    do {
      yield* calls.finish
      if (isOver(progress.turn())) break
      yield* limitReached(budget, progress.turn().spent) ?? Effect.void
    } while ((yield* runs.next) === "again")
    return { ...(yield* progress.result), ...(yield* runs.leftOut) }
  })
  return yield* progress.follow(loop)
}, Effect.scoped)

export const attempt = <R = never>(input: TurnInput<R>) =>
  withBill(input, (bill) => runTask(turn(input, bill))).pipe(
    observeTurn(input),
    Effect.tap(tellResult(input)),
    Effect.annotateLogs("conversation", input.conversation ?? "none"),
  )
