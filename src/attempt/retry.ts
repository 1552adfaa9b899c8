import * as Effect from "effect/Effect"
import { ModelCallFailed } from "../domain/Failure.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import { logWarning } from "../services/log.ts"

/** An error's message stays out of the log, because a provider may quote the chat in it. */
const nameOf = (error: { readonly _tag: string }) => {
  if (error instanceof RuntimeLost) return "the Copilot runtime was lost"
  if (!(error instanceof ModelCallFailed)) return error._tag
  return `the model call failed (${error.reason}${error.status ? `, HTTP ${error.status}` : ""})`
}

export const logFailure = (error: { readonly _tag: string }): Effect.Effect<void> =>
  logWarning(`The turn failed: ${nameOf(error)}.`)

export const logRetry = (error: { readonly _tag: string }): Effect.Effect<void> =>
  logWarning(`Trying the turn again: ${nameOf(error)}.`)

const isMendable = (error: unknown) => error instanceof RuntimeLost && error.replaySafe

/** A second try on a new runtime, if the first was lost before any tool ran or any text went out. */
export const retryOnce = <A, E extends { readonly _tag: string }, R>(
  turn: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => Effect.catchIf(turn, isMendable, (error) => Effect.andThen(logRetry(error), turn))
