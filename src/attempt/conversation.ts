import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Conversation, emptyBinding } from "../domain/Binding.ts"
import type { AttemptInput } from "../domain/Attempt.ts"
import { Bindings, type Claim } from "../services/Bindings.ts"
import { noJournal, openJournal } from "./journal.ts"

const unsavedClaim = (): Claim => {
  let binding = emptyBinding
  return { durable: false, save: Effect.void, get: () => binding, update: (change) => void (binding = change(binding)) }
}

/** Takes the turn's conversation for the scope. A turn that names none gets one that is stored nowhere. */
export const enterConversation = Effect.fnUntraced(function* <R>(input: AttemptInput<R>, home: string, turnId: string) {
  const conversation: Conversation = { id: input.conversation ?? `alone:${randomUUID()}`, home }
  if (input.conversation === undefined) return { conversation, claim: unsavedClaim(), journal: noJournal }

  const claim = yield* (yield* Bindings).claim(conversation)
  const epoch = input.historyEpoch
  claim.update((binding) => (binding.epoch === epoch ? binding : { ...binding, epoch, summary: undefined }))
  const journal = yield* openJournal(conversation, claim, turnId, {
    role: "user",
    text: input.prompt,
    images: input.images,
  })
  return { conversation, claim, journal }
})
