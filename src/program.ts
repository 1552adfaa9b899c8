import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { openCallbacks } from "./attempt/callbacks.ts"
import { enterConversation, type TurnInput } from "./attempt/conversation.ts"
import { converse } from "./attempt/converse.ts"
import { openInbox } from "./attempt/inbox.ts"
import { openProgress } from "./attempt/progress.ts"
import { logFailure, retryOnce } from "./attempt/retry.ts"
import { leaseWithSetup } from "./attempt/setup.ts"
import { maxStepsOf, withStepLimit } from "./attempt/steps.ts"
import { runTask } from "./attempt/task.ts"
import { observeTurn, publisher } from "./attempt/telemetry.ts"
import { oversizedPrompt } from "./domain/sizes.ts"
import { Auth } from "./services/Auth.ts"
import { ToolBridge } from "./services/ToolBridge.ts"

/** One turn, in one scope. An abort, a timeout and a failure all release what it took, in the reverse order. */
const turn = Effect.fnUntraced(function* <R>(input: TurnInput<R>, turnId: string) {
  // What is past a limit is refused before it costs anything.
  yield* oversizedPrompt(input) ?? Effect.void
  const maxSteps = yield* maxStepsOf(input)

  // Who pays, and where the state lives.
  const identity = yield* (yield* Auth).resolve(input)

  // Have the conversation to ourselves. Its journal is flushed last, when nothing more can happen.
  const { conversation, claim, journal, updateLater } = yield* enterConversation(input, identity.home, turnId)

  // A runtime, and what to tell it about the model and the tools. A turn that is refused here has stored nothing.
  const placement = { conversation: conversation.id, server: claim.get().server }
  const tools = yield* (yield* ToolBridge).describe(input.tools ?? [])
  const { lease, setup } = yield* leaseWithSetup(input, identity, placement, tools)

  // Store the prompt, and learn what has happened since our last turn.
  const beginning = yield* journal.begin

  // The runtime's events, and news of tool calls and questions, arrive in an inbox and add up to the result.
  const inbox = yield* openInbox
  const progress = yield* openProgress(inbox, journal, publisher(input))
  const callbacks = withStepLimit(yield* openCallbacks(input, inbox), inbox, maxSteps)

  // The SDK session is a cache of the transcript: reused if it is sound, and rebuilt if not.
  const request = { conversation, claim, lease, identity, setup, updateLater, ...beginning }
  return yield* converse(input, request, { journal, inbox, progress, callbacks })
}, Effect.scoped)

export const attempt = <R = never>(input: TurnInput<R>) =>
  Effect.suspend(() => retryOnce(turn(input, input.turnId ?? randomUUID()))).pipe(
    runTask,
    Effect.tapError(logFailure),
    observeTurn(input),
    Effect.tap((result) => input.onEvent?.({ _tag: "Finished", result })),
    Effect.annotateLogs("conversation", input.conversation ?? "none"),
  )
