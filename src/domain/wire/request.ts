import * as Schema from "effect/Schema"
import { type Endpoint, wireOf } from "../account/Endpoint.ts"

// The runtime adds fields that suit GitHub's models. Strict servers refuse them, so a BYOK request leaves them out.

type Body = Readonly<Record<string, unknown>>

const unrequestedFields = /^(temperature|top_p|(frequency|presence)_penalty|parallel_tool_calls|prompt_cache_key)$/

/** A request for a summary lists the tools, for the prompt cache's sake, and forbids their use. */
const forbidsTools = Schema.is(Schema.Union([Schema.Literal("none"), Schema.Struct({ type: Schema.Literal("none") })]))

const noReasoning = Object.fromEntries(
  ["reasoning_effort", "reasoning", "include", "thinking", "output_config"].map((name) => [name, undefined]),
)

/** The endpoint as one session uses it. */
export const forSession = (endpoint: Endpoint, session: { reasons: boolean }): Endpoint => ({
  ...endpoint,
  extraBody: {
    // The runtime chooses an effort by itself for a model whose name it knows.
    ...(!session.reasons && noReasoning),
    ...endpoint.extraBody,
  },
})

/** Anthropic wants a thinking budget of 1,024 or more, and below the output limit. */
const fitThinking = (thinking: unknown, limit: number) => {
  if (typeof thinking !== "object" || thinking === null || !("budget_tokens" in thinking)) return thinking
  return limit < 2048
    ? undefined
    : { ...thinking, budget_tokens: Math.min(Number(thinking.budget_tokens), limit - 1024) }
}

const isMessages = Schema.is(Schema.Array(Schema.ObjectKeyword))

const withoutCopilotFields = (message: object) =>
  Object.fromEntries(Object.entries(message).filter(([name]) => !name.startsWith("copilot")))

const isBareReasoning = Schema.is(
  Schema.Struct({
    type: Schema.Literal("reasoning"),
    encrypted_content: Schema.optional(Schema.Null),
    content: Schema.optional(Schema.Null),
  }),
)

/** A server that stores nothing refuses a reasoning item that is little more than its id. */
const withoutBareReasoning = (input: ReadonlyArray<object>) => input.filter((item) => !isBareReasoning(item))

const hasFormat = Schema.is(Schema.Struct({ format: Schema.ObjectKeyword }))

const withFormat = ({ extraBody = {} }: Endpoint, output: { readonly format: object }) =>
  "output_config" in extraBody ? { format: output.format } : output

export const adaptRequest = (endpoint: Endpoint, given: Body): Body => {
  const wire = wireOf(endpoint)
  // The runtime leaves the output limit out.
  const limit = endpoint.maxOutputTokens
  const limitField = {
    completions: endpoint.maxTokensField ?? (endpoint.api === "ollama" ? "max_tokens" : "max_completion_tokens"),
    responses: "max_output_tokens",
    messages: "max_tokens",
  }[wire]
  const output = given["output_config"]
  const body: Body = {
    ...Object.fromEntries(Object.entries(given).filter(([name]) => !unrequestedFields.test(name))),
    tool_choice: forbidsTools(given["tool_choice"]) ? given["tool_choice"] : undefined,
    ...(wire === "completions" &&
      isMessages(given["messages"]) && { messages: given["messages"].map(withoutCopilotFields) }),
    ...(isMessages(given["input"]) && { input: withoutBareReasoning(given["input"]) }),
    ...(limit && { [limitField]: limit, thinking: fitThinking(given["thinking"], limit) }),
    ...endpoint.extraBody,
    // Anthropic's response format shares a field with the effort, which may have been taken out.
    ...(hasFormat(output) && !endpoint.extraBody?.["output_config"] && { output_config: withFormat(endpoint, output) }),
  }
  // Anthropic refuses a temperature while the model thinks.
  return wire === "messages" && body["thinking"] && !endpoint.extraBody?.["thinking"]
    ? { ...body, temperature: undefined }
    : body
}
