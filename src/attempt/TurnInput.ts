import type { Ask, Where } from "../conversation/Conversation.ts"
import type { Entry } from "../domain/history/Row.ts"
import type { AttemptInput } from "../domain/turn/Attempt.ts"
import type { Spent } from "../domain/turn/Spent.ts"
import type { ResponseFormat } from "../services/CopilotSdk.ts"
import type { Occasion } from "../services/Sessions.ts"

/** An app's input, and what only the library and the plugin may add to it. */
export interface TurnInput<R> extends AttemptInput<R>, Ask, Occasion, Where {
  /** Is given what earlier runs of a turn that must run once have stored, ahead of any event of this run. */
  readonly onPickUp?: ((stored: ReadonlyArray<Entry>) => void) | undefined
  readonly format?: ResponseFormat | undefined
  /** What earlier tries of this turn have spent, where its rows do not tell. It counts toward the limits. */
  readonly spent?: Spent | undefined
  /** Is given that, and what this try has added. */
  readonly onSpent?: ((spent: Spent) => void) | undefined
  /** A tool starts only once `onEvent` has had all that came before it. */
  readonly toolsWaitForEvents?: boolean | undefined
  /** The caller has its own rules for a reply with no word and no tool call. Otherwise that fails the turn. */
  readonly mayBeEmpty?: boolean | undefined
}
