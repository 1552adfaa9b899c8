import * as AiError from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Model from "effect/ai/Model"
import type * as Response from "effect/ai/Response"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import { randomUUID } from "node:crypto"
import type { ReasoningEffort } from "../../domain/account/Model.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { malformed } from "../../domain/failure/refusals.ts"
import type { MeteredInput } from "../../domain/turn/Attempt.ts"
import { jsonIn } from "../../domain/turn/jsonIn.ts"
import type { Tool } from "../../domain/turn/Tool.ts"
import type { Copilot } from "../../layers/graph.ts"
import { askFor } from "../answer.ts"
import { startTurn } from "../attempt.ts"
import { checkerOf, jsonSchemaOf } from "../modelSchema.ts"
import { eventsOf, type Request } from "../run.ts"
import { aiError, toAiError } from "./errors.ts"
import { closingParts, makePartReader } from "./parts.ts"
import { readPrompt } from "./prompt.ts"
import { definitionOf } from "./toolkit.ts"

export interface Config extends Omit<MeteredInput, "model"> {
  readonly reasoningEffort?: ReasoningEffort | undefined
}

export interface Options {
  readonly model: string
  readonly config?: Config | undefined
}

type Call = LanguageModel.ProviderOptions

/** The runtime cannot force a tool call, so the model is offered only the tools in question, and told to call one. */
const toolsOf = Effect.fnUntraced(function* ({ tools, toolChoice }: Call) {
  const only = typeof toolChoice === "object" && "tool" in toolChoice ? toolChoice.tool : undefined
  const offered = toolChoice === "none" ? [] : tools.filter(({ name }) => only === undefined || name === only)
  const mustCall =
    only !== undefined ||
    toolChoice === "required" ||
    (typeof toolChoice === "object" && "mode" in toolChoice && toolChoice.mode === "required")
  const definitions = yield* Effect.forEach(offered, definitionOf)
  return {
    tools: definitions.map((definition): Tool => ({ ...definition, needsApproval: true, run: () => Effect.never })),
    demand: mustCall && offered.length > 0 ? ["Reply with a call of one of your tools."] : [],
  }
})

const requestOf = ({ model, config }: Options, call: Call) =>
  Effect.flatMap(toolsOf(call), ({ tools, demand }) =>
    Effect.try({
      try: (): Request<never> => {
        const { system, messages } = readPrompt(call.prompt)
        const { responseFormat: wanted } = call
        const json = wanted.type === "json" ? askFor(wanted.schema, wanted.objectName) : undefined
        const instructions = [...system, ...demand, ...(json ? [json.words] : [])].join("\n\n")
        // An image in a prompt says that the endpoint sees images.
        const endpoint = config?.endpoint && { vision: true, ...config.endpoint }
        return { ...config, endpoint, model, messages, tools, instructions, format: json?.format, mayBeEmpty: true }
      },
      catch: (cause) => malformed(messageOf(cause)),
    }),
  )

/** `effect/ai` takes nothing but bare JSON. If the reply has no value that fits, it says so itself. */
const bareJson = ({ responseFormat }: Call, text: string) => {
  if (responseFormat.type !== "json") return text
  const issuesIn = checkerOf(responseFormat.schema)
  for (const json of jsonIn(text)) if (issuesIn(json) === undefined) return JSON.stringify(json)
  return text
}

/** An object is read as the JSON that the model was asked for. By default a `Schema.Date` would want a Date, not text. */
const codecTransformer: LanguageModel.CodecTransformer = (schema) => ({
  codec: Schema.Json.check(Schema.makeFilter(checkerOf(schema))).pipe(Schema.decodeTo(Schema.toCodecJson(schema))),
  jsonSchema: { ...jsonSchemaOf(schema) },
})

const generateText = Effect.fnUntraced(
  function* (options: Options, call: Call) {
    const result = yield* startTurn(yield* requestOf(options, call))
    const reasoning = result.rows?.flatMap((row) => (row.role === "assistant" && row.reasoning) || []) ?? []
    const parts: Array<Response.PartEncoded> = [
      ...reasoning.map((text) => ({ type: "reasoning", text }) as const),
      ...(result.text ? [{ type: "text", text: bareJson(call, result.text) } as const] : []),
      ...closingParts(result),
    ]
    return parts
  },
  Effect.mapError((error) => toAiError("generateText", error)),
)

/** A stream of `effect/ai` cannot take text back, so it fails when the model starts its reply again. */
const textReplacedError = () =>
  aiError(
    "streamText",
    new AiError.InternalProviderError({
      description: "The reply broke off, and the model began it again in other words. Try again.",
    }),
  )

const streamText = (options: Options, call: Call) =>
  Stream.unwrap(Effect.map(requestOf(options, call), (request) => eventsOf(request, startTurn))).pipe(
    Stream.mapError((error) => toAiError("streamText", error)),
    Stream.tap((event) => (event._tag === "TextReplaced" ? Effect.fail(textReplacedError()) : Effect.void)),
    Stream.map(makePartReader(randomUUID())),
    Stream.flattenIterable,
  )

export const make: (options: Options) => Effect.Effect<LanguageModel.LanguageModel, never, Copilot> = Effect.fnUntraced(
  function* (options) {
    const own = yield* Effect.context<Copilot>()
    // The layer's own span and scope are left out, or they would replace the caller's.
    const withCopilot = <R>(caller: Context.Context<R>) =>
      Context.merge(caller, Context.omit(Tracer.ParentSpan, Scope.Scope)(own))
    return yield* LanguageModel.make({
      generateText: (call) => Effect.updateContext(generateText(options, call), withCopilot<never>),
      streamText: (call) =>
        Stream.updateContext(
          Stream.suspend(() => streamText(options, call)),
          withCopilot<never>,
        ),
      codecTransformer,
    })
  },
)

export const layer = (options: Options): Layer.Layer<LanguageModel.LanguageModel, never, Copilot> =>
  Layer.effect(LanguageModel.LanguageModel, make(options))

/** A layer that also names its provider, for `Effect.provide` or an `ExecutionPlan`. */
export const model = (
  name: string,
  config?: Config,
): Model.Model<"github-copilot", LanguageModel.LanguageModel, Copilot> =>
  Model.make("github-copilot", name, layer({ model: name, config }))
