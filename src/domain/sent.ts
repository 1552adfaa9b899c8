import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { maybe, maybeOr } from "./maybe.ts"
import type { Message } from "./Message.ts"
import { opaqueFieldsOf } from "./replyParts.ts"
import type { SdkEvent } from "./Signal.ts"

// The runtime's events as the messages that it sends from then on. `seed.ts` goes the other way.

const list = <A, I>(schema: Schema.Codec<A, I>) => maybeOr(Schema.Array(schema), [])
const text = Schema.String
const Blob = Schema.Struct({ mimeType: maybe(text), data: maybe(text) })

const imagesIn = (blobs: ReadonlyArray<typeof Blob.Type> = []) =>
  blobs.flatMap(({ mimeType, data }) => (mimeType && data ? { mimeType, data } : []))

const decodeUser = Schema.decodeUnknownOption(
  Schema.Struct({ content: text, transformedContent: maybe(text), attachments: list(Blob) }),
)
const decodeReply = Schema.decodeUnknownOption(
  Schema.Struct({
    content: text,
    apiCallId: maybe(text),
    toolRequests: list(Schema.Struct({ toolCallId: text, name: text, arguments: Schema.optional(Schema.Unknown) })),
  }),
)
const decodeResult = Schema.decodeUnknownOption(
  Schema.Struct({
    toolCallId: text,
    success: Schema.Boolean,
    result: maybe(Schema.Struct({ content: maybe(text), binaryResultsForLlm: list(Blob) })),
    error: maybe(Schema.Struct({ message: maybe(text) })),
  }),
)
const WireMessage = Schema.Struct({
  role: text,
  apiCallId: maybe(text),
  content: Schema.optional(Schema.Unknown),
  tool_calls: list(Schema.Struct({ id: text, function: maybe(Schema.Struct({ arguments: maybe(text) })) })),
  reasoning_text: maybe(text),
  reasoning_opaque: maybe(text),
  encrypted_content: maybe(text),
  reasoningBlocks: Schema.optional(Schema.Unknown),
})
const WireEvent = Schema.Struct({ message: WireMessage, source: maybe(text), chunkIndex: maybe(Schema.Number) })
const decodeWire = Schema.decodeUnknownOption(WireEvent)

/** `assistant.message` has a call's arguments parsed, but the model is sent them as it wrote them, spaces and all. */
const restoreArguments = (calls: Array<{ id: string; arguments: unknown }>, wire: typeof WireMessage.Type) => {
  const written = [...wire.tool_calls]
  for (const call of calls) {
    const at = written.findIndex(({ id }) => id === call.id)
    if (at >= 0) call.arguments = written.splice(at, 1)[0]?.function?.arguments ?? call.arguments
  }
}

/** Reads one session's events, in order. `model` names the origin of the messages. */
export const makeSentReader = (
  model: string,
  onUnreadable?: (type: string) => void,
): ((event: SdkEvent) => ReadonlyArray<Message>) => {
  /** The newest reply as it came off the wire, part by part, until `assistant.message` reports it. */
  let unreported: Array<typeof WireMessage.Type> = []
  /** The two events of a reply come in either order. If the wire's form comes second, it mends these calls. */
  let reported: { readonly apiCallId: string; readonly toolCalls: Parameters<typeof restoreArguments>[0] } | undefined

  const originOf = (data: unknown) => ({ model, opaque: opaqueFieldsOf(data) })

  const pieceOf = ({ content, reasoningBlocks, ...wire }: typeof WireMessage.Type): Message => {
    const origin = originOf({
      reasoningText: wire.reasoning_text,
      reasoningOpaque: wire.reasoning_opaque,
      encryptedContent: wire.encrypted_content,
      reasoningBlocks,
    })
    return { role: "assistant", text: typeof content === "string" ? content : "", toolCalls: [], origin }
  }

  /** What the runtime adds itself, such as a hook's context, has no other event. Nor has a reply that hit the output limit. */
  const hidden = ({ message, source, chunkIndex }: typeof WireEvent.Type): Array<Message> => {
    if (reported && reported.apiCallId === message.apiCallId) restoreArguments(reported.toolCalls, message)
    else if (message.role === "assistant") unreported = chunkIndex ? [...unreported, message] : [message]
    if (message.role !== "user" || !source || typeof message.content !== "string") return []
    return [...unreported.splice(0).map(pieceOf), { role: "user", text: message.content, origin: originOf({}) }]
  }

  const readers: Record<string, (data: unknown) => Option.Option<Array<Message>>> = {
    "model.message": (data) => Option.map(decodeWire(data), hidden),
    "user.message": (data) =>
      Option.map(decodeUser(data), ({ content, transformedContent, attachments }) => [
        { role: "user", text: transformedContent ?? content, images: imagesIn(attachments), origin: originOf(data) },
      ]),
    "assistant.message": (data) =>
      Option.map(decodeReply(data), ({ content, apiCallId, toolRequests }) => {
        const toolCalls = toolRequests.map((call) => ({
          id: call.toolCallId,
          name: call.name,
          arguments: call.arguments,
        }))
        for (const part of unreported.splice(0)) restoreArguments(toolCalls, part)
        reported = apiCallId === undefined ? undefined : { apiCallId, toolCalls }
        return [{ role: "assistant", text: content, toolCalls, origin: originOf(data) }]
      }),
    "tool.execution_complete": (data) =>
      Option.map(decodeResult(data), ({ toolCallId, success, result, error }) => [
        {
          role: "tool",
          callId: toolCallId,
          name: "",
          text: result?.content ?? error?.message ?? "",
          isError: !success,
          images: imagesIn(result?.binaryResultsForLlm),
          origin: originOf({}),
        },
      ]),
  }

  return ({ type, data }) => {
    const messages = readers[type]?.(data) ?? Option.some([])
    if (Option.isNone(messages)) onUnreadable?.(type)
    return Option.getOrElse(messages, () => [])
  }
}
