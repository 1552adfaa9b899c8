import * as Effect from "effect/Effect"
import type { AccountInput, CompactInput } from "../domain/Attempt.ts"
import { reconcile } from "../domain/Continuity.ts"
import type { HomeInput } from "../domain/Identity.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import { ClientPool } from "../services/ClientPool.ts"
import { Sessions, SessionUnavailable } from "../services/Sessions.ts"
import { Transcript } from "../services/Transcript.ts"
import { sessionSetup } from "./setup.ts"

// What can be done to a conversation between its turns.

/** Has the runtime summarize the conversation. The transcript stays whole. */
export const compact = Effect.fn("compact")(function* ({
  instructions,
  unlessJustCompacted = false,
  ...input
}: CompactInput) {
  const identity = yield* (yield* Auth).resolve(input)
  const conversation = { id: input.conversation, home: identity.home }
  const claim = yield* (yield* Bindings).claim(conversation)

  const binding = claim.get()
  const page = binding.session && binding.cursor && (yield* (yield* Transcript).since(conversation, binding.cursor))
  if (!page || !reconcile(binding, page.entries)) {
    return yield* new SessionUnavailable({
      reason: "no-session",
      detail: "this conversation has no session to compact.",
    })
  }

  const lease = yield* (yield* ClientPool).lease(identity, { conversation: conversation.id, server: binding.server })
  const setup = yield* sessionSetup(input, lease.runtime, identity, [])
  const request = {
    conversation,
    claim,
    lease,
    identity,
    setup,
    endpoint: input.endpoint,
    onCompaction: input.onCompaction,
  }
  return yield* (yield* Sessions).compact(request, { instructions, unlessJustCompacted })
}, Effect.scoped)

export interface ResetInput extends HomeInput {
  readonly conversation: string
}

/** Deletes a conversation's SDK state, and keeps its claim for the scope. */
export const forget = Effect.fnUntraced(function* (input: ResetInput) {
  const { home } = yield* (yield* Auth).resolve({ ...input, credential: { useLoggedInUser: true } })
  const conversation = { id: input.conversation, home }
  const claim = yield* (yield* Bindings).claim(conversation)
  yield* (yield* Sessions).forget(conversation, claim)
  return conversation
})

/** Deletes a conversation: its transcript and its SDK state. */
export const reset = Effect.fn("reset")(function* (input: ResetInput) {
  yield* (yield* Transcript).clear(yield* forget(input))
}, Effect.scoped)

/** The runtime that an attempt with this input would use. Leasing it ahead of time spares the attempt its start. */
export const leaseRuntime = Effect.fnUntraced(function* (input: AccountInput) {
  const identity = yield* (yield* Auth).resolve(input)
  const { runtime } = yield* (yield* ClientPool).lease(identity)
  return { identity, runtime }
})
