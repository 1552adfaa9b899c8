// Draws schemas, and checks that each is valid in every dialect once mended, and still accepts what it did.
import * as Schema from "effect/Schema"
import * as FastCheck from "fast-check"
import { describe, expect, it } from "vitest"
import { inDialect } from "../../src/domain/wire/toolSchema.ts"
import { jsonSchemaOf } from "../../src/library/modelSchema.ts"
import { flawIn, validatorOf } from "../support/dialects.js"
import { draws } from "../support/draws.js"
import { asJson } from "../support/upgrade.js"

const { array, boolean, constant, constantFrom, dictionary, letrec, oneof, record, tuple } = FastCheck
const seed = Number(process.env.SEED ?? 1)
const families = ["claude", "gpt", "gemini"]
const mend = (schema, family) => asJson(inDialect(schema, family))

// Schemas and values share a few names and constants, so that many values fit.
const name = constantFrom("a", "b", "c", "odd name", "$filter")
const scalar = constantFrom(null, true, 0, 1, 2.5, -3, "", "a", "bc")
const some = (item, maxLength = 3) => array(item, { minLength: 1, maxLength })
const fields = (item) => dictionary(name, item, { maxKeys: 3, noNullPrototype: true })
const { value } = letrec((tie) => ({
  value: oneof({ maxDepth: 2 }, scalar, scalar, array(tie("value"), { maxLength: 3 }), fields(tie("value"))),
}))
const values = FastCheck.sample(fields(value), { seed, numRuns: 400 })

const typeName = constantFrom("string", "number", "integer", "boolean", "null", "object", "array")
const distinct = (item) => some(item).map((all) => [...new Set(all)])
const merged = (...parts) => tuple(...parts).map((all) => Object.assign({}, ...all))
const someOf = (keywords) => record(keywords, { requiredKeys: [] })

const jsonSchemas = (draft) => {
  const defs = draft === "07" ? "definitions" : "$defs"
  const [first, rest] = draft === "07" ? ["items", "additionalItems"] : ["prefixItems", "items"]
  const { node, object } = letrec((tie) => {
    // A reference at the top of a definition could lead back to it without end.
    const ref = record({ $ref: constantFrom("#", `#/${defs}/A`, `#/${defs}/a~1b`) })
    const child = oneof(tie("node"), tie("node"), ref, boolean())
    return {
      object: merged(
        record({ properties: fields(child) }),
        someOf({ type: constant("object"), required: distinct(name), additionalProperties: child }),
        oneof(constant({}), constant({}), record({ patternProperties: record({ "^[ab]": child }) })),
      ),
      node: oneof(
        { maxDepth: 3 },
        merged(
          record({ type: oneof(typeName, distinct(typeName)) }),
          someOf({ minimum: constant(1), nullable: constant(true), description: name }),
        ),
        oneof(record({ enum: distinct(scalar) }), record({ const: value })),
        tie("object"),
        someOf({ type: constantFrom("array", ["array", "null"]), items: child }),
        merged(record({ type: constant("array"), [first]: some(child, 2) }), someOf({ [rest]: child })),
        merged(
          ...["anyOf", "oneOf", "allOf"].map((word) => oneof(constant({}), record({ [word]: some(tie("node"), 2) }))),
          oneof(constant({}), constant({}), tie("object"), record({ not: tie("node") })),
        ),
      ),
    }
  })
  const top = oneof(object, object, ...["anyOf", "oneOf", "allOf"].map((word) => record({ [word]: some(object) })))
  return merged(top, record({ [defs]: record({ A: node, "a/b": node }) }), constant({ type: "object" })).map(asJson)
}

/** An Effect Schema with a way to draw its values. */
const pair = (schema, valid) => ({ schema, valid })
const structOf = (members, extra = {}) =>
  pair(
    Schema.Struct(
      Object.fromEntries(Object.entries({ ...members, ...extra }).map(([key, { schema }]) => [key, schema])),
    ),
    record(Object.fromEntries(Object.entries({ ...members, ...extra }).map(([key, { valid }]) => [key, valid]))),
  )
const unionOf = (members) =>
  pair(Schema.Union(members.map(({ schema }) => schema)), oneof(...members.map(({ valid }) => valid)))
const Tree = Schema.Struct({ children: Schema.Array(Schema.suspend(() => Tree)) }).annotate({ identifier: "Tree" })

const { member } = letrec((tie) => ({
  member: oneof(
    { maxDepth: 3 },
    constantFrom(
      pair(Schema.String, FastCheck.string()),
      pair(Schema.Int.check(Schema.isGreaterThan(0)), FastCheck.integer({ min: 1 })),
      pair(Schema.Boolean, boolean()),
      pair(Schema.Unknown, value),
      pair(Schema.Literals(["a", "", 1, true]), constantFrom("a", "", 1, true)),
      pair(Tree, constantFrom({ children: [] }, { children: [{ children: [{ children: [] }] }] })),
    ),
    tie("member").map(({ schema, valid }) => pair(Schema.NullOr(schema), FastCheck.option(valid))),
    tie("member").map(({ schema, valid }) => pair(Schema.Array(schema), array(valid, { maxLength: 2 }))),
    tie("member").map(({ schema, valid }) => pair(Schema.NonEmptyArray(schema), some(valid, 2))),
    tie("member").map(({ schema, valid }) => pair(Schema.Record(Schema.String, schema), fields(valid))),
    array(tie("member"), { maxLength: 3 }).map((all) =>
      pair(Schema.Tuple(all.map(({ schema }) => schema)), tuple(...all.map(({ valid }) => valid))),
    ),
    tuple(tie("member"), tie("member")).map(([head, tail]) =>
      pair(
        Schema.TupleWithRest(Schema.Tuple([head.schema]), [tail.schema]),
        tuple(head.valid, array(tail.valid, { maxLength: 2 })).map(([one, more]) => [one, ...more]),
      ),
    ),
    some(tie("member")).map(unionOf),
    fields(tie("member")).map((members) => structOf(members)),
  ),
}))
const tagged = (members, at) => structOf(members, { kind: pair(Schema.Literal(at), constant(at)) })
const effectSchemas = oneof(
  fields(member).map((members) => structOf(members)),
  some(fields(member)).map((all) => unionOf(all.map(tagged))),
)

const check = (original, accepted) => {
  for (const family of families) {
    const mended = mend(original, family)
    const about = `${family}: ${JSON.stringify(original)} became ${JSON.stringify(mended)}`
    expect(flawIn(mended, family), about).toBeUndefined()
    const accepts = validatorOf(mended)
    expect(
      accepted.filter((each) => !accepts(each)),
      about,
    ).toEqual([])
  }
}

describe("a mended schema is valid in its dialect, and accepts what the original does", () => {
  const numRuns = draws(150, 2000)

  it.each(["07", "2020-12"])("for drawn JSON Schemas of draft %s", (draft) => {
    let compared = 0
    for (const original of FastCheck.sample(jsonSchemas(draft), { seed, numRuns })) {
      const accepts = validatorOf(original, draft)
      const accepted = values.filter((each) => accepts(each))
      compared += accepted.length
      check(original, accepted)
    }
    expect(compared / numRuns).toBeGreaterThan(20)
  })

  it("for drawn Effect Schemas", () => {
    for (const { schema, valid } of FastCheck.sample(effectSchemas, { seed, numRuns })) {
      const accepted = FastCheck.sample(valid, { seed, numRuns: 20 })
      expect(accepted.every(Schema.is(schema))).toBe(true)
      check({ type: "object", ...jsonSchemaOf(schema) }, accepted)
    }
  })
})

describe("what a schema rules out stays ruled out", () => {
  const object = (properties, more) => ({ type: "object", properties, ...more })
  const point = { type: "array", items: [{ type: "string" }, { type: "number" }], additionalItems: false }
  const named = { definitions: { N: { enum: ["a", "b"] } } }
  const form = (kind, field) =>
    object(
      { kind: { const: kind }, [field]: { type: "string" } },
      { required: ["kind", field], additionalProperties: false },
    )

  it.each([
    ["an element of another type", object({ p: point }), { p: [true] }, families],
    ["a tuple in another order", object({ p: point }), { p: [1, "a"] }, ["claude", "gpt"]],
    ["a value outside a definition", object({ n: { $ref: "#/definitions/N" } }, named), { n: "c" }, families],
    [
      "a wrong field of a nullable object",
      object({ o: { ...object({ n: { type: "number" } }), type: ["object", "null"] } }),
      { o: { n: "" } },
      families,
    ],
    ["a kind that no form has", { anyOf: [form("a", "x"), form("b", "y")] }, { kind: "c" }, families],
    ["a missing field that all forms need", { oneOf: [form("a", "x"), form("b", "y")] }, { x: "" }, families],
    [
      "a field that one part forbids",
      { allOf: [object({ a: {} }), object({ b: { type: "null" } })] },
      { b: 1 },
      families,
    ],
  ])("%s", (_, schema, wrong, where) => {
    expect(where.filter((family) => validatorOf(mend(schema, family))(wrong))).toEqual([])
  })

  it("or is said in the description", () => {
    const schema = object({ n: { type: "integer", enum: [1, 2], maximum: 2, description: "A count." } })
    expect(mend(schema, "gemini").properties.n.description).toBe("A count.\n\n{enum: [1,2], maximum: 2}")
  })
})

it.each(families)("a schema that is written wrongly, or has no end, is made valid for %s", (family) => {
  const doubling = Object.fromEntries(
    Array.from({ length: 40 }, (_, at) => [
      at,
      { properties: { a: { $ref: `#/$defs/${at + 1}` }, b: { $ref: `#/$defs/${at + 1}` } } },
    ]),
  )
  const properties = {
    upper: { type: "STRING", required: true, description: 1 },
    unknown: { type: "float", enum: [], anyOf: [], exclusiveMinimum: true },
    lost: { $ref: "#/nowhere/%" },
    remote: { $ref: "https://schemas.example.test/a.json" },
    nothing: null,
    loop: { allOf: [{ $ref: "#/properties/loop" }] },
    doubling: { $ref: "#/$defs/0" },
    deep: Array.from({ length: 500 }).reduce((items) => ({ type: "array", items }), {}),
  }
  const mended = mend({ properties, $defs: doubling }, family)
  expect([flawIn(mended, family), Object.keys(mended.properties)]).toEqual([undefined, Object.keys(properties)])
  expect(JSON.stringify(mended).length).toBeLessThan(500_000)
})
