import * as Effect from "effect/Effect"
import type { HomeInput } from "../domain/Identity.ts"
import { Auth } from "../services/Auth.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { MirrorWriteFailed, Transcript } from "../services/Transcript.ts"
import { appTimeoutSeconds, timeLimit } from "../waits/timeLimit.ts"
import { claimConversation } from "./claim.ts"
import { runTask } from "./task.ts"

export interface ResetInput extends HomeInput {
  readonly conversation: string
}

/** Deletes all that we keep of a conversation beside its transcript. The conversation stays claimed for the scope. */
export const forget = Effect.fnUntraced(function* (input: ResetInput) {
  const { home } = yield* (yield* Auth).resolve({ ...input, credential: { useLoggedInUser: true } })
  const conversation = { id: input.conversation, home }
  const claim = yield* claimConversation(conversation)
  const memory = yield* SentMessages
  memory.forget(conversation)
  yield* (yield* Sessions).forget(conversation, claim)
  return conversation
})

/** Programs match on the errors of `reset`, so each new cause of failure is one of those. */
const notCleared = (cause: string) => new MirrorWriteFailed({ cause })

/** Deletes a conversation: its transcript, its summary and its session. */
export const reset = Effect.fn("reset")(
  function* (input: ResetInput) {
    const clearing = (yield* Transcript).clear(yield* forget(input))
    yield* clearing.pipe(timeLimit(appTimeoutSeconds, () => notCleared(`no answer in ${appTimeoutSeconds} seconds.`)))
  },
  Effect.scoped,
  runTask,
  Effect.catchTags({
    SessionUnavailable: ({ detail }) => notCleared(detail),
    RuntimeLost: ({ message }) => notCleared(message),
  }),
)
