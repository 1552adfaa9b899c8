import * as Effect from "effect/Effect"
import type { AccountInput } from "../domain/Attempt.ts"
import { withSummaryInPlace } from "../domain/recall.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import type { Host } from "./host.ts"
import { entriesOf } from "./messages.ts"
import { readMessages, type SessionParams, targetOf } from "./transcript.ts"

/** A chat's binding as last saved. */
export const bindingOf = Effect.fnUntraced(function* ({ sessionId }: SessionParams, account: AccountInput) {
  const { home } = yield* (yield* Auth).resolve(account)
  return yield* (yield* Bindings).peek({ id: sessionId, home })
})

/** What a chat's model knows, for a run that is not one of its turns. The entry `without` is left out. */
export const earlierRows = Effect.fnUntraced(function* (
  params: SessionParams,
  account: AccountInput,
  host: Host,
  without?: string,
) {
  const { summary } = yield* bindingOf(params, account)
  const stored = yield* host.call(() => readMessages(targetOf(params)))
  return withSummaryInPlace(summary, entriesOf(stored.filter(({ id }) => id !== without)))
})
