import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Conversation, Cursor } from "../domain/history/Binding.ts"
import type { EntryQuery, ListedConversation, ListQuery } from "../domain/history/queries.ts"
import type { Entry, KeyedRow } from "../domain/history/Row.ts"
import type { Window } from "../domain/history/Window.ts"
import { cause, optional, worded } from "../domain/json/fields.ts"
import { Cost } from "../domain/turn/Charge.ts"

export class MirrorWriteFailed extends Schema.TaggedError<MirrorWriteFailed>()("MirrorWriteFailed", {
  cause,
  /** What the turn had cost by then. */
  cost: optional(Cost),
  ...worded,
}) {
  override get message(): string {
    return `Could not write to the transcript: ${String(this.cause)}`
  }
}

export class TranscriptUnreadable extends Schema.TaggedError<TranscriptUnreadable>()("TranscriptUnreadable", {
  cause,
  ...worded,
}) {
  override get message(): string {
    return `Could not read the transcript, and the model would not know the conversation without it: ${String(this.cause)}`
  }
}

export interface Page {
  readonly entries: ReadonlyArray<Entry>
  /** The place after the last entry. */
  readonly cursor: Cursor
  /** How many old entries the store left out to keep within the window. */
  readonly entriesLeftOut?: number | undefined
  /** Someone else chose these entries for the model, so they are never summarized. */
  readonly chosen?: boolean | undefined
  /** The ids of entries that no model is sent again, such as a silent heartbeat's. */
  readonly passing?: ReadonlySet<string> | undefined
}

/** The store that holds the truth about a conversation. */
export class Transcript extends Context.Service<
  Transcript,
  {
    /** All that the model may know. With a `window`, the store may leave out what lies outside it. */
    readonly read: (conversation: Conversation, window?: Window) => Effect.Effect<Page, TranscriptUnreadable>
    /** What follows `cursor`. Undefined if a reset or a rewind has removed that place. */
    readonly since: (
      conversation: Conversation,
      cursor: Cursor,
      window?: Window,
    ) => Effect.Effect<Page | undefined, TranscriptUnreadable>
    /** Stores all of the group or none, each key once. Gives the entries' ids, or none if it chose not to store them. */
    readonly append: (
      conversation: Conversation,
      group: ReadonlyArray<KeyedRow>,
    ) => Effect.Effect<ReadonlyArray<string>, MirrorWriteFailed>
    readonly clear: (conversation: Conversation) => Effect.Effect<void, MirrorWriteFailed>
    /** Oldest first. */
    readonly entries: (
      conversation: Conversation,
      query: EntryQuery,
    ) => Effect.Effect<ReadonlyArray<Entry>, TranscriptUnreadable>
    /** Removes this entry and all after it in one step, and voids every cursor. */
    readonly truncate: (conversation: Conversation, entry: string) => Effect.Effect<void, MirrorWriteFailed>
    /** A home's conversations: the newest first, and by id where the times are equal. */
    readonly list: (
      home: string,
      query: ListQuery,
    ) => Effect.Effect<ReadonlyArray<ListedConversation>, TranscriptUnreadable>
  }
>()("copilot/Transcript") {}
