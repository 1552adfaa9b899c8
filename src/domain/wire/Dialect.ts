import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"

export type Json = Readonly<Record<string, unknown>>

/** Turns one reply, as servers send it on one wire, into the form that the runtime reads without loss. */
export interface Dialect {
  readonly mend: (event: Json) => Json
  /** Whether the event is an error that has no `error` field. */
  readonly isFailure: (event: Json) => boolean
  /** The events for a reply that came in one piece. Undefined if the body is no reply. */
  readonly eventsOf: (body: Json) => ReadonlyArray<Json> | undefined
  /** Whether the reply is whole, on a wire whose servers may send no last event. */
  readonly isFinished?: () => boolean
  /** What the runtime still lacks when the server says `[DONE]`. */
  readonly closing?: () => ReadonlyArray<Json>
}

/** A struct that keeps the fields that it does not name. */
export const open = <Fields extends Schema.Struct.Fields>(fields: Fields) =>
  Schema.StructWithRest(Schema.Struct(fields), [Schema.Record(Schema.String, Schema.Unknown)])

export const nullish = <A, I>(schema: Schema.Codec<A, I>) => Schema.optional(Schema.NullOr(schema))

/**
 * Gives each tool call of a reply an id of its own. The runtime drops a call that has none, and of two with one id it
 * runs the first twice. Nine letters and digits is the one form that every provider accepts.
 */
export const makeCallIds = (): ((given: unknown) => string) => {
  const used = new Set<string>()
  return (given) => {
    const id = typeof given === "string" && given && !used.has(given) ? given : `c${randomUUID().slice(0, 8)}`
    used.add(id)
    return id
  }
}

/** Some servers give a call's arguments as an object, and the runtime would run the tool with none. */
export const argumentsText = (given: unknown): string =>
  typeof given === "string" ? given : given ? JSON.stringify(given) : ""
