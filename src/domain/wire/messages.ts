import * as Schema from "effect/Schema"
import { argumentsText, type Dialect, type Json, makeCallIds, open } from "./Dialect.ts"

const isToolUse = Schema.is(open({ type: Schema.Literal("tool_use") }))
const isEnding = Schema.is(open({ stop_reason: Schema.String }))
const isWhole = Schema.is(open({ content: Schema.Array(open({ type: Schema.String })) }))

/** A block as it begins, and its deltas. */
const streamed = (block: Json): [Json, ...Array<Json>] => {
  const { type, text, thinking, signature, input } = block
  if (type === "text")
    return [
      { type, text: "" },
      { type: "text_delta", text },
    ]
  if (type === "tool_use")
    return [
      { ...block, input: {} },
      { type: "input_json_delta", partial_json: argumentsText(input) },
    ]
  if (type !== "thinking") return [block]
  return [
    { type, thinking: "", signature: "" },
    { type: "thinking_delta", thinking },
    { type: "signature_delta", signature },
  ]
}

export const messages = (): Dialect => {
  const ownId = makeCallIds()
  let finished = false

  return {
    isFailure: ({ delta }) => isEnding(delta) && /error/.test(delta.stop_reason),
    isFinished: () => finished,
    mend: (event) => {
      const { content_block: block, delta } = event
      finished ||= isEnding(delta)
      if (isToolUse(block)) return { ...event, content_block: { ...block, id: ownId(block["id"]) } }
      // The runtime takes a reason that it does not know for a finished reply.
      return isEnding(delta) && delta.stop_reason === "model_context_window_exceeded"
        ? { ...event, delta: { ...delta, stop_reason: "max_tokens" } }
        : event
    },
    eventsOf: (body) =>
      isWhole(body)
        ? [
            { type: "message_start", message: { ...body, content: [] } },
            ...body.content
              .map(streamed)
              .flatMap(([block, ...deltas], index) => [
                { type: "content_block_start", index, content_block: block },
                ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
                { type: "content_block_stop", index },
              ]),
            { type: "message_delta", delta: { stop_reason: body["stop_reason"] }, usage: body["usage"] },
            { type: "message_stop" },
          ]
        : undefined,
  }
}
