import * as Effect from "effect/Effect"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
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

export const textOf = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""))

export const failureOf = (error: unknown): ToolOutput => ({
  text: error instanceof Error && error.message ? error.message : textOf(error),
  isError: true,
})

export interface ToolOptions<A, I, R, SchemaR> {
  readonly name: string
  readonly description: string
  readonly parameters: Schema.Schema<A, I, SchemaR>
  /** Wait for earlier calls, and hold back later ones. */
  readonly sequential?: boolean | undefined
  /** The model reads a string as it is, any other result as JSON, and a failure by its message. */
  readonly handler: (
    parameters: A,
    call: { readonly id: string; readonly progress: (text: string) => void },
  ) => Effect.Effect<unknown, unknown, R>
}

/** A typed tool. What its handler requires, the attempt requires. */
export const tool = <A, I, R = never, SchemaR = never>({
  parameters,
  handler,
  ...rest
}: ToolOptions<A, I, R, SchemaR>): Tool<R | SchemaR> => {
  const decode = Schema.decodeUnknown(parameters, { errors: "all" })
  return {
    ...rest,
    parameters: jsonSchemaOf(parameters.ast),
    run: (call, progress) =>
      decode(call.arguments).pipe(
        Effect.mapError((error) => `Invalid arguments. ${describeIssues(error)}`),
        Effect.flatMap((decoded) => handler(decoded, { id: call.id, progress })),
        Effect.match({ onSuccess: (value) => ({ text: textOf(value) }), onFailure: failureOf }),
      ),
  }
}
