import * as Schema from "effect/Schema"
import type { Reply, Signal } from "./Signal.ts"

// The runtime splits a response at each reasoning item, into messages with ids of their own. To us it is one reply.

/** Where a joined reply's parts end, and what each had besides its text and its calls. */
const isJoined = Schema.is(
  Schema.Struct({
    chunks: Schema.Array(
      Schema.Struct({ characters: Schema.Number, calls: Schema.Number, fields: Schema.ObjectKeyword }),
    ),
  }),
)

const joined = (parts: ReadonlyArray<Reply>) => ({
  text: parts.map(({ text }) => text).join(""),
  reasoning: parts.map(({ reasoning = "" }) => reasoning).join("") || undefined,
  toolCalls: parts.flatMap(({ toolCalls }) => toolCalls),
  broken: parts.flatMap(({ broken = [] }) => broken),
  opaque: {
    chunks: parts.map((part) => ({ characters: part.text.length, calls: part.toolCalls.length, fields: part.opaque })),
  },
})

/** No part says that it is the last. These signals come only once all have been reported. */
const followLastPart = new Set<Signal["_tag"]>(["Acting", "Idle", "RoundEnded", "RoundStarted", "ToolClosed"])

/** Takes one session's signals in order, and passes them on with one message, under one id, for each model call. */
export const makeJoiner = (pass: (signal: Signal) => void): ((signal: Signal) => void) => {
  const parts: Array<Reply> = []
  /** A part's tool calls are announced before the next part is. */
  const announced: Array<Signal> = []
  const ids = new Map<string, string>()
  let call = 0
  // A delta may be late, and still belongs to the call in which its id was first seen.
  const idOf = (id: string) => ids.get(id) ?? (ids.set(id, `call-${call}`), `call-${call}`)

  return (signal) => {
    const [first, last] = [parts[0], parts.at(-1)]
    if (first && last && followLastPart.has(signal._tag)) {
      const all = parts.splice(0)
      const reply = { ...last, ...(all.length > 1 && joined(all)), messageId: idOf(first.messageId) }
      for (const each of [reply, ...announced.splice(0)]) pass(each)
    }
    if (signal._tag === "CallStarted" || signal._tag === "RoundEnded") call++
    if (signal._tag === "Idle") ids.clear()

    if (signal._tag === "Message") parts.push(signal)
    else if (signal._tag === "ToolStarted" && parts.length > 0) announced.push(signal)
    else pass(signal._tag === "Delta" ? { ...signal, messageId: idOf(signal.messageId) } : signal)
  }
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
