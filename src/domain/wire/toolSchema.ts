import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import type { Wire } from "../account/Endpoint.ts"
import type { Json } from "./Dialect.ts"
import { anyOf, both, distinct, makeShapeReader, type Shape } from "./schemaShape.ts"

/*
 * Writes a tool's schema as a model takes it. One schema that it refuses fails every turn. The result accepts all that
 * the original does, and what the dialect cannot say goes into a description.
 *
 * claude  Draft 2020-12. A field's name has only letters, digits and `_.-`.
 * gpt     The same draft. Every array has a schema in `items`.
 * gemini  One type for each schema, no references, no tuples, only strings in an `enum`, and nothing beside an `anyOf`.
 *
 * None takes a union at the root.
 */
export type SchemaDialect = "claude" | "gpt" | "gemini"

export const dialectOf = (wire: Wire, model: string): SchemaDialect =>
  /gemini/i.test(model) ? "gemini" : wire === "messages" || /claude/i.test(model) ? "claude" : "gpt"

const deepest = 40
const plainName = /^[\w.-]{1,64}$/

/** Limits such as `minimum` go here in every dialect, as the runtime puts them: local servers choke on some. */
const described = (description: string | undefined, notes: Json) => {
  const listed = Object.entries(notes).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}: ${JSON.stringify(value)}`,
  )
  return [description, listed.length > 0 && `{${listed.join(", ")}}`].filter(Boolean).join("\n\n") || undefined
}

const typeOf = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)

const mapValues = (record: Json, change: (value: unknown) => unknown) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]))

const undescribed = (schema: unknown) => (Predicate.isObject(schema) ? { ...schema, description: undefined } : schema)

/** One schema for every element, whatever its place. */
const anyElement = ({ first = [], rest = {} }: Partial<Shape["elements"] & object> = {}) =>
  anyOf([...first.map(undescribed), ...(rest === false ? [] : [rest])])

/** Takes out the fields whose names are not plain. The model reads of them in the description, and may still give them. */
const withPlainNames = (shape: Shape): Shape => {
  const fields = Object.entries(shape.properties ?? {})
  const odd = fields.filter(([name]) => !plainName.test(name))
  if (odd.length === 0) return shape
  const properties = Object.fromEntries(fields.filter((field) => !odd.includes(field)))
  return { ...shape, properties, others: undefined, notes: { ...shape.notes, properties: Object.fromEntries(odd) } }
}

export const inDialect = (original: unknown, dialect: SchemaDialect): Json => {
  const { read, expand, targetOf } = makeShapeReader(original)
  /** The name under `$defs` of each reference. */
  const defined = new Map<string, string>()

  const nameFor = (ref: string) => {
    const wanted = ref.replace(/.*\//, "").replace(/[^\w.-]/g, "_") || "_"
    const isTaken = [...defined.values()].includes(wanted)
    if (!defined.has(ref)) defined.set(ref, isTaken ? `${wanted}_${defined.size}` : wanted)
    return defined.get(ref)
  }

  /** A union of objects, as one object that has the fields of all. */
  const asObject = ({ branches = [], ...shape }: Shape): Shape => {
    const forms = branches
      .map((branch) => asObject(expand(read(branch, shape.inside))))
      .filter(({ types }) => types?.includes("object") ?? true)
    if (forms.length === 0) return shape
    const fieldIn = (name: string) => (form: Shape) => {
      if (Object.hasOwn(form.properties ?? {}, name)) return [form.properties?.[name]]
      return form.others?.rest === false && !form.others.patterns ? [] : [{}]
    }
    const names = Arr.dedupe(forms.flatMap(({ properties = {} }) => Object.keys(properties)))
    const sketches = forms.map(({ description, required, properties = {}, notes }) => {
      const tags = mapValues(properties, (field) => read(field, []).values)
      return { description, required, values: Object.values(tags).some(Boolean) ? tags : undefined, ...notes }
    })
    return both(shape, {
      properties: Object.fromEntries(names.map((name) => [name, anyOf(forms.flatMap(fieldIn(name)))])),
      required: forms.map(({ required }) => required).reduce((a, b) => Arr.intersection(a, b)),
      notes: { oneOf: sketches },
      inside: shape.inside,
    })
  }

  const inFull = (given: Shape, child: (schema: unknown) => Json): Json => {
    const shape = dialect === "claude" ? withPlainNames(given) : given
    const { ref, types, values, branches, properties, required, others, elements } = shape
    const isResolved = ref !== undefined && targetOf(ref) !== undefined
    const orFlag = (schema: unknown) => (schema === undefined || typeof schema === "boolean" ? schema : child(schema))
    const isTuple = elements !== undefined && elements.first.length > 0
    const needsItems = dialect === "gpt" && (elements !== undefined || types?.includes("array"))
    const { title, default: preset, ...notes } = shape.notes
    const most = needsItems && elements?.rest === false ? elements.first.length : undefined
    const { written = [] } = shape
    const isConstant = written.includes("const") && values?.length === 1
    // A schema that needs no mending keeps its bytes, and so its place in the provider's cache.
    return {
      ...Object.fromEntries(written.map((keyword) => [keyword, undefined])),
      $ref: isResolved ? `#/$defs/${nameFor(ref)}` : undefined,
      type: types?.length === 1 ? types[0] : types,
      title: typeof title === "string" ? title : undefined,
      description: described(shape.description, { maxItems: most, ...notes, $ref: isResolved ? undefined : ref }),
      default: preset,
      const: isConstant ? values[0] : undefined,
      enum: isConstant ? undefined : values && distinct(values),
      anyOf: branches?.map(child),
      properties: properties && mapValues(properties, child),
      required: required.length > 0 || written.includes("required") ? required : undefined,
      patternProperties: others?.patterns && mapValues(others.patterns, child),
      additionalProperties: orFlag(others?.rest),
      prefixItems: isTuple ? elements.first.map(child) : undefined,
      items: needsItems ? child(anyElement(elements)) : orFlag(elements?.rest),
    }
  }

  const inSubset = (given: Shape, child: (schema: unknown) => Json): Json => {
    const shape = withPlainNames(given)
    const { values, branches, properties = {}, others, elements } = shape
    const implied = [...(shape.properties ? ["object"] : []), ...(elements ? ["array"] : [])]
    const types = shape.types ?? (values ? Arr.dedupe(values.map(typeOf)) : implied)
    const names = values?.filter((value) => typeof value === "string") ?? []
    const hasEnum = names.length > 0 && !names.includes("")
    const required = shape.required.filter((name) => Object.hasOwn(properties, name))
    const description = described(shape.description, {
      enum: hasEnum && names.length === values?.length ? undefined : values,
      anyOf: types.length > 0 ? branches : undefined,
      required: required.length < shape.required.length ? shape.required : undefined,
      patternProperties: others?.patterns,
      additionalProperties: typeof others?.rest === "object" ? others.rest : undefined,
      prefixItems: elements?.first.length ? elements.first : undefined,
      maxItems: elements?.rest === false ? elements.first.length : undefined,
      ...shape.notes,
    })
    const ofType = (type: string): Json => ({
      type,
      ...(type === "string" && hasEnum && { enum: distinct(names) }),
      ...(type === "object" && Object.keys(properties).length > 0 && { properties: mapValues(properties, child) }),
      ...(type === "object" && required.length > 0 && { required }),
      ...(type === "array" && { items: child(anyElement(elements)) }),
    })
    // Fields or elements alone do not rule out the other types.
    const typed = [...types.map(ofType), ...(types === implied ? [{}] : [])]
    const forms = types.length === 0 && branches ? branches.map(child) : typed
    const withDescription = (form: Json): Json =>
      Array.isArray(form["anyOf"])
        ? { anyOf: form["anyOf"].map(withDescription) }
        : { ...form, description: [description, form["description"]].filter(Boolean).join("\n\n") || undefined }
    return withDescription(forms.length === 1 ? { ...forms[0] } : { anyOf: forms })
  }

  const write = (shape: Shape, depth: number): Json => {
    if (depth > deepest) return {}
    const whole = dialect === "gemini" ? expand(shape) : shape
    const child = (schema: unknown) => write(read(schema, whole.inside), depth + 1)
    return (dialect === "gemini" ? inSubset : inFull)(whole, child)
  }

  const { values, notes, ...top } = asObject(expand(read(original, [])))
  const root = write({ ...top, types: ["object"], elements: undefined, notes: { ...notes, enum: values } }, 0)
  const definitions: Array<[string, Json]> = []
  // The map grows while it is read, as one definition refers to the next.
  for (const [ref, name] of defined) definitions.push([name, write(read(targetOf(ref), [ref]), 0)])
  return {
    ...root,
    properties: root["properties"] ?? {},
    $defs: definitions.length > 0 ? Object.fromEntries(definitions) : undefined,
  }
}

/** The last resort, which every server takes: any object, with the whole schema as its description. */
export const asWords = (original: unknown): Json => ({
  type: "object",
  description: `The arguments must fit this JSON Schema: ${JSON.stringify(original)}`,
  properties: {},
})
