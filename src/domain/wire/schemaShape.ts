import * as Arr from "effect/Array"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Json } from "./Dialect.ts"

// Reads a JSON Schema of any draft, one level at a time. No step refuses a value that the schema accepts.

/** One level of a schema. Its children are schemas as they were written. */
export interface Shape {
  readonly description?: string | undefined
  readonly ref?: string | undefined
  readonly types?: ReadonlyArray<string> | undefined
  readonly values?: ReadonlyArray<unknown> | undefined
  /** A value fits at least one of these. */
  readonly branches?: ReadonlyArray<unknown> | undefined
  readonly properties?: Json | undefined
  readonly required: ReadonlyArray<string>
  /** The fields that `properties` does not name. */
  readonly others?: { readonly patterns: Json | undefined; readonly rest: unknown } | undefined
  readonly elements?: { readonly first: ReadonlyArray<unknown>; readonly rest: unknown } | undefined
  /** All other keywords, and those that are written wrongly. */
  readonly notes: Json
  /** The references that were followed to get here. */
  readonly inside: ReadonlyArray<string>
  /** Its keywords, in the order in which they were written. */
  readonly written?: ReadonlyArray<string> | undefined
}

const jsonTypes = new Set(["string", "number", "integer", "boolean", "null", "object", "array"])
const saysNothing = /^(\$(schema|id|comment|defs|anchor)|definitions)$/

/** References that multiply each other would otherwise be written out without end. */
const mostWrittenOut = 100_000

export const distinct = <A>(all: ReadonlyArray<A>): Array<A> => [
  ...new Map(all.map((each) => [JSON.stringify(each), each])).values(),
]

export const anyOf = (schemas: ReadonlyArray<unknown>): unknown => {
  const [first = {}, ...more] = distinct(schemas)
  return more.length === 0 ? first : { anyOf: [first, ...more] }
}

const isList = (value: unknown): value is ReadonlyArray<unknown> => Array.isArray(value)
const isFilled = (value: unknown): value is ReadonlyArray<unknown> => isList(value) && value.length > 0
const isNames = (value: unknown): value is ReadonlyArray<string> => isList(value) && value.every(Predicate.isString)
const typeNames = (value: unknown) => Arr.ensure(value).map((name) => String(name).toLowerCase())
const isTypes = (value: unknown): value is unknown =>
  Arr.isArrayNonEmpty(typeNames(value)) && typeNames(value).every((name) => jsonTypes.has(name))

/** What a value must fit to fit both. Where both have a keyword, the first one's is enough. */
export const both = (a: Shape, b: Shape): Shape => {
  const shared = Object.entries(b.properties ?? {}).map(([name, schema]) => [
    name,
    a.properties && Object.hasOwn(a.properties, name) ? { allOf: [a.properties[name], schema] } : schema,
  ])
  return {
    description: a.description ?? b.description,
    types: a.types ?? b.types,
    values: a.values ?? b.values,
    branches: a.branches ?? b.branches,
    properties: (a.properties ?? b.properties) && { ...a.properties, ...Object.fromEntries(shared) },
    required: Arr.union(a.required, b.required),
    others: a.others ?? b.others,
    elements: a.elements ?? b.elements,
    notes: { ...b.notes, ...(a.branches && b.branches && { anyOf: b.branches }), ...a.notes },
    inside: Arr.union(a.inside, b.inside),
    written: a.written,
  }
}

const keywordsOf = (schema: Json, inside: Shape["inside"]) => {
  const notes = Object.fromEntries(Object.entries(schema).filter(([name]) => !saysNothing.test(name)))
  const take = <A>(name: string, fits: (value: unknown) => value is A): A | undefined => {
    const value = notes[name]
    return value !== undefined && fits(value) ? (delete notes[name], value) : undefined
  }
  const [type, only] = [take("type", isTypes), take("const", Predicate.isUnknown)]
  const [patterns, otherFields] = [
    take("patternProperties", Predicate.isObject),
    take("additionalProperties", Predicate.isUnknown),
  ]
  // Before draft 2020-12, a list in `items` is a tuple.
  const [tuple, afterTuple] = [take("items", isList), take("additionalItems", Predicate.isUnknown)]
  const first = tuple ?? take("prefixItems", isList)
  const otherElements = tuple ? afterTuple : take("items", Predicate.isUnknown)
  const shape: Shape = {
    description: take("description", Predicate.isString),
    ref: take("$ref", Predicate.isString),
    types: type === undefined ? undefined : Arr.dedupe(typeNames(type)),
    values: only === undefined ? take("enum", isFilled) : [only],
    branches: take("anyOf", isFilled) ?? take("oneOf", isFilled),
    properties: take("properties", Predicate.isObject),
    required: Arr.dedupe(take("required", isNames) ?? []),
    others: patterns || otherFields !== undefined ? { patterns, rest: otherFields } : undefined,
    elements: first || otherElements !== undefined ? { first: first ?? [], rest: otherElements } : undefined,
    notes,
    inside,
    written: Object.keys(schema),
  }
  return { shape, parts: take("allOf", isList) ?? [] }
}

const unescaped = Option.liftThrowable((step: string) =>
  decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"),
)

export const makeShapeReader = (root: unknown) => {
  let writtenOut = 0

  /** Undefined for a reference that leads nowhere, or out of the schema. */
  const targetOf = (ref: string): unknown =>
    /^#(\/|$)/.test(ref)
      ? ref
          .split("/")
          .slice(1)
          .map((step) => Option.getOrElse(unescaped(step), () => step))
          .reduce(
            (parent: unknown, name) =>
              Predicate.hasProperty(parent, name) && Object.hasOwn(parent, name) ? parent[name] : undefined,
            root,
          )
      : undefined

  /** The shape with its reference written out. One that leads back into itself becomes a note. */
  const expand = ({ ref, ...shape }: Shape): Shape => {
    if (ref === undefined) return shape
    const target = shape.inside.includes(ref) ? undefined : targetOf(ref)
    if (target === undefined || (writtenOut += JSON.stringify(target).length) > mostWrittenOut)
      return { ...shape, notes: { ...shape.notes, $ref: ref } }
    return both(shape, expand(read(target, [...shape.inside, ref])))
  }

  const read = (schema: unknown, inside: Shape["inside"]): Shape => {
    if (!Predicate.isObject(schema)) return { required: [], notes: schema === false ? { not: {} } : {}, inside }
    // OpenAPI's way to allow null.
    if (schema["nullable"] === true) {
      const { nullable: _, description, ...rest } = schema
      return read({ description, anyOf: [rest, { type: "null" }] }, inside)
    }
    const { shape, parts } = keywordsOf(schema, inside)
    const addsToRef = shape.properties ?? shape.elements ?? shape.branches ?? shape.values ?? shape.required[0]
    if (parts.length === 0 && addsToRef === undefined) return shape
    return parts.reduce((sum: Shape, part) => both(sum, expand(read(part, inside))), expand(shape))
  }

  return { read, expand, targetOf }
}
