import * as Schema from "effect/Schema"
import { KeyedRow } from "./Row.ts"

/** A conversation is named by its id within one home. */
export interface Conversation {
  readonly id: string
  readonly home: string
}

/** A place in a transcript. `revision` changes on a reset; `position` is the store's own business. */
export const Cursor = Schema.Struct({ revision: Schema.String, position: Schema.String })
export type Cursor = typeof Cursor.Type

export const bindingVersion = 1

/** What ties a conversation to its SDK session. It holds no credential, and losing it costs one rebuild. */
export const Binding = Schema.Struct({
  version: Schema.Literal(bindingVersion),
  session: Schema.optional(
    Schema.Struct({
      id: Schema.String,
      /** Identity, model and endpoint. */
      fingerprint: Schema.String,
      /** What else a session cannot change once it exists. */
      variant: Schema.String,
      /** The session's newest message. One that ends elsewhere is torn, or went on without us. */
      lastMessage: Schema.String,
      /** The model that last answered. */
      model: Schema.optional(Schema.String),
    }),
  ),
  /** The runtime server that the conversation is on, if it is not a local process. */
  server: Schema.optional(Schema.String),
  /** The session has seen everything up to here, and the entries in `seen` after it. */
  cursor: Schema.optional(Cursor),
  seen: Schema.Array(Schema.String),
  /** Groups that the mirror failed to write. */
  unwritten: Schema.Array(Schema.Array(KeyedRow)),
  /** The runtime's newest summary. It covers what came before `entry`, and is void once that entry is gone. */
  summary: Schema.optional(Schema.Struct({ text: Schema.String, entry: Schema.String })),
  /** The caller's `historyEpoch`. A summary of another epoch's history is void. */
  epoch: Schema.optional(Schema.String),
  /** SDK sessions whose files are still to be deleted. */
  litter: Schema.Array(Schema.String),
})
export type Binding = typeof Binding.Type

export const emptyBinding: Binding = { version: bindingVersion, seen: [], unwritten: [], litter: [] }

/** Gives up the SDK session, and notes that its files are to go. */
export const withoutSession = ({ session, ...rest }: Binding): Binding =>
  session ? { ...rest, litter: [...rest.litter, session.id] } : rest
