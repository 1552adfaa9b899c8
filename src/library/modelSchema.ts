import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { describeIssues } from "./issues.ts"

/*
 * An app's Schema, as a model is offered it and as its JSON is read. Effect's JSON codec is made for two programs to
 * talk: a number may be the text "NaN", an optional field may be null, and whatever it encodes loses its description.
 */

const jsonCodecOf = (ast: AST.AST) => Schema.toCodecJson(Schema.make(ast)).ast

const [numberAsJson] = jsonCodecOf(AST.number).encoding ?? []

/**
 * The keywords of a check on a text or a number, where Effect's own mislead a model. It leaves out a pattern that lacks
 * the `u` flag, halves a least length in case all is emoji, and gives each integer two bounds of sixteen digits.
 */
const keywordsOf = (
  id: string | undefined,
  { source, flags, minLength, minimum, maximum }: Record<string, unknown>,
) => {
  if (id === "effect/schema/isInt") return { type: "integer" }
  if (id === "effect/schema/isMinLength") return { minLength }
  if (id === "effect/schema/isBetweenLength") return { minLength: minimum, maxLength: maximum }
  return id === "effect/schema/isPattern" && flags === "" ? { pattern: source } : undefined
}

const offeredCheck = <A>(check: AST.Check<A>): AST.Check<A> => {
  const { id, payload } = check.annotations?.representation ?? {}
  const keywords = keywordsOf(id, Predicate.isObject(payload) ? payload : {})
  return keywords ? check.annotate({ toJsonSchema: () => keywords }) : check
}

const checksOf = ({ checks }: AST.String | AST.Number): AST.Checks | undefined =>
  checks && [offeredCheck(checks[0]), ...checks.slice(1).map(offeredCheck)]

/** The last title and description that it was given, whether before a check, after one, or on its key. */
const wordsOf = ({ annotations, checks, context }: AST.AST) => {
  const all = [annotations, ...(checks ?? []).map((check) => check.annotations), context?.annotations]
  const last = (key: string) => all.map((each) => each?.[key]).findLast(Predicate.isString)
  return Record.filter({ title: last("title"), description: last("description") }, Predicate.isString)
}

const anyKey = new AST.IndexSignature(AST.string, AST.unknown)

/** Gives the JSON that a Schema takes, with finite numbers. To read it, an optional field may also be null. */
const makeJsonShape = (purpose: "offer" | "read") => {
  const isOffer = purpose === "offer"
  const known = new WeakMap<AST.AST, AST.AST>()

  const shapeOf = (ast: AST.AST): AST.AST => {
    const { annotations, encoding } = ast
    const context = new AST.Context(AST.isOptional(ast), false)
    if (AST.isNumber(ast) && (!encoding || encoding[0] === numberAsJson))
      return new AST.Number(annotations, [Schema.isFinite(), ...(checksOf(ast) ?? [])], undefined, context)
    const last = encoding?.at(-1)
    if (last) return walk(last.to)
    // A check on a whole object or array expects its members decoded, so here it only adds to the JSON Schema.
    const checks = () => (isOffer ? AST.toEncoded(ast).checks : undefined)

    switch (ast._tag) {
      case "String":
        return new AST.String(annotations, checksOf(ast), undefined, context)
      case "Arrays":
        return new AST.Arrays(
          false,
          ast.elements.map(walk),
          ast.rest.map(walk),
          annotations,
          checks(),
          undefined,
          context,
        )
      case "Objects": {
        const fields = ast.propertySignatures.map(({ name, type }) => new AST.PropertySignature(name, walk(type)))
        const keys = ast.indexSignatures.map(
          ({ parameter, type }) => new AST.IndexSignature(AST.toEncoded(parameter), walk(type)),
        )
        // An empty struct stands for "anything but null", which no model API accepts.
        const isEmpty = isOffer && fields.length + keys.length === 0
        return new AST.Objects(fields, isEmpty ? [anyKey] : keys, annotations, checks(), undefined, context)
      }
      case "Union": {
        const members = ast.types.filter((type) => !(isOffer && context.isOptional && AST.isUndefined(type))).map(walk)
        const [only] = members
        if (only && members.length === 1) return new AST.Suspend(() => only, annotations, undefined, undefined, context)
        return new AST.Union(members, ast.options, annotations, undefined, undefined, context)
      }
      case "Suspend":
        return new AST.Suspend(() => walk(ast.thunk()), annotations, undefined, undefined, context)
      default: {
        const json = jsonCodecOf(ast).encoding?.at(-1)
        return json ? walk(json.to) : ast
      }
    }
  }

  const withWords = (shape: AST.AST, words: Schema.Annotations.Annotations) =>
    isOffer && !Record.isEmptyReadonlyRecord(words)
      ? new AST.Suspend(() => shape, words, undefined, undefined, new AST.Context(AST.isOptional(shape), false))
      : shape

  // A Schema that contains itself must come out as the same object each time.
  const walk = (ast: AST.AST): AST.AST => {
    const shape = known.get(ast) ?? withWords(shapeOf(ast), wordsOf(ast))
    known.set(ast, shape)
    return shape
  }
  return ({ ast }: { readonly ast: AST.AST }) => Schema.make<Schema.Codec<unknown>>(walk(ast))
}

const [offered, readable] = [makeJsonShape("offer"), makeJsonShape("read")]

/** GPT refuses an array that has no `items`, and Effect gives none to a tuple, or to an array of any values. */
const withItems = (_: string, node: unknown) =>
  Predicate.isObject(node) && node["type"] === "array" ? { ...node, items: node["items"] ?? {} } : node

export const jsonSchemaOf = (given: { readonly ast: AST.AST }): object => {
  const { schema, definitions } = Schema.toJsonSchemaDocument(offered(given), {
    onExcessProperty: "error",
    referencePolicy: () => undefined,
  })
  // A Schema that contains itself is a reference at its root, where a model API wants an object with properties.
  const { $ref, ...rest } = schema
  const root = { ...(typeof $ref === "string" && definitions[$ref.replace("#/$defs/", "")]), ...rest }
  const whole = {
    ...root,
    ...(root["type"] === "object" && { properties: root["properties"] ?? {} }),
    ...(!Record.isEmptyReadonlyRecord(definitions) && { $defs: definitions }),
  }
  return JSON.parse(JSON.stringify(whole, withItems))
}

const forModel = { errors: "all", reportInput: true } as const

/** Says what is wrong with a model's JSON, up to the Schema's first transformation. That may need services. */
export const checkerOf = (schema: { readonly ast: AST.AST }): ((json: unknown) => string | undefined) => {
  const encoded = Schema.toCodecJson(Schema.make<Schema.Codec<unknown>>(AST.toEncoded(schema.ast)))
  const inShape = Schema.decodeUnknownResult(readable(schema), forModel)
  const inFull = Schema.decodeUnknownResult(encoded, forModel)
  return (json) => {
    const checked = Result.flatMap(inShape(json), () => inFull(json))
    return Result.isFailure(checked) ? describeIssues(checked.failure) : undefined
  }
}

/** Decodes a model's JSON, or fails with what is wrong with it, in words for the model. */
export const readerOf = <A, R>(schema: Schema.Decoder<A, R>): ((json: unknown) => Effect.Effect<A, string, R>) => {
  const inShape = Schema.decodeUnknownEffect(readable(schema), forModel)
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(schema), forModel)
  return (json) =>
    Effect.mapError(
      Effect.andThen(inShape(json), () => decode(json)),
      describeIssues,
    )
}
