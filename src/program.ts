import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { follow } from "./attempt/follow.ts"
import { makeHolder } from "./attempt/holder.ts"
import { openInbox } from "./attempt/inbox.ts"
import { enterConversation } from "./attempt/conversation.ts"
import { defaultPromptLimit, sessionSetup } from "./attempt/setup.ts"
import { observeTurn, recordModelCall, traceparent } from "./attempt/telemetry.ts"
import type { AttemptInput } from "./domain/Attempt.ts"
import { fitsIn, frameHistory, historyBudget, usualShare } from "./domain/History.ts"
import type { TurnEvent } from "./domain/TurnEvent.ts"
import { Auth } from "./services/Auth.ts"
import { ClientPool } from "./services/ClientPool.ts"
import { RuntimeLost } from "./services/CopilotSdk.ts"
import { Sessions } from "./services/Sessions.ts"
import { ToolBridge } from "./services/ToolBridge.ts"

/**
 * One turn. All that it holds is acquired in one scope, so an abort, a timeout and a failure
 * all release the same things in the same way, in the reverse of the order below.
 */
const turn = Effect.fnUntraced(function* <R>(input: AttemptInput<R>, turnId: string, historyShare: number) {
  // Who pays, and where the state lives.
  const identity = yield* (yield* Auth).resolve(input)

  // Have the conversation to ourselves, store the prompt, and learn what happened since our last turn.
  const { conversation, claim, journal } = yield* enterConversation(input, identity.home, turnId)

  // A runtime, and what to tell it about the model and the tools.
  const lease = yield* (yield* ClientPool).lease(identity, {
    conversation: conversation.id,
    server: claim.get().server,
  })
  const tools = yield* (yield* ToolBridge).describe(input.tools ?? [])
  const setup = yield* sessionSetup(input, lease.runtime, identity, tools)

  // The SDK session is a cache: reused or resumed if it is sound, and replaced if not.
  const budget = () =>
    historyBudget(
      setup.promptLimit ?? defaultPromptLimit,
      JSON.stringify([setup, input.context, input.prompt]),
      historyShare,
    )
  const session = yield* (yield* Sessions).hold({
    conversation,
    claim,
    lease,
    identity,
    setup,
    endpoint: input.endpoint,
    hooks: input.hooksConfig,
    historyEpoch: input.historyEpoch,
    onCompaction: input.onCompaction,
    entry: journal.entry,
    missed: journal.missed,
    fits: (rows) => rows.length === 0 || fitsIn(budget() / 2, rows),
  })

  // From here the runtime's events, tool calls and questions come to this turn.
  const inbox = yield* openInbox
  session.attend(yield* makeHolder(input, inbox))

  // The transcript is the truth: what the session does not know of it goes ahead of the prompt.
  const unknown = session.plan._tag === "Rebuild" ? yield* journal.history : session.plan.missed
  const send = session.send({
    text: [unknown.length > 0 && frameHistory(unknown, budget()), input.context, input.prompt]
      .filter(Boolean)
      .join("\n\n"),
    images: input.images,
    traceparent: input.enableSessionTelemetry ? yield* traceparent : undefined,
  })

  // Follow the turn to its end, unless the model goes silent or the runtime dies first.
  const notify = input.onEvent ?? (() => Effect.void)
  return yield* follow({
    inbox,
    session,
    journal,
    start: Effect.zipRight(send, input.onStart ? Effect.forkScoped(input.onStart(inbox.steer)) : Effect.void),
    publish: (event: TurnEvent) =>
      event._tag === "ModelCalled" ? Effect.zipRight(recordModelCall(event), notify(event)) : notify(event),
    fault: Effect.raceFirst(
      inbox.watchdog(() => session.lastRefusal()?.retryAfterSeconds),
      Effect.zipRight(lease.runtime.lost, new RuntimeLost({ replaySafe: true })),
    ),
  })
}, Effect.scoped)

/**
 * A turn, with a second try if the first ended before any tool ran or any text went out:
 * on a new runtime if that died, and with much less history if the model found it too long.
 */
export const attempt = <R = never>(input: AttemptInput<R>) =>
  Effect.suspend(() => {
    const turnId = input.turnId ?? randomUUID()
    return turn(input, turnId, usualShare).pipe(
      Effect.retry({ times: 1, while: (error) => error._tag === "RuntimeLost" && error.replaySafe }),
      Effect.catchTag("ModelCallFailed", (error) =>
        error.reason === "context-overflow" && error.replaySafe && input.conversation
          ? turn(input, turnId, usualShare / 4)
          : error,
      ),
      observeTurn(input),
      Effect.tap((result) => input.onEvent?.({ _tag: "Finished", result })),
    )
  })
