import * as Schema from "effect/Schema"
import { CallDelta, makeCallGatherer } from "./callDeltas.ts"
import { type Dialect, type Json, nullish, open } from "./Dialect.ts"

const Delta = open({
  content: nullish(Schema.Union([Schema.String, Schema.Array(open({ text: nullish(Schema.String) }))])),
  refusal: nullish(Schema.String),
  tool_calls: nullish(Schema.Array(CallDelta)),
})
const isChunk = Schema.is(
  open({ choices: Schema.NonEmptyArray(open({ delta: nullish(Delta), finish_reason: nullish(Schema.String) })) }),
)
const isWhole = Schema.is(open({ choices: Schema.NonEmptyArray(open({ message: Delta })) }))
const hasFailedChoice = Schema.is(
  Schema.Struct({ choices: Schema.NonEmptyArray(Schema.Struct({ error: Schema.ObjectKeyword })) }),
)

const textOf = ({ content, refusal }: typeof Delta.Type) => {
  const parts = typeof content === "string" ? [{ text: content, type: "text" }] : (content ?? [])
  return (
    parts.map(({ type, text }) => (/reason|think/.test(String(type)) ? "" : (text ?? ""))).join("") + (refusal ?? "")
  )
}

export const completions = (toolNamed: (name: string) => string): Dialect => {
  const calls = makeCallGatherer(toolNamed)
  let [spoke, finished] = [false, false]

  const choiceOf = (delta: Json, finish: string | null | undefined) => {
    const whole = finish ? calls.take() : []
    finished ||= Boolean(finish)
    return { index: 0, delta: { ...delta, tool_calls: whole.length > 0 ? whole : undefined }, finish_reason: finish }
  }

  return {
    isFailure: hasFailedChoice,
    mend: (chunk) => {
      if (!isChunk(chunk)) return chunk
      // Some gateways give the text and the tool calls as a choice each.
      const deltas = chunk.choices.map(({ delta }) => delta ?? {})
      const content = deltas.map(textOf).join("")
      const pieces = deltas.flatMap(({ tool_calls }) => tool_calls ?? [])
      pieces.forEach(calls.add)
      spoke ||= content !== "" || pieces.length > 0
      if (pieces.length > 0) finished = false
      const finish = chunk.choices.findLast(({ finish_reason }) => finish_reason)?.finish_reason
      return {
        ...chunk,
        choices: [
          choiceOf(
            {
              ...deltas.reduceRight((later, each) => ({ ...later, ...each })),
              refusal: undefined,
              content: content || undefined,
            },
            finish,
          ),
        ],
      }
    },
    eventsOf: (body) => {
      if (!isWhole(body)) return undefined
      let index = 0
      const choices = body.choices.map(({ message, ...choice }) => ({
        ...choice,
        delta: { ...message, tool_calls: message.tool_calls?.map((call) => ({ ...call, index: index++ })) },
      }))
      return [{ ...body, object: "chat.completion.chunk", choices }]
    },
    closing: () => (spoke && !finished ? [{ choices: [choiceOf({}, "stop")] }] : []),
    isFinished: () => finished,
  }
}
