import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { SdkEvent } from "./Signal.ts"

// The runtime splits a response at each reasoning item, into messages with ids of their own. To us it is one reply.

const isPart = Schema.is(
  Schema.Struct({
    messageId: Schema.String,
    content: Schema.String,
    reasoningText: Schema.optional(Schema.NullOr(Schema.String)),
    toolRequests: Schema.optional(Schema.Array(Schema.Unknown)),
  }),
)
const hasId = Schema.is(Schema.Struct({ messageId: Schema.String }))
type Part = Predicate.Refinement.Out<typeof isPart>

const opaqueField = /^(reasoning|encryptedContent$|serverTools$|responsesReasoning$|phase$|model$|chunk)/

/** The fields of a message's event that only its own model may be sent again. */
export const opaqueFieldsOf = (data: unknown): Record<string, unknown> =>
  Predicate.isObject(data) ? Record.filter(data, (value, name) => value !== undefined && opaqueField.test(name)) : {}

/** Where a joined reply's parts end, and what each had besides its text and its calls. */
const isJoined = Schema.is(
  Schema.Struct({
    chunks: Schema.Array(
      Schema.Struct({ characters: Schema.Number, calls: Schema.Number, fields: Schema.ObjectKeyword }),
    ),
  }),
)

const joined = (parts: ReadonlyArray<Part>) => ({
  ...parts.at(-1),
  content: parts.map(({ content }) => content).join(""),
  reasoningText: parts.map(({ reasoningText }) => reasoningText ?? "").join("") || undefined,
  toolRequests: parts.flatMap(({ toolRequests = [] }) => toolRequests),
  chunks: parts.map((part) => ({
    characters: part.content.length,
    calls: part.toolRequests?.length ?? 0,
    fields: opaqueFieldsOf(part),
  })),
})

/** No part says that it is the last. These events come only once all have been reported. */
const followsLastPart =
  /^(assistant\.turn_(start|end)|tool\.execution_complete|\w+\.requested|hook\.start|session\.(idle|error))$/

export interface Joiner {
  readonly take: (event: SdkEvent) => void
  /** Says that the reply is complete, because the runtime is acting on it. */
  readonly flush: () => void
}

/** Takes one session's events in order, and passes them on with one message, under one id, for each model call. */
export const makeJoiner = (pass: (event: SdkEvent) => void): Joiner => {
  const parts: Array<Part> = []
  /** A part's tool calls are announced before the next part is. */
  const announced: Array<SdkEvent> = []
  let call = 0
  const ids = new Map<string, string>()
  const idOf = (messageId: string) => {
    // A delta may be late, and still belongs to the call in which its id was first seen.
    if (!ids.has(messageId)) ids.set(messageId, `call-${call}`)
    return ids.get(messageId)
  }

  const flush = () => {
    const all = parts.splice(0)
    const [first] = all
    if (!first) return
    const data = { ...(all.length > 1 ? joined(all) : first), messageId: idOf(first.messageId) }
    for (const event of [{ type: "assistant.message", data }, ...announced.splice(0)]) pass(event)
  }

  const take = (event: SdkEvent) => {
    const { type, data } = event
    if (followsLastPart.test(type)) flush()
    if (type === "model.call_start" || type === "assistant.turn_end") call++
    if (type === "session.idle") ids.clear()

    if (type === "assistant.message" && isPart(data)) parts.push(data)
    else if (type === "tool.execution_start" && parts.length > 0) announced.push(event)
    else if (type === "assistant.message_delta" && hasId(data))
      pass({ type, data: { ...data, messageId: idOf(data.messageId) } })
    else pass(event)
  }
  return { take, flush }
}

/** A reply's messages as the runtime had them, so that each reasoning item goes back in its place. */
export const partsOf = <Call>(text: string, calls: ReadonlyArray<Call>, opaque: object | undefined) => {
  if (!isJoined(opaque)) return [{ ...opaque, content: text, toolRequests: calls }]
  let [textAt, callAt] = [0, 0]
  return opaque.chunks.map(({ characters, calls: count, fields }, index, { length }) => ({
    ...fields,
    content: text.slice(textAt, index + 1 < length ? (textAt += characters) : undefined),
    toolRequests: calls.slice(callAt, index + 1 < length ? (callAt += count) : undefined),
  }))
}
