// An app's Schema as a model is offered it, and as the model's arguments are read by it.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { tool } from "../../src/index.ts"

const toolOf = (parameters, handler = Effect.succeed) => tool({ name: "it", description: "", parameters, handler })

const description = "What it is."
const told = (schema) => schema.annotate({ description })
const percent = Schema.isBetween({ minimum: 0, maximum: 100 })
const number = { type: "number" }
const objectOf = (properties, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
  additionalProperties: false,
})

class Point extends Schema.Class("Point")({ x: Schema.Number }, { description }) {}

describe("a model is offered", () => {
  it.each([
    ["a number", told(Schema.Number), number],
    ["bounds after a description", told(Schema.Number).check(percent), { ...number, minimum: 0, maximum: 100 }],
    ["bounds before a description", told(Schema.Number.check(percent)), { ...number, minimum: 0, maximum: 100 }],
    ["a check that JSON Schema lacks", told(Schema.Number.check(Schema.makeFilter((n) => n !== 13))), number],
    ["an integer", told(Schema.Int), { type: "integer" }],
    ["a number or null", told(Schema.NullOr(Schema.Number)), { anyOf: [number, { type: "null" }] }],
    ["a number in a text", told(Schema.NumberFromString), { type: "string" }],
    ["a date", told(Schema.Date), { type: "string" }],
    ["a bigint", told(Schema.BigInt), { type: "string", pattern: String.raw`^-?\d+$` }],
    ["a pattern", told(Schema.String.check(Schema.isPattern(/^a/))), { type: "string", pattern: "^a" }],
    ["a least length", told(Schema.String.check(Schema.isMinLength(5))), { type: "string", minLength: 5 }],
    [
      "a length",
      told(Schema.String.check(Schema.isBetweenLength(4, 6))),
      { type: "string", minLength: 4, maxLength: 6 },
    ],
    ["a described key", Schema.String.annotateKey({ description }), { type: "string" }],
    ["any value", told(Schema.Unknown), {}],
    ["an empty struct", told(Schema.Struct({})), { type: "object" }],
    ["a class", Point, objectOf({ x: number })],
    [
      "some dates",
      told(Schema.Array(Schema.Date).check(Schema.isMinLength(2))),
      { type: "array", items: { type: "string" }, minItems: 2 },
    ],
    [
      "a tuple",
      told(Schema.Tuple([Schema.Number])),
      { type: "array", prefixItems: [number], items: {}, minItems: 1, maxItems: 1 },
    ],
  ])("%s, with its description", (_, field, expected) =>
    expect(toolOf(Schema.Struct({ field })).parameters).toEqual(objectOf({ field: { ...expected, description } })),
  )

  it.each([
    ["inside", Schema.optional(told(Schema.Number))],
    ["outside", told(Schema.optional(Schema.Number))],
    ["on a key", Schema.optionalKey(told(Schema.Number))],
    ["under a default", told(Schema.Number).pipe(Schema.withDecodingDefault(Effect.succeed(1)))],
  ])("an optional field with no null, and its description %s", (_, field) =>
    expect(toolOf(Schema.Struct({ field })).parameters).toEqual(objectOf({ field: { ...number, description } }, [])),
  )

  it("an object for a tool with no parameters", () =>
    expect(toolOf(Schema.Struct({})).parameters).toEqual({ type: "object", properties: {} }))

  it("an object for a Schema that contains itself", () => {
    const Tree = told(Schema.Struct({ size: Schema.Number, twigs: Schema.Array(Schema.suspend(() => Tree)) }))
    const { $defs, ...root } = toolOf(Tree).parameters
    const [name] = Object.keys($defs)
    const twigs = { type: "array", items: { $ref: `#/$defs/${name}` } }
    expect([root, $defs[name]]).toEqual(Array(2).fill({ ...objectOf({ size: number, twigs }), description }))
  })
})

describe("a model's arguments", () => {
  const Booking = Schema.Struct({
    price: Schema.Number.check(percent),
    note: Schema.optional(Schema.String),
    coupon: Schema.OptionFromOptionalKey(Schema.String),
    from: Schema.Date,
    to: Schema.Date,
  }).check(Schema.makeFilter(({ from, to }) => from < to || "It must end after it starts."))
  const sound = { price: 5, from: "2030-01-01T00:00:00.000Z", to: "2030-01-02T00:00:00.000Z" }

  it.effect("are decoded from JSON, and null may stand for an optional field", () =>
    Effect.gen(function* () {
      let received
      const { run, check } = toolOf(Booking, (given) => Effect.sync(() => void (received = given)))
      expect(check({ ...sound, note: null })).toBeUndefined()
      yield* run({ id: "1", arguments: { ...sound, note: null } })
      expect(received).toEqual({ price: 5, coupon: Option.none(), from: new Date(sound.from), to: new Date(sound.to) })
    }),
  )

  it.effect.each([
    [{ price: "NaN" }, 'price: Expected number, got "NaN"'],
    [{ price: "five" }, 'price: Expected number, got "five"'],
    [{ price: 101 }, "price: Expected a value between 0 and 100, got 101"],
    [{ from: "soon" }, "from: "],
  ])("%j are refused, before any approval too", ([change, words]) =>
    Effect.gen(function* () {
      const { run, check } = toolOf(Booking)
      const [given, text] = [{ ...sound, ...change }, expect.stringContaining("Invalid arguments. ".concat(words))]
      expect([check(given), yield* run({ id: "1", arguments: given })]).toEqual([text, { text, isError: true }])
    }),
  )

  it.effect("that fail a check on the whole are refused", () =>
    Effect.map(toolOf(Booking).run({ id: "1", arguments: { ...sound, to: sound.from } }), ({ text }) =>
      expect(text).toBe("Invalid arguments. It must end after it starts."),
    ),
  )
})
