import * as Effect from "effect/Effect"
import { type Conversation, withOnePaid, withoutSession } from "../domain/Binding.ts"
import type { EntryQuery } from "../domain/queries.ts"
import type { Entry } from "../domain/Row.ts"
import type { Claim } from "../services/Bindings.ts"
import { MirrorWriteFailed, Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"
import { appTimeoutSeconds, timeLimit } from "../waits/timeLimit.ts"
import { unlessHung } from "./history.ts"

// For work that must know exactly what the transcript holds. A plain turn only needs the model's view of it.

export const entriesOf = Effect.fnUntraced(function* (conversation: Conversation, query: EntryQuery) {
  return yield* (yield* Transcript).entries(conversation, query)
}, unlessHung)

export const newestOf = (conversation: Conversation) =>
  Effect.map(entriesOf(conversation, { limit: 1 }), ([newest]) => newest)

/** The entries of the newest entry's turn. In a store that keeps no turn's id, they start at the newest prompt. */
export const lastTurnOf = Effect.fnUntraced(function* (conversation: Conversation, last: Entry | undefined) {
  const entries = last ? yield* entriesOf(conversation, { turnId: last.turnId }) : []
  const prompt = last?.turnId === undefined ? entries.findLastIndex(({ row }) => row.role === "user") : 0
  return entries.slice(Math.max(0, prompt))
})

export const unlessWriteHangs = timeLimit(
  appTimeoutSeconds,
  () => new MirrorWriteFailed({ cause: `no answer in ${appTimeoutSeconds} seconds.` }),
)

/** Writes the rows that earlier turns failed to. */
export const payOwed = Effect.fnUntraced(function* (conversation: Conversation, claim: Claim) {
  const mirror = yield* TranscriptMirror
  for (const group of claim.get().unwritten) {
    const ids = yield* unlessWriteHangs(mirror.write(conversation, group))
    if (!ids) yield* new MirrorWriteFailed({ cause: "the store has refused rows, and the log says why" })
    claim.update((binding) => withoutSession(withOnePaid(binding)))
  }
})
