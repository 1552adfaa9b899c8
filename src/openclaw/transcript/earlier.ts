import * as Effect from "effect/Effect"
import { withSummaryInPlace } from "../../domain/history/passages.ts"
import type { AccountInput } from "../../domain/turn/Attempt.ts"
import { Auth } from "../../services/Auth.ts"
import { Bindings } from "../../services/Bindings.ts"
import { entriesOf } from "./messages.ts"
import type { SessionParams } from "./transcript.ts"

/** A chat's binding as last saved. */
export const bindingOf = Effect.fnUntraced(function* ({ sessionId }: SessionParams, account: AccountInput) {
  const { home } = yield* (yield* Auth).resolve(account)
  return yield* (yield* Bindings).peek({ id: sessionId, home })
})

/** What a chat's model knows of its stored messages, for a run that is not one of its turns. */
export const earlierRows = Effect.fnUntraced(function* (
  params: SessionParams,
  account: AccountInput,
  stored: Parameters<typeof entriesOf>[0],
) {
  const { summary } = yield* bindingOf(params, account)
  return withSummaryInPlace(summary, entriesOf(stored))
})
