// A model's response as the events of each wire. A response is a list of items, in any order, each a list of deltas:
// `{ text }`, `{ refusal }`, `{ reasoning }`, or `{ id, name, json }` for a tool call.

let responsesMade = 0
const whole = (deltas) => [deltas].flat().join("")
const each = (deltas, toEvent) => [deltas].flat().map(toEvent)

const completions = (items, finish, id) => {
  const chunk = (delta, finish_reason = null) => ({
    id,
    object: "chat.completion.chunk",
    created: 1,
    model: "m",
    choices: [{ index: 0, delta, finish_reason }],
  })
  const calls = items.filter(({ name }) => name)
  const chunksOf = (item) => {
    if (item.text) return each(item.text, (content) => chunk({ content }))
    if (item.refusal) return each(item.refusal, (refusal) => chunk({ refusal }))
    if (item.reasoning) return each(item.reasoning, (reasoning_text) => chunk({ reasoning_text }))
    const index = calls.indexOf(item)
    return [
      chunk({ tool_calls: [{ index, id: item.id, type: "function", function: { name: item.name, arguments: "" } }] }),
      ...each(item.json, (json) => chunk({ tool_calls: [{ index, function: { arguments: json } }] })),
    ]
  }
  return [
    chunk({ role: "assistant" }),
    ...items.flatMap(chunksOf),
    chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
    { ...chunk({}), choices: [], usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } },
    "[DONE]",
  ]
}

/** An output item when it is complete, when it begins, and the events between. */
const outputOf = (item, id) => {
  if (item.name) {
    const done = { type: "function_call", id, call_id: item.id, name: item.name, arguments: whole(item.json) }
    return [done, { arguments: "" }, each(item.json, (delta) => ["function_call_arguments.delta", { delta }])]
  }
  if (item.reasoning) {
    const summary = [{ type: "summary_text", text: whole(item.reasoning) }]
    return [
      { type: "reasoning", id, summary, encrypted_content: `sealed-${id}` },
      { summary: [] },
      each(item.reasoning, (delta) => ["reasoning_summary_text.delta", { summary_index: 0, delta }]),
    ]
  }
  const [type, field, deltas] = item.text ? ["output_text", "text", item.text] : ["refusal", "refusal", item.refusal]
  const part = { type, [field]: whole(deltas), ...(item.text && { annotations: [] }) }
  return [
    { type: "message", id, role: "assistant", status: "completed", content: [part] },
    { status: "in_progress", content: [] },
    [
      ["content_part.added", { content_index: 0, part: { ...part, [field]: "" } }],
      ...each(deltas, (delta) => [`${type}.delta`, { content_index: 0, delta }]),
      [`${type}.done`, { content_index: 0, [field]: whole(deltas) }],
      ["content_part.done", { content_index: 0, part }],
    ],
  ]
}

const responses = (items, finish, id) => {
  const outputs = items.map((item, index) => outputOf(item, `item_${id}_${index}`))
  const response = { id, object: "response", created_at: 1, model: "m" }
  const status = finish ? "incomplete" : "completed"
  return [
    { type: "response.created", response: { ...response, status: "in_progress", output: [] } },
    ...outputs.flatMap(([item, atFirst, events], output_index) => [
      { type: "response.output_item.added", output_index, item: { ...item, ...atFirst } },
      ...events.map(([type, fields]) => ({ type: `response.${type}`, item_id: item.id, output_index, ...fields })),
      { type: "response.output_item.done", output_index, item },
    ]),
    {
      type: `response.${status}`,
      response: {
        ...response,
        status,
        ...(finish && { incomplete_details: { reason: finish === "length" ? "max_output_tokens" : finish } }),
        output: outputs.map(([item]) => item),
        usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 },
      },
    },
  ]
}

const blockOf = (item, id) => {
  if (item.name) {
    const deltas = each(item.json, (partial_json) => ({ type: "input_json_delta", partial_json }))
    return [{ type: "tool_use", id: item.id, name: item.name, input: {} }, deltas]
  }
  if (!item.reasoning) return [{ type: "text", text: "" }, each(item.text, (text) => ({ type: "text_delta", text }))]
  const deltas = each(item.reasoning, (thinking) => ({ type: "thinking_delta", thinking }))
  return [
    { type: "thinking", thinking: "", signature: "" },
    [...deltas, { type: "signature_delta", signature: `sealed-${id}` }],
  ]
}

const messages = (items, finish, id) => {
  const usage = { input_tokens: 10, output_tokens: 5 }
  const usual = items.some(({ name }) => name) ? "tool_use" : "end_turn"
  const stop_reason = { length: "max_tokens", content_filter: "refusal" }[finish] ?? finish ?? usual
  return [
    { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
    ...items.flatMap((item, index) => {
      const [content_block, deltas] = blockOf(item, `${id}_${index}`)
      return [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]
    }),
    { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage },
    { type: "message_stop" },
  ]
}

/** `finish` is a `finish_reason`, which each wire says in its own way. */
export const eventsOf = (wire, items, finish) =>
  ({ completions, responses, messages })[wire](items, finish, `r${++responsesMade}`)

/** An error inside a stream that began with status 200. */
export const errorEvent = (wire, error) =>
  ({
    completions: { error },
    responses: {
      type: "response.failed",
      response: { id: "r", object: "response", status: "failed", error, output: [] },
    },
    messages: { type: "error", error: { type: String(error.code ?? "api_error"), message: error.message } },
  })[wire]

export const frameOf = (event) =>
  typeof event === "string"
    ? `data: ${event}\n\n`
    : `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`
