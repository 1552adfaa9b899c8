import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { withSoFar } from "../attempt/bill.ts"
import { malformed } from "../domain/failure/refusals.ts"
import { addWork, type Work } from "../domain/history/Row.ts"
import { addCost, type Cost, noCost } from "../domain/turn/Charge.ts"
import { jsonIn } from "../domain/turn/jsonIn.ts"
import type { Spent } from "../domain/turn/Spent.ts"
import type { Tool } from "../domain/turn/Tool.ts"
import type { TurnResult } from "../domain/turn/TurnEvent.ts"
import { addUsage, type Usage } from "../domain/turn/Usage.ts"
import type { Copilot } from "../layers/graph.ts"
import { type Input, type MessagesInput, type Requires, startTurn } from "./attempt.ts"
import { AnswerInvalid, type AttemptError } from "./errors.ts"
import { jsonSchemaOf, readerOf } from "./modelSchema.ts"
import type { Request } from "./run.ts"

export type AnswerInput<R, T extends Tool<unknown>, ChargeR = R, TokenR = R> = (
  | Input<R, T, ChargeR, TokenR>
  | MessagesInput<R, T, ChargeR, TokenR>
) & {
  /** How often to tell the model what is wrong with its answer, and ask again. By default never. */
  readonly repairs?: number | undefined
}

/** The last try's result, with the usage and the cost of all. */
export type Answered<A> = TurnResult & { readonly value: A }

const mostRepairs = 10

/**
 * Asks for JSON in two ways: as a response format if the schema is an object, and in words, since not every model
 * supports a response format.
 */
export const askFor = (output: Schema.Top, name = "answer") => {
  const schema = jsonSchemaOf(output)
  const isObject = "type" in schema && schema.type === "object"
  return {
    format: isObject ? { name: name.replace(/[^\w-]/g, "_").slice(0, 64), schema } : undefined,
    words: `Your final reply must be only JSON that fits this JSON Schema:\n${JSON.stringify(schema)}`,
  }
}

/** The first value in a reply that fits, or else what is wrong with the likeliest. */
const valueIn = Effect.fnUntraced(function* <A, R>(output: Schema.Decoder<A, R>, text: string) {
  const read = readerOf(output)
  let issues: string | undefined
  for (const json of jsonIn(text)) {
    const decoded = yield* Effect.result(read(json))
    if (Result.isSuccess(decoded)) return decoded.success
    issues ??= decoded.failure
  }
  return yield* Effect.fail(issues ?? "the reply has no valid JSON")
})

/** A turn that names no conversation is given its own rows back, so that the model sees what it is to mend. */
const repairOf = <R>(last: Request<R>, { rows = [] }: TurnResult, issues: string): Request<R> => ({
  ...last,
  prompt: `That reply does not fit the JSON Schema: ${issues}\nReply again, with only the corrected JSON.`,
  images: undefined,
  attachments: undefined,
  messages: last.messages && [...last.messages, ...rows],
  turnId: last.turnId && `${last.turnId}:repair`,
})

const ask = Effect.fnUntraced(function* <A, OutputR, R>(
  output: Schema.Decoder<A, OutputR>,
  { repairs = 0, ...input }: Request<R> & { readonly repairs?: number | undefined },
) {
  if (!Number.isInteger(repairs) || repairs < 0 || repairs > mostRepairs)
    return yield* malformed(`repairs is ${repairs}. Give a whole number from 0 to ${mostRepairs}.`)
  const { format, words } = askFor(output)
  const messages = input.messages ?? (input.conversation === undefined && repairs > 0 ? [] : undefined)
  let request: Request<R> = { ...input, messages, format, context: [input.context, words].filter(Boolean).join("\n\n") }
  let before: TurnResult | undefined
  let spent: Spent | undefined

  for (let left = repairs; ; left--) {
    const last = yield* startTurn({ ...request, spent, onSpent: (soFar) => (spent = soFar) }).pipe(
      Effect.mapError((error) => {
        if (!before) return error
        const cost = addCost(before.cost, ("cost" in error && error.cost) || noCost)
        return withSoFar(error, { cost, replaySafe: false })
      }),
    )
    const { text, pending } = last
    const usage: Usage = before ? addUsage(before.usage, last.usage) : last.usage
    const cost: Cost = before ? addCost(before.cost, last.cost) : last.cost
    const rows = input.messages && [...(before?.rows ?? []), ...(last.rows ?? [])]
    const work: Work = before ? addWork(before, last) : {}
    const { rows: _, ...result } = { ...last, ...work, usage, cost }
    before = { ...result, ...(rows && { rows }) }
    if (pending) return yield* new AnswerInvalid({ text, issues: "a tool call waits for a decision", usage, cost })
    const found = yield* Effect.result(valueIn(output, text))
    if (Result.isSuccess(found)) return { ...before, value: found.success }
    if (left === 0) return yield* new AnswerInvalid({ text, issues: found.failure, usage, cost })
    request = repairOf(request, last, found.failure)
  }
})

/** One turn whose reply is a value of `output`, with the turn's usage and cost. */
export function answerWithUsage<A, OutputR, R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  output: Schema.Decoder<A, OutputR>,
  input: AnswerInput<R, T, ChargeR, TokenR>,
): Effect.Effect<Answered<A>, AttemptError | AnswerInvalid, OutputR | Requires<R | ChargeR | TokenR, T>>
export function answerWithUsage<A, OutputR, R>(
  output: Schema.Decoder<A, OutputR>,
  input: Request<R>,
): Effect.Effect<Answered<A>, AttemptError | AnswerInvalid, Copilot | OutputR | R> {
  return ask(output, input)
}

/** One turn whose reply is a value of `output`. */
export const answer = <A, OutputR, R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  output: Schema.Decoder<A, OutputR>,
  input: AnswerInput<R, T, ChargeR, TokenR>,
): Effect.Effect<A, AttemptError | AnswerInvalid, OutputR | Requires<R | ChargeR | TokenR, T>> =>
  Effect.map(answerWithUsage<A, OutputR, R, T, ChargeR, TokenR>(output, input), ({ value }) => value)
