import * as Effect from "effect/Effect"
import type { HomeInput } from "../domain/Identity.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { Transcript } from "../services/Transcript.ts"

export interface ResetInput extends HomeInput {
  readonly conversation: string
}

/** Deletes all that we keep of a conversation beside its transcript. The conversation stays claimed for the scope. */
export const forget = Effect.fnUntraced(function* (input: ResetInput) {
  const { home } = yield* (yield* Auth).resolve({ ...input, credential: { useLoggedInUser: true } })
  const conversation = { id: input.conversation, home }
  const claim = yield* (yield* Bindings).claim(conversation)
  const memory = yield* SentMessages
  memory.forget(conversation)
  yield* (yield* Sessions).forget(conversation, claim)
  return conversation
})

/** Deletes a conversation: its transcript, its summary and its session. */
export const reset = Effect.fn("reset")(function* (input: ResetInput) {
  yield* (yield* Transcript).clear(yield* forget(input))
}, Effect.scoped)
