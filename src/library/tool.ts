import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import type { Image } from "../domain/Row.ts"
import type { Tool, ToolOutput } from "../domain/Tool.ts"

export const jsonSchemaOf = (ast: SchemaAST.AST): object => {
  const $defs = {}
  const schema = JSONSchema.fromAST(ast, { definitions: $defs, topLevelReferenceStrategy: "skip" })
  // An empty struct comes out as "object or array", which no model API accepts for parameters.
  const root = "anyOf" in schema && ast._tag === "TypeLiteral" ? { type: "object", properties: {} } : schema
  return Object.keys($defs).length > 0 ? { ...root, $defs } : root
}

export const describeIssues = (error: ParseResult.ParseError): string =>
  ParseResult.ArrayFormatter.formatErrorSync(error)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ")

/** `JSON.stringify` would throw on a bigint, and would drop the contents of a Map or a Set. */
const asJson = (_: string, value: unknown) => {
  if (typeof value === "bigint") return String(value)
  return value instanceof Map || value instanceof Set ? [...value] : value
}

export const textOf = (value: unknown): string =>
  typeof value === "string" ? value : (JSON.stringify(value, asJson) ?? "")

export const failureOf = (error: unknown): ToolOutput => ({
  text: error instanceof Error && error.message ? error.message : textOf(error),
  isError: true,
})

/** What a handler is given besides its arguments. */
export interface ToolContext {
  readonly id: string
  /** Tells the turn's listener how the call is going. */
  readonly progress: (text: string) => void
  /** Adds an image to the result. */
  readonly attach: (image: Image) => void
}

export interface ToolOptions<
  A,
  I,
  R,
  SchemaR,
  Result = unknown,
  ResultI = unknown,
  Failure = unknown,
  FailureI = unknown,
> {
  readonly name: string
  readonly description: string
  readonly parameters: Schema.Schema<A, I, SchemaR>
  /** The model reads a result as this encodes it. */
  readonly result?: Schema.Schema<Result, ResultI> | undefined
  /** The model reads a failure as this encodes it. Without it, it reads the failure's message. */
  readonly failure?: Schema.Schema<Failure, FailureI> | undefined
  /** Wait for earlier calls, and hold back later ones. */
  readonly sequential?: boolean | undefined
  /** A call does not run. The turn ends with it in `pending`, and `resume` takes the decision. */
  readonly needsApproval?: boolean | undefined
  /** The model reads a string as it is, and any other result as JSON. */
  readonly handler: (parameters: A, call: ToolContext) => Effect.Effect<NoInfer<Result>, NoInfer<Failure>, R>
}

/** A value that does not fit its own schema is the program's fault, and so a defect. */
const encoded = <A, I>(schema: Schema.Schema<A, I>, value: A) => Effect.orDie(Schema.encode(schema)(value))

const invalid = (error: ParseResult.ParseError) => `Invalid arguments. ${describeIssues(error)}`

/** Checks arguments up to the schema's first transformation. That may need services, which only the tool's run has. */
const checkerOf = (ast: SchemaAST.AST): Tool["check"] => {
  const decode = Schema.decodeUnknownEither(Schema.encodedBoundSchema(Schema.make(ast)), { errors: "all" })
  return (given) => Either.match(decode(given), { onLeft: invalid, onRight: () => undefined })
}

/** A typed tool. What its handler requires, the attempt requires. */
export const tool = <
  A,
  I,
  R = never,
  SchemaR = never,
  Result = unknown,
  ResultI = unknown,
  Failure = unknown,
  FailureI = unknown,
>({
  parameters,
  result,
  failure,
  handler,
  ...rest
}: ToolOptions<A, I, R, SchemaR, Result, ResultI, Failure, FailureI>): Tool<R | SchemaR> => {
  const decode = Schema.decodeUnknown(parameters, { errors: "all" })
  const onSuccess = (value: Result): Effect.Effect<ToolOutput> =>
    Effect.map(result ? encoded(result, value) : Effect.succeed<unknown>(value), (sent) => ({ text: textOf(sent) }))
  const onFailure = (error: Failure): Effect.Effect<ToolOutput> =>
    failure
      ? Effect.map(encoded(failure, error), (sent) => ({ text: textOf(sent), isError: true }))
      : Effect.succeed(failureOf(error))

  const run: Tool<R | SchemaR>["run"] = Effect.fnUntraced(function* ({ id, arguments: given }, progress) {
    const decoded = yield* Effect.either(decode(given))
    if (Either.isLeft(decoded)) return failureOf(invalid(decoded.left))
    const images: Array<Image> = []
    const handling = handler(decoded.right, { id, progress, attach: (image) => void images.push(image) })
    const output = yield* Effect.matchEffect(handling, { onSuccess, onFailure })
    return images.length > 0 ? { ...output, images } : output
  })
  return { ...rest, parameters: jsonSchemaOf(parameters.ast), check: checkerOf(parameters.ast), run }
}
