import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"

// The lines that say what happened to a conversation. None has chat text.

/** Effect's default logger writes to stdout, where a program that has chosen no logger prints its replies. */
const offStdout = Effect.provideService(Logger.LogToStderr, true)

export const logInfo = (line: string): Effect.Effect<void> => offStdout(Effect.logInfo(line))

export const logWarning = (line: string): Effect.Effect<void> => offStdout(Effect.logWarning(line))

/** For a callback of the app whose failure does not fail the turn, and would otherwise show nowhere. */
export const logCrash =
  (callback: string) =>
  (cause: Cause.Cause<unknown>): Effect.Effect<void> =>
    Cause.hasInterruptsOnly(cause) ? Effect.void : offStdout(Effect.logWarning(`${callback} crashed`, cause))

export const logUnreadableEvent = (type: string): Effect.Effect<void> =>
  logWarning(`The runtime's event ${type} could not be read. Use the runtime that comes with this package's SDK.`)
