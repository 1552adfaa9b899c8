import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"

// Fields of the Schemas that cross a network.

const withoutUndefined = <A>() =>
  SchemaGetter.transformOptional<A | undefined, A | undefined>(Option.filter(Predicate.isNotUndefined))

/** JSON leaves it out if it is undefined. With `Schema.optional` it would be sent as null. */
export const optional = <A, I>(schema: Schema.Codec<A, I>) =>
  Schema.optional(schema).pipe(
    Schema.decodeTo(Schema.optional(Schema.toType(schema)), {
      decode: SchemaGetter.passthrough(),
      encode: withoutUndefined<A>(),
    }),
  )

/** The same for a text whose field is always there once decoded. */
export const textOrUndefined = Schema.optional(Schema.String).pipe(
  Schema.decodeTo(Schema.UndefinedOr(Schema.String), {
    decode: SchemaGetter.transformOptional((given) => Option.some(Option.getOrUndefined(given))),
    encode: withoutUndefined<string>(),
  }),
)

/** An app's own value, which is sent as `JSON.stringify` writes it. `Schema.Unknown` would refuse one that has a Date. */
export const anyValue = Schema.declare((_: unknown): _ is unknown => true, {
  toCodecJson: () =>
    Schema.link<unknown>()(Schema.Json, {
      decode: SchemaGetter.passthroughSubtype(),
      encode: SchemaGetter.transform((value): Schema.Json => JSON.parse(JSON.stringify(value) ?? "null")),
    }),
})

/** For an error that words its own message. That is sent too, for a client that has no class. */
export const worded = { message: Schema.optionalKey(Schema.String) }

/** An error's cause can be any value, so it is sent as text: the same text that the error's message quotes. */
export const cause = Schema.String.pipe(
  Schema.decodeTo(Schema.Unknown, {
    decode: SchemaGetter.passthroughSubtype(),
    encode: SchemaGetter.String(),
  }),
)
