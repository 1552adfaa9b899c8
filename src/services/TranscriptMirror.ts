import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Conversation } from "../domain/history/Binding.ts"
import type { KeyedRow } from "../domain/history/Row.ts"
import type { Transcript } from "./Transcript.ts"

/** Writes to the transcript that never fail a turn. */
export class TranscriptMirror extends Context.Service<
  TranscriptMirror,
  {
    /** Gives the ids of the stored entries, or undefined if the write failed. */
    readonly write: (
      conversation: Conversation,
      group: ReadonlyArray<KeyedRow>,
    ) => Effect.Effect<ReadonlyArray<string> | undefined, never, Transcript>
  }
>()("copilot/TranscriptMirror") {}
