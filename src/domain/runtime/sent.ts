import type { Message } from "../history/Message.ts"
import type { Signal, WirePart } from "./Signal.ts"

// A session's signals as the messages that it sends from then on. `seed.ts` goes the other way.

type Calls = Array<{ id: string; name: string; arguments: unknown }>

/** `Message` has a call's arguments parsed, but the model is sent them as it wrote them, spaces and all. */
const restoreArguments = (calls: Calls, wire: WirePart) => {
  const written = [...wire.toolCalls]
  for (const call of calls) {
    const at = written.findIndex(({ id }) => id === call.id)
    if (at >= 0) call.arguments = written.splice(at, 1)[0]?.arguments ?? call.arguments
  }
}

/** Reads one session's signals, in order. `model` names the origin of the messages. */
export const makeSentReader = (model: string): ((signal: Signal) => ReadonlyArray<Message>) => {
  /** The newest reply as it came off the wire, part by part, until `Message` reports it. */
  let unreported: Array<WirePart> = []
  /** The two signals of a reply come in either order. If the wire's form comes second, it mends these calls. */
  let reported: { readonly apiCallId: string | undefined; readonly toolCalls: Calls } | undefined

  const reply = ({ text, opaque }: Pick<WirePart, "text" | "opaque">, toolCalls: Calls = []): Message => ({
    role: "assistant",
    text,
    toolCalls,
    origin: { model, opaque },
  })
  const origin = { model, opaque: {} }

  return (signal) => {
    switch (signal._tag) {
      case "Prompted":
        return [{ role: "user", text: signal.text, images: signal.images, origin: { model, opaque: signal.opaque } }]
      case "Message":
        reported = { apiCallId: signal.apiCallId, toolCalls: signal.toolCalls.map((call) => ({ ...call })) }
        for (const part of unreported.splice(0)) restoreArguments(reported.toolCalls, part)
        return [reply(signal, reported.toolCalls)]
      case "WirePart":
        if (signal.apiCallId && reported?.apiCallId === signal.apiCallId) restoreArguments(reported.toolCalls, signal)
        else unreported = signal.isFirst ? [signal] : [...unreported, signal]
        return []
      // A reply that hit the output limit has no `Message`, and the runtime then asks for the rest.
      case "Added":
        return [...unreported.splice(0).map((part) => reply(part)), { role: "user", text: signal.text, origin }]
      case "Notice":
        return [{ role: "user", text: signal.text, origin }]
      case "ToolClosed": {
        const { callId, text, isError, images = [] } = signal
        return [{ role: "tool", callId, name: "", text, isError, images, origin }]
      }
      default:
        return []
    }
  }
}
