import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { KeyedRow } from "./Row.ts"

/** A conversation is named by its id within one home. */
export interface Conversation {
  readonly id: string
  readonly home: string
}

export const keyOf = ({ id, home }: Conversation): string => `${home}\0${id}`

/** The ids with this prefix among the keys of a home's conversations. */
export const idsAmong = (keys: Iterable<string>, home: string, prefix: string): Array<string> =>
  [...keys].filter((key) => key.startsWith(keyOf({ id: prefix, home }))).map((key) => key.slice(home.length + 1))

/** A place in a transcript. `revision` changes on a reset; `position` is the store's own business. */
export const Cursor = Schema.Struct({ revision: Schema.String, position: Schema.String })
export type Cursor = typeof Cursor.Type

const bindingVersion = 1

const Summary = Schema.Struct({
  text: Schema.String,
  /** The summary is void once this entry is gone. */
  entry: Schema.String,
  /** It covers `entry` too. Version 0.1.0's summaries cover only what came before it. */
  inclusive: Schema.optional(Schema.Boolean),
  /** The prompt of a turn that was summarized midway, in the user's own words. */
  task: Schema.optional(Schema.String),
})
export type Summary = typeof Summary.Type

/** What `auto` last chose. `auto` itself states no limit, and the runtime cannot summarize with it. */
const Chosen = Schema.Struct({
  model: Schema.String,
  promptLimit: Schema.optional(Schema.Number),
  /** A digest of the tier and the summary that it was chosen under. */
  basis: Schema.optional(Schema.String),
})
export type Chosen = typeof Chosen.Type

/** What is kept of a conversation beside its transcript. It holds no credential. */
export const Binding = Schema.Struct({
  version: Schema.Literal(bindingVersion),
  /** The session that the last turn ended well on. */
  sessionId: Schema.optional(Schema.String),
  chosen: Schema.optional(Chosen),
  /** The digests of large images that a model has refused. A rebuild does not scale them down for it again. */
  refusedImages: Schema.optional(Schema.Array(Schema.String)),
  /** When a provider last refused its own opaque reasoning. That of earlier rows is not sent again. */
  originsRefusedAt: Schema.optional(Schema.Number),
  /** The session has seen everything up to here, and the entries in `seen` after it. */
  cursor: Schema.optional(Cursor),
  seen: Schema.Array(Schema.String),
  /** The newest prompt that was stored. A second try of its turn must not store it again, even if the store is down. */
  prompt: Schema.optional(Schema.Struct({ key: Schema.String, id: Schema.String })),
  /** The newest prompt whose turn has stored more than the prompt. */
  workedOn: Schema.optional(Schema.String),
  /** Groups that the mirror failed to write. They are "owed" to the transcript, and the next turn writes them first. */
  unwritten: Schema.Array(Schema.Array(KeyedRow)),
  /** Calls that had waited for a decision, have started, and have no result yet. None may start again. */
  started: Schema.optional(Schema.Array(Schema.String)),
  /** The ids of the newest calls that have waited for a decision. */
  asked: Schema.optional(Schema.Array(Schema.String)),
  summary: Schema.optional(Summary),
  /** The caller's `historyEpoch`. A summary of another epoch's history is void. */
  epoch: Schema.optional(Schema.String),
  /** The sessions that version 0.1.0 has left on disk. Every reader of this format expects the field. */
  litter: Schema.Array(Schema.String),
})
export type Binding = typeof Binding.Type

export const emptyBinding: Binding = { version: bindingVersion, seen: [], unwritten: [], litter: [] }

const decode = Schema.decodeUnknownOption(Schema.fromJsonString(Binding))
const decodeNewer = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ version: Schema.Number.check(Schema.isGreaterThan(bindingVersion)) })),
)

/** A damaged binding is as good as none: the transcript has the conversation. A newer release's must not be replaced. */
export const bindingIn = (json: string | undefined): { readonly binding: Binding; readonly isNewer: boolean } =>
  Option.match(decode(json), {
    onSome: (binding) => ({ binding, isNewer: false }),
    onNone: () => ({ binding: emptyBinding, isNewer: Option.isSome(decodeNewer(json)) }),
  })

const decodeOnDisk = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      version: Schema.Literal(bindingVersion),
      session: Schema.optional(Schema.Struct({ id: Schema.String })),
      litter: Binding.fields.litter,
    }),
  ),
)

/** The ids of the sessions that version 0.1.0 may have kept on disk for this binding. */
export const sessionsOnDiskIn = (json: string): ReadonlyArray<string> =>
  Option.match(decodeOnDisk(json), {
    onSome: ({ session, litter }) => (session ? [...litter, session.id] : litter),
    onNone: () => [],
  })

const emptyJson = JSON.stringify(emptyBinding)

/** Undefined for an empty binding, which is not stored. */
export const jsonOf = (binding: Binding): string | undefined => {
  const json = JSON.stringify(binding)
  return json === emptyJson ? undefined : json
}

/** How far the binding's session has got in the transcript. Every turn changes this. */
export const positionOf = ({ cursor, seen, prompt, workedOn }: Binding) => ({ cursor, seen, prompt, workedOn })
export type Position = ReturnType<typeof positionOf>

const withoutPosition = (binding: Binding) => JSON.stringify({ ...binding, ...positionOf(emptyBinding) })

/** Such a change need not be stored: the session ends with the process, and a new one reads the whole history anyway. */
export const onlyMovesSessionInMemory = (before: Binding, after: Binding): boolean =>
  after.sessionId !== undefined && after.unwritten.length === 0 && withoutPosition(before) === withoutPosition(after)
