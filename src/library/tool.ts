import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as UndefinedOr from "effect/UndefinedOr"
import type { Image } from "../domain/history/Row.ts"
import type { Tool, ToolOutput } from "../domain/turn/Tool.ts"
import { checkerOf, jsonSchemaOf, readerOf } from "./modelSchema.ts"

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

export interface ToolOptions<A, R, SchemaR, Result = unknown, Failure = unknown> {
  readonly name: string
  readonly description: string
  readonly parameters: Schema.Decoder<A, SchemaR>
  /** The model reads a result as this encodes it. */
  readonly result?: Schema.Codec<Result, unknown, unknown> | undefined
  /** The model reads a failure as this encodes it. Without it, it reads the failure's message. */
  readonly failure?: Schema.Codec<Failure, unknown, unknown> | undefined
  /** Wait for earlier calls, and hold back later ones. */
  readonly sequential?: boolean | undefined
  /** A call does not run. The turn ends with it in `pending`, and `resume` takes the decision. A function picks the calls. */
  readonly needsApproval?: boolean | ((parameters: NoInfer<A>) => boolean) | undefined
  /** The model reads a string as it is, and any other result as JSON. */
  readonly handler: (parameters: A, call: ToolContext) => Effect.Effect<NoInfer<Result>, NoInfer<Failure>, R>
}

/** A value that does not fit its own schema is the program's fault, and so a defect. */
const encoded = <A>(schema: Schema.Codec<A, unknown, unknown>, value: A) =>
  Effect.orDie(Schema.encodeEffect(schema)(value))

/**
 * A rule on the decoded arguments. Whether a call waits is decided before the runtime's callback returns, so this throws
 * if the Schema or the rule has to wait or needs a service. The call then waits.
 */
export const ruleOn = <A, R>(
  parameters: Schema.Decoder<A, R>,
  rule: (parameters: A, callId: string) => boolean | Effect.Effect<boolean>,
) => {
  const [decode, run] = [readerOf(parameters), Effect.runSyncWith(Context.makeUnsafe<R>(new Map()))]
  return (given: unknown, callId: string): boolean => {
    const verdict = rule(run(decode(given)), callId)
    return Effect.isEffect(verdict) ? run(verdict) : verdict
  }
}

const invalid = (issues: string) => `Invalid arguments. ${issues}`

/** A typed tool. What its handler requires, the attempt requires. */
export const tool = <A, R = never, SchemaR = never, Result = unknown, Failure = unknown>({
  parameters,
  result,
  failure,
  handler,
  needsApproval: rule,
  ...rest
}: ToolOptions<A, R, SchemaR, Result, Failure>): Tool<R | SchemaR> => {
  const [decode, issuesIn] = [readerOf(parameters), checkerOf(parameters)]
  const onSuccess = (value: Result): Effect.Effect<ToolOutput> =>
    Effect.map(result ? encoded(result, value) : Effect.succeed<unknown>(value), (sent) => ({ text: textOf(sent) }))
  const onFailure = (error: Failure): Effect.Effect<ToolOutput> =>
    failure
      ? Effect.map(encoded(failure, error), (sent) => ({ text: textOf(sent), isError: true }))
      : Effect.succeed(failureOf(error))

  const run: Tool<R | SchemaR>["run"] = Effect.fnUntraced(function* ({ id, arguments: given }, progress) {
    const decoded = yield* Effect.result(decode(given))
    if (Result.isFailure(decoded)) return failureOf(invalid(decoded.failure))
    const images: Array<Image> = []
    const handling = handler(decoded.success, { id, progress, attach: (image) => void images.push(image) })
    const output = yield* Effect.matchEffect(handling, { onSuccess, onFailure })
    return images.length > 0 ? { ...output, images } : output
  })
  const check = (given: unknown) => UndefinedOr.map(issuesIn(given), invalid)
  const needsApproval = typeof rule === "function" ? ruleOn(parameters, rule) : rule
  return { ...rest, parameters: jsonSchemaOf(parameters), needsApproval, check, run }
}
