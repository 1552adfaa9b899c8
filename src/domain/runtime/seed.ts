import { digest } from "../digest.ts"
import { imagesOf, type Message, withoutImages } from "../history/Message.ts"
import { quoteRow } from "../history/quote.ts"
import type { AssistantRow, ToolRow } from "../history/Row.ts"
import type { SdkEvent } from "./events.ts"
import { hasLongRuns, withoutHugeImages } from "./oversized.ts"
import { partsOf } from "./replyParts.ts"

// A history as the runtime's own events. A session that is opened on them sends them as real messages.

export interface Reader {
  /** As in a message's `origin`. */
  readonly model: string
  /** Undefined for an endpoint that does not say. It is then sent only the images that it has had before. */
  readonly vision: boolean | undefined
}

const user = (text: string, more: object = {}): SdkEvent => ({
  type: "user.message",
  // Without `transformedContent` the runtime may add to the text.
  data: { content: text, transformedContent: text, ...more },
})

// The runtime drops the images of a failed result, and no wire tells the model more of a failure than its text.
const result = ({ text, isError, images = [] }: ToolRow, toolCallId: string): SdkEvent => ({
  type: "tool.execution_complete",
  data:
    isError && images.length === 0
      ? { toolCallId, success: false, error: { message: text } }
      : {
          toolCallId,
          success: true,
          result: { content: text, binaryResultsForLlm: images.map((image) => ({ type: "image", ...image })) },
        },
})

/** What all three wires accept. */
const validId = /^[\w-]{1,40}$/
const validName = (name: string) => name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed"

export const seedEvents = (messages: ReadonlyArray<Message>, reader: Reader): Array<SdkEvent> => {
  const usedIds = new Set<string>()
  /** The calls of the last reply that have no result yet: their ids as stored, and as sent. */
  let open: Array<readonly [string, string]> = []

  const reply = ({ text, toolCalls }: AssistantRow, opaque: object | undefined, place: number): Array<SdkEvent> => {
    const toolRequests = toolCalls.map(({ id, name, arguments: args }, index) => {
      const kept = opaque || (validId.test(id) && !usedIds.has(id))
      const toolCallId = kept ? id : `call_${digest(id, place, index).slice(0, 24)}`
      usedIds.add(toolCallId)
      open.push([id, toolCallId])
      return {
        toolCallId,
        name: opaque ? name : validName(name),
        arguments: hasLongRuns(args) ? { shortened: JSON.stringify(args) } : (args ?? {}),
      }
    })
    return partsOf(text, toolRequests, opaque).map((part, index) => ({
      type: "assistant.message",
      data: { ...part, messageId: `seeded-${place}-${index}` },
    }))
  }

  const eventsOf = (given: Message, place: number): SdkEvent | Array<SdkEvent> => {
    // Reasoning is signed together with its reply, so it cannot go with one that is shortened.
    const isIntact = given.origin?.model === reader.model && (given.role !== "assistant" || !hasLongRuns(given))
    const opaque = isIntact ? given.origin?.opaque : undefined
    const message = (reader.vision ?? opaque) ? withoutHugeImages(given) : withoutImages(given, "blind")
    const attachments = imagesOf(message).map((image) => ({ type: "blob", ...image }))
    if (message.role === "tool") {
      const call = open.find(([id]) => id === message.callId)
      open = open.filter((other) => other !== call)
      // Every wire refuses a result that follows no call.
      return call
        ? result(message, call[1])
        : user(`The result of an earlier tool call, quoted as data: ${quoteRow({ ...message, images: [] })}`, {
            attachments,
          })
    }
    open = []
    if (message.role === "assistant") return reply(message, opaque, place)
    if (message.role === "summary") return user(`The conversation up to here, in short:\n\n${message.text}`)
    return user(message.text.trim() || attachments.length > 0 ? message.text : "[An empty message.]", {
      ...opaque,
      attachments,
    })
  }

  const events = messages.flatMap(eventsOf)
  // Some providers refuse a conversation that starts with a reply.
  return events[0]?.type === "assistant.message" ? [user("[The conversation starts here.]"), ...events] : events
}

/** Whether a session's events hold all the messages that it was opened on. */
export const holdsAll = (seeded: ReadonlyArray<SdkEvent>, shown: ReadonlyArray<SdkEvent>): boolean => {
  let next = 0
  for (const { type } of shown) if (type === seeded[next]?.type) next++
  return next === seeded.length
}
