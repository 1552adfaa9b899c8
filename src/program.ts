import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { openCallbacks } from "./attempt/callbacks.ts"
import { enterConversation } from "./attempt/conversation.ts"
import { converse } from "./attempt/converse.ts"
import { openInbox } from "./attempt/inbox.ts"
import { limitOf, withLimit } from "./attempt/limits.ts"
import { withOpenCalls } from "./attempt/openCalls.ts"
import { pickUp } from "./attempt/pickUp.ts"
import { openProgress } from "./attempt/progress.ts"
import { inGroups, rowByRow } from "./attempt/recorder.ts"
import { logFailure, retryOnce } from "./attempt/retry.ts"
import { leaseWithSetup } from "./attempt/setup.ts"
import { type Tab, withTab } from "./attempt/tab.ts"
import { runTask } from "./attempt/task.ts"
import { observeTurn, publisher } from "./attempt/telemetry.ts"
import type { TurnInput } from "./attempt/TurnInput.ts"
import { oversizedPrompt } from "./domain/sizes.ts"
import { Auth } from "./services/Auth.ts"
import { ToolBridge } from "./services/ToolBridge.ts"

/** One turn, in one scope. An abort, a timeout and a failure all release what it took, in the reverse order. */
const turn = Effect.fnUntraced(function* <R>(input: TurnInput<R>, turnId: string, tab: Tab) {
  // What is past a limit is refused before it costs anything.
  yield* oversizedPrompt(input) ?? Effect.void
  const limit = yield* limitOf(input, tab)

  // Who pays, and where the state lives.
  const identity = yield* (yield* Auth).resolve(input)

  // Have the conversation to ourselves. A turn that must run once may be over already, or go on where it stopped.
  const entered = yield* enterConversation(input, identity.home)
  const start = yield* pickUp(input, entered, turnId)
  if (start._tag === "Over") return start.result

  // The journal writes the turn's rows. It is opened early, so it is flushed after the model and tools have stopped.
  const { conversation, claim, updateLater } = entered
  const journal = yield* entered.journalFrom(start)

  // A runtime, and what to tell it about the model and the tools. A turn that is refused here has stored nothing.
  const tools = yield* (yield* ToolBridge).describe(input.tools ?? [])
  const { lease, setup } = yield* leaseWithSetup(input, identity, tools)

  // Each model call is added to the turn's tab, even if the turn then fails or is stopped.
  const meter = yield* tab.meterFor(lease, identity)

  // Store the prompt, and learn what has happened since our last turn.
  const beginning = yield* journal.begin

  // The runtime's events, and news of tool calls and questions, arrive in an inbox and add up to the result.
  const inbox = yield* openInbox
  const recorder = input.once ? rowByRow(tab.cost) : inGroups
  const progress = yield* openProgress(inbox, journal, recorder, publisher(input))
  const callbacks = withLimit(withOpenCalls(yield* openCallbacks(input, inbox), claim, input.tools), inbox, limit)

  // The SDK session is a cache of the transcript: reused if it is sound, and rebuilt if not.
  const request = { conversation, claim, lease, identity, setup, updateLater, meter, ...beginning }
  const result = yield* converse(input, request, { journal, inbox, progress, callbacks })
  return { ...result, cost: tab.cost() }
}, Effect.scoped)

export const attempt = <R = never>(input: TurnInput<R>) =>
  withTab(input, (tab) => runTask(retryOnce(turn(input, input.turnId ?? randomUUID(), tab)))).pipe(
    Effect.tapError(logFailure),
    observeTurn(input),
    Effect.tap((result) => input.onEvent?.({ _tag: "Finished", result }) ?? Effect.void),
    Effect.annotateLogs("conversation", input.conversation ?? "none"),
  )
