import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"

/** A field that the runtime may leave out or give as null. Either way it is absent once decoded. */
export const maybe = <A, I>(schema: Schema.Codec<A, I>) =>
  Schema.optional(Schema.NullOr(schema)).pipe(
    Schema.decodeTo(Schema.optional(Schema.toType(schema)), {
      decode: SchemaGetter.transformOptional(Option.filter(Predicate.isNotNullish)),
      encode: SchemaGetter.passthrough(),
    }),
  )

/** Such a field that decodes to `fallback`. */
export const maybeOr = <A, I>(schema: Schema.Codec<A, I>, fallback: A) =>
  Schema.optional(Schema.NullOr(schema)).pipe(
    Schema.decodeTo(Schema.toType(schema), {
      decode: SchemaGetter.transformOptional((given) => Option.some(Option.getOrUndefined(given) ?? fallback)),
      encode: SchemaGetter.passthrough(),
    }),
  )

export const count = maybeOr(Schema.Number, 0)
