import * as Schema from "effect/Schema"
import { argumentsText, type Dialect, makeCallIds, maybe, open } from "./Dialect.ts"

const Call = open({
  index: maybe(Schema.Number),
  function: maybe(open({ name: maybe(Schema.String), arguments: Schema.optional(Schema.Unknown) })),
})
const Delta = open({
  content: maybe(Schema.Union(Schema.String, Schema.Array(open({ text: maybe(Schema.String) })))),
  refusal: maybe(Schema.String),
  tool_calls: maybe(Schema.Array(Call)),
})
const isChunk = Schema.is(
  open({ choices: Schema.NonEmptyArray(open({ delta: maybe(Delta), finish_reason: maybe(Schema.String) })) }),
)
const isWhole = Schema.is(open({ choices: Schema.NonEmptyArray(open({ message: Delta })) }))
const hasFailedChoice = Schema.is(
  Schema.Struct({ choices: Schema.NonEmptyArray(Schema.Struct({ error: Schema.Object })) }),
)
const parseJson = Schema.decodeUnknownOption(Schema.parseJson())

interface Begun {
  /** Its index and its id, as the server gave them. */
  readonly index: unknown
  readonly id: unknown
  json: string
}

export const completions = (): Dialect => {
  const ownId = makeCallIds()
  const begun: Array<Begun> = []
  let [spoke, finished] = [false, false]

  /** Servers leave the index out, or give every call 0, and some repeat the id and the name in each delta. */
  const mendCall = (call: typeof Call.Type) => {
    const { index, id } = call
    const { name, arguments: given } = call.function ?? {}
    const json = argumentsText(given)
    const at = begun.findLastIndex((earlier) => earlier.index === index)
    const current = begun[at]
    const isAnother =
      current && name && ((id && id !== current.id) || (json.trim() && parseJson(current.json)._tag === "Some"))
    if (current && !isAnother) {
      current.json += json
      return { ...call, index: at, id: undefined, type: undefined, function: { name, arguments: json } }
    }
    const place = begun.push({ index, id, json }) - 1
    return { ...call, index: place, id: ownId(id), type: "function", function: { name, arguments: json } }
  }

  const mendDelta = ({ content, refusal, tool_calls: calls, ...rest }: typeof Delta.Type) => {
    const text = typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("")
    spoke ||= Boolean(text || refusal || calls?.length)
    return { ...rest, content: text + (refusal ?? "") || undefined, tool_calls: calls?.map(mendCall) }
  }

  return {
    isFailure: hasFailedChoice,
    mend: (chunk) => {
      if (!isChunk(chunk)) return chunk
      const [choice] = chunk.choices
      finished ||= Boolean(choice.finish_reason)
      return { ...chunk, choices: [{ ...choice, delta: mendDelta(choice.delta ?? {}) }] }
    },
    eventsOf: (body) => {
      if (!isWhole(body)) return undefined
      const [{ message, ...choice }] = body.choices
      const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ ...call, index })) }
      return [{ ...body, object: "chat.completion.chunk", choices: [{ ...choice, delta }] }]
    },
    closing: () => (spoke && !finished ? [{ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] }] : []),
  }
}
