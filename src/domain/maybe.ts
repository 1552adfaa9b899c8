import * as Schema from "effect/Schema"

/** A field that the runtime may leave out or give as null. Either way it decodes to undefined. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })

/** Such a field that is a number, and decodes to zero. */
export const count = Schema.optionalWith(Schema.Number, { nullable: true, default: () => 0 })
