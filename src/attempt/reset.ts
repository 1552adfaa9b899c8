import * as Effect from "effect/Effect"
import { type Conversation, emptyBinding } from "../domain/Binding.ts"
import type { HomeInput } from "../domain/Identity.ts"
import { Auth } from "../services/Auth.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { Transcript } from "../services/Transcript.ts"
import { claimConversation } from "./claim.ts"
import { unlessWriteHangs } from "./stored.ts"
import { runTask } from "./task.ts"

export interface ResetInput extends HomeInput {
  readonly conversation: string
}

/** For work on stored conversations, which needs no credential. */
export const homeOf = Effect.fnUntraced(function* (input: HomeInput) {
  return (yield* (yield* Auth).resolve({ ...input, credential: { useLoggedInUser: true } })).home
})

export const conversationOf = (input: ResetInput) =>
  Effect.map(homeOf(input), (home): Conversation => ({ id: input.conversation, home }))

/** Deletes all that we keep of a conversation beside its transcript. The conversation stays claimed for the scope. */
export const forget = Effect.fnUntraced(function* (input: ResetInput) {
  const conversation = yield* conversationOf(input)
  const claim = yield* claimConversation(conversation)
  const memory = yield* SentMessages
  memory.forget(conversation)
  claim.update(() => emptyBinding)
  yield* (yield* Sessions).forget(conversation)
  return conversation
})

/** Deletes a conversation: its transcript, its summary and its session. */
export const reset = Effect.fn("reset")(
  function* (input: ResetInput) {
    const clearing = (yield* Transcript).clear(yield* forget(input))
    yield* unlessWriteHangs(clearing)
  },
  Effect.scoped,
  runTask,
)
