import type * as Effect from "effect/Effect"
import type { AttemptInput } from "../domain/Attempt.ts"
import type { Decision } from "../domain/OpenCalls.ts"
import type { Entry, Row } from "../domain/Row.ts"
import type { ResponseFormat } from "../services/CopilotSdk.ts"

/** An app's input, and what only the library and the plugin may add to it. */
export interface TurnInput<R> extends AttemptInput<R> {
  /** What a turn that belongs to no conversation is to know. It is never summarized. */
  readonly earlier?: ReadonlyArray<Row> | undefined
  /** Is given the rows of a turn that belongs to no conversation, group by group. */
  readonly onRows?: ((rows: ReadonlyArray<Row>) => Effect.Effect<void>) | undefined
  /** There is no prompt, and the model goes on from the end of the history. */
  readonly goesOn?: boolean | undefined
  /** The turn is resumed, with these. It needs `once`. */
  readonly decisions?: ReadonlyArray<Decision> | undefined
  /** Is given what earlier runs of a turn that must run once have stored, ahead of any event of this run. */
  readonly onPickUp?: ((stored: ReadonlyArray<Entry>) => void) | undefined
  readonly format?: ResponseFormat | undefined
  /** If an earlier try of this turn has stored more than the prompt, go on from there, and do not send the prompt again. */
  readonly goesOnIfBegun?: boolean | undefined
  /** What earlier tries of this turn were billed. It counts toward `maxCreditsPerTurn`. */
  readonly creditsSpent?: number | undefined
  /** The caller has its own rules for a reply with no word and no tool call. Otherwise that fails the turn. */
  readonly mayBeEmpty?: boolean | undefined
}
