import * as Option from "effect/Option"
import { parseJson } from "../domain/json/parseJson.ts"
import type { Reply } from "./Script.ts"

/** A reply as server-sent events: what comes before the text, one frame a delta, and what follows. */
export interface Frames {
  readonly head: string
  readonly delta: (text: string) => string
  readonly tail: string
  /** The same reply for a request that asked for no stream. */
  readonly whole: object
}

const data = (value: unknown) => `data: ${JSON.stringify(value)}\n\n`
const frame = (type: string, fields: object) => `event: ${type}\n${data({ type, ...fields })}`

const billed = ({ credits }: Reply) =>
  credits === undefined ? {} : { copilot_usage: { token_details: [], total_nano_aiu: Math.round(credits * 1e9) } }

const inputDetails = ({ usage: { cached, written } }: Reply) => ({ cached_tokens: cached, cache_write_tokens: written })

const completions = (reply: Reply, model: string, id: string): Frames => {
  const chunk = (delta: object, finish: string | null = null, rest: object = {}) =>
    data({
      id,
      object: "chat.completion.chunk",
      created: 1,
      model,
      choices: [{ index: 0, delta, finish_reason: finish }],
      ...rest,
    })
  const toolCalls = reply.calls.map(({ id, name, json }) => ({
    id,
    type: "function",
    function: { name, arguments: json },
  }))
  const calls = toolCalls.map((call, index) => chunk({ tool_calls: [{ index, ...call }] }))
  const message = {
    role: "assistant",
    content: reply.deltas.join(""),
    ...(calls.length > 0 && { tool_calls: toolCalls }),
  }
  const usage = {
    prompt_tokens: reply.usage.input,
    completion_tokens: reply.usage.output,
    total_tokens: reply.usage.input + reply.usage.output,
    prompt_tokens_details: inputDetails(reply),
  }
  const finish = reply.ending === "length" ? "length" : calls.length > 0 ? "tool_calls" : "stop"
  return {
    head: [
      chunk({ role: "assistant" }),
      reply.reasoning ? chunk({ reasoning_text: reply.reasoning }) : "",
      reply.opaqueReasoning ? chunk({ reasoning_opaque: reply.opaqueReasoning }) : "",
    ].join(""),
    delta: (content) => chunk({ content }),
    tail: `${calls.join("")}${chunk({}, finish, { usage, ...billed(reply) })}data: [DONE]\n\n`,
    whole: {
      id,
      object: "chat.completion",
      created: 1,
      model,
      choices: [{ index: 0, message, finish_reason: finish }],
      usage,
      ...billed(reply),
    },
  }
}

/** OpenAI's own responses repeat these, and a strict client wants each. */
const echoedSettings = {
  error: null,
  incomplete_details: null,
  instructions: null,
  metadata: {},
  parallel_tool_calls: true,
  temperature: 1,
  tool_choice: "auto",
  tools: [],
  top_p: 1,
}

const responses = (reply: Reply, model: string, id: string): Frames => {
  const part = { type: "output_text", text: reply.deltas.join(""), annotations: [], logprobs: [] }
  const said =
    reply.deltas.length > 0
      ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content: [part] }]
      : []
  const calls = reply.calls.map((call) => ({
    id: `fc_${call.id}`,
    call_id: call.id,
    name: call.name,
    ...(call.freeform === undefined
      ? { type: "function_call" as const, arguments: call.json }
      : { type: "custom_tool_call" as const, input: call.freeform }),
    status: "completed",
  }))
  const summary = reply.reasoning ? [{ type: "summary_text", text: reply.reasoning }] : []
  const thought = reply.opaqueReasoning
    ? [{ type: "reasoning", id: `rs_${id}`, summary, encrypted_content: reply.opaqueReasoning }]
    : []
  const at = { item_id: `msg_${id}`, output_index: thought.length, content_index: 0 }
  const response = { id: `resp_${id}`, object: "response", created_at: 1, model, ...echoedSettings }
  const usage = {
    input_tokens: reply.usage.input,
    output_tokens: reply.usage.output,
    total_tokens: reply.usage.input + reply.usage.output,
    input_tokens_details: inputDetails(reply),
    output_tokens_details: { reasoning_tokens: 0 },
  }
  const output = [...thought, ...said, ...calls]
  const ending =
    reply.ending === "length"
      ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
      : { status: "completed" }
  const whole = { ...response, ...ending, output, usage }
  let sequence = 0
  const event = (type: string, fields: object) => frame(type, { sequence_number: sequence++, ...fields })
  return {
    head: [
      event("response.created", { response: { ...response, status: "in_progress", output: [] } }),
      ...thought.flatMap((item) => [
        event("response.output_item.added", { output_index: 0, item }),
        event("response.output_item.done", { output_index: 0, item }),
      ]),
      ...said.flatMap((item) => [
        event("response.output_item.added", {
          output_index: thought.length,
          item: { ...item, status: "in_progress", content: [] },
        }),
        event("response.content_part.added", { ...at, part: { ...part, text: "" } }),
      ]),
    ].join(""),
    delta: (delta) => event("response.output_text.delta", { ...at, delta, logprobs: [] }),
    tail: [
      ...said.map((item) => event("response.output_item.done", { output_index: thought.length, item })),
      ...calls.flatMap((item, index) => {
        const output_index = thought.length + said.length + index
        const [field, delta] = item.type === "function_call" ? ["arguments", item.arguments] : ["input", item.input]
        return [
          event("response.output_item.added", { output_index, item: { ...item, [field]: "" } }),
          event(`response.${item.type}_${field}.delta`, { output_index, item_id: item.id, delta }),
          event("response.output_item.done", { output_index, item }),
        ]
      }),
      event(`response.${whole.status}`, { response: whole, ...billed(reply) }),
    ].join(""),
    whole: { ...whole, ...billed(reply) },
  }
}

const messages = (reply: Reply, model: string, id: string): Frames => {
  const { reasoning: thinking = "", opaqueReasoning: signature } = reply
  const thought = [
    frame("content_block_start", { index: 0, content_block: { type: "thinking", thinking: "", signature: "" } }),
    frame("content_block_delta", { index: 0, delta: { type: "thinking_delta", thinking } }),
    frame("content_block_delta", { index: 0, delta: { type: "signature_delta", signature } }),
    frame("content_block_stop", { index: 0 }),
  ]
  const at = { index: signature ? 1 : 0 }
  const { written = 0, writtenForAnHour: long } = reply.usage
  const blocks = reply.deltas.length > 0 ? 1 : 0
  const usage = {
    input_tokens: reply.usage.input - reply.usage.cached - (reply.usage.written ?? 0),
    cache_creation_input_tokens: reply.usage.written,
    ...(long !== undefined && {
      cache_creation: { ephemeral_5m_input_tokens: written - long, ephemeral_1h_input_tokens: long },
    }),
    cache_read_input_tokens: reply.usage.cached,
    output_tokens: reply.usage.output,
  }
  const stop = reply.ending === "length" ? "max_tokens" : reply.calls.length > 0 ? "tool_use" : "end_turn"
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage }
  const content = [
    ...(signature ? [{ type: "thinking", thinking, signature }] : []),
    ...(blocks ? [{ type: "text", text: reply.deltas.join("") }] : []),
    ...reply.calls.map(({ id, name, json }) => ({
      type: "tool_use",
      id,
      name,
      input: Option.getOrElse(parseJson(json), () => ({})),
    })),
  ]
  return {
    head:
      frame("message_start", { message }) +
      (signature ? thought.join("") : "") +
      (blocks ? frame("content_block_start", { ...at, content_block: { type: "text", text: "" } }) : ""),
    delta: (text) => frame("content_block_delta", { ...at, delta: { type: "text_delta", text } }),
    tail: [
      blocks ? frame("content_block_stop", at) : "",
      ...reply.calls.flatMap((call, position) => {
        const index = at.index + blocks + position
        return [
          frame("content_block_start", {
            index,
            content_block: { type: "tool_use", id: call.id, name: call.name, input: {} },
          }),
          frame("content_block_delta", { index, delta: { type: "input_json_delta", partial_json: call.json } }),
          frame("content_block_stop", { index }),
        ]
      }),
      frame("message_delta", { delta: { stop_reason: stop, stop_sequence: null }, usage, ...billed(reply) }),
      frame("message_stop", {}),
    ].join(""),
    whole: { ...message, content, stop_reason: stop, stop_sequence: null, ...billed(reply) },
  }
}

/** The wire that a request path belongs to, if it is a model call. */
export const wireFor = (path: string): typeof completions | undefined => {
  if (path.endsWith("/chat/completions")) return completions
  if (path.endsWith("/responses")) return responses
  return path.endsWith("/messages") ? messages : undefined
}
