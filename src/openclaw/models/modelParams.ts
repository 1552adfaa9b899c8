import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { type Wire, wireOf } from "../../domain/account/Endpoint.ts"
import type { EndpointApi } from "../../domain/account/endpointApis.ts"
import { defined } from "../host/defined.ts"

// A model's `params` in OpenClaw's config, as the fields that the built-in runtime sends for them.

type Fields = Readonly<Record<string, unknown>>

const isNumber = Schema.is(Schema.Finite)
const isWrappedSchema = Schema.is(
  Schema.Struct({ type: Schema.Literal("json_schema"), json_schema: Schema.ObjectKeyword }),
)

const stopSequences = (stop: unknown) => {
  const sequences = [stop].flat().filter((each) => typeof each === "string" && each)
  return sequences.length > 0 ? sequences : undefined
}

const completionsFormat = (format: Fields, takesSchemas: boolean) => {
  if (isWrappedSchema(format) || format["type"] === "json_object" || format["type"] === "text") return format
  return takesSchemas ? { type: "json_schema", json_schema: { name: "openclaw_response", schema: format } } : undefined
}

const responsesFormat = (format: Fields) =>
  isWrappedSchema(format) ? { ...format.json_schema, type: "json_schema" } : format

/** What a model's `compat` says that its server refuses. */
const refusedFields = {
  supportsStore: ["store"],
  supportsUsageInStreaming: ["stream_options"],
  supportsReasoningEffort: ["reasoning_effort", "reasoning"],
  supportsTemperature: ["temperature"],
  supportsPromptCacheKey: ["prompt_cache_key"],
}

/** A later layer of `params` wins. As on the built-in runtime, a value of the wrong type is left out. */
export const requestFields = (api: EndpointApi, layers: ReadonlyArray<Fields | undefined>, compat: unknown) => {
  const given = (...spellings: Array<string>) =>
    layers
      .toReversed()
      .flatMap((layer) => spellings.map((name) => layer?.[name]))
      .find((value) => value !== undefined)
  const as =
    <A>(is: (value: unknown) => value is A) =>
    (...spellings: Array<string>) =>
      Option.getOrUndefined(Option.liftPredicate(given(...spellings), is))
  const [number, record] = [as(isNumber), as(Predicate.isObject)]
  const flagOf = (name: string) => (Predicate.isObject(compat) ? compat[name] : undefined)

  const format = record("response_format", "responseFormat")
  const stop = stopSequences(given("stop"))
  const openAi = {
    top_p: number("topP"),
    parallel_tool_calls: as(Predicate.isBoolean)("parallel_tool_calls", "parallelToolCalls"),
  }
  const byWire: Record<Wire, Fields> = {
    completions: {
      ...openAi,
      stop,
      seed: number("seed"),
      frequency_penalty: number("frequencyPenalty", "frequency_penalty"),
      presence_penalty: number("presencePenalty", "presence_penalty"),
      response_format: format && completionsFormat(format, flagOf("supportsJsonSchemaResponseFormat") === true),
      chat_template_kwargs: record("chat_template_kwargs", "chatTemplateKwargs"),
      ...record("extra_body", "extraBody"),
    },
    responses: { ...openAi, text: format && { format: responsesFormat(format) } },
    messages: { stop_sequences: stop },
  }
  const refused = Record.toEntries(refusedFields).flatMap(([flag, names]) => (flagOf(flag) === false ? names : []))
  return {
    maxTokens: number("maxTokens", "max_completion_tokens", "max_tokens"),
    extraBody: {
      ...defined({ temperature: number("temperature"), ...byWire[wireOf({ api })] }),
      ...Object.fromEntries(refused.map((name) => [name, undefined])),
    },
  }
}
