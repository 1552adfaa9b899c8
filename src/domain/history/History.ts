import type { Rhythm } from "../cache/Rhythm.ts"
import type { LeftOut } from "../turn/TurnEvent.ts"
import type { Summary } from "./Binding.ts"
import { bytesOf, clip, imagesOf, type Message } from "./Message.ts"
import { quoteRow } from "./quote.ts"

/** Messages that are kept or dropped together, such as a reply and the results of its tool calls. */
export interface Passage {
  readonly messages: ReadonlyArray<Message>
  /** The id of its last entry, if it is stored. A summary can only end at such a passage. */
  readonly last: string | undefined
  /** Of its images as they are stored. */
  readonly imageWeight: number
  /** The user's words as they are stored, without a prompt's context: of a prompt, or of a summary's open task. */
  readonly task?: string | undefined
}

/** What a model is to know of a conversation: the newest summary, and all that follows it. */
export interface History {
  readonly passages: ReadonlyArray<Passage>
  readonly leftOut: LeftOut
  /** Up to the running turn. */
  readonly rhythm: Rhythm
  /** False for a history that the caller chose, such as a context engine's. */
  readonly summarizable: boolean
  /** The user's message that the model is still working on, if it is among those left out. */
  readonly task?: string | undefined
}

const messagesIn = (passages: ReadonlyArray<Passage>): Array<Message> => passages.flatMap(({ messages }) => messages)

const withTask = (text: string, task: string | undefined) =>
  task === undefined ? text : `${text}\n\nThe user's last message up to here was:\n${task}`

export const summaryPassage = ({ text, task, entry, inclusive }: Summary): Passage => ({
  messages: [{ role: "summary", text: withTask(text, task) }],
  last: inclusive ? entry : undefined,
  imageWeight: 0,
  task,
})

/** All that the model is sent, with a note where messages are left out. */
export const viewOf = ({ passages, leftOut, task }: History): Array<Message> => {
  const messages = messagesIn(passages)
  if (leftOut.messages === 0) return messages
  const note = `[${leftOut.messages} earlier messages are left out or cut short here, because they did not fit. Say so if you need them.]`
  return messages.toSpliced(messages[0]?.role === "summary" ? 1 : 0, 0, { role: "user", text: withTask(note, task) })
}

/** How many of the first passages fit in `bytes`. */
export const countWithin = (passages: ReadonlyArray<Pick<Passage, "messages">>, bytes: number): number => {
  let left = bytes
  const over = passages.findIndex(({ messages }) => (left -= bytesOf(messages)) < 0)
  return over < 0 ? passages.length : over
}

/** The newest prompt, if it lies in the first `count` passages and no reply has ended its turn. */
export const openTask = (passages: ReadonlyArray<Passage>, count: number, bytes: number): string | undefined => {
  const ends = ({ messages: [first] }: Passage) =>
    first?.role === "user" || (first?.role === "assistant" && first.toolCalls.length === 0)
  const at = passages.findLastIndex(ends)
  const task = Math.max(at, 0) < count ? passages[Math.max(at, 0)]?.task : undefined
  return task && clip(task, Math.max(200, Math.floor(bytes / 4)))
}

const upToLastStored = (passages: ReadonlyArray<Passage>) =>
  passages.findLastIndex(({ last }) => last !== undefined) + 1

/** All the passages that a summary can cover. */
export const coverable = ({ passages, summarizable }: History): number => (summarizable ? upToLastStored(passages) : 0)

/** A prompt with no reply stays as it is, unless there is nothing else. A host stores one just before its turn. */
export const coverableOnRequest = (history: History): number => {
  const answered = history.passages.findLastIndex(({ messages }) => messages[0]?.role !== "user") + 1
  return coverable({ ...history, passages: history.passages.slice(0, answered) }) || coverable(history)
}

/** How many passages a summary is to cover, so that those after it take about half of `bytes`. */
export const countToCover = ({ passages }: History, bytes: number): number => {
  const newest = passages.toReversed()
  // What a tool has just returned is what the model needs most.
  const kept = Math.max(countWithin(newest, bytes / 2), countWithin(newest.slice(0, 1), bytes * 0.8))
  const wanted = Math.max(1, passages.length - kept)
  return upToLastStored(passages.slice(0, wanted))
}

const cutShort = (passage: Passage, bytes: number): Passage => {
  const limit = Math.floor(bytes / passage.messages.length)
  const scaled = (text: string) => Math.floor((limit * text.length) / Math.max(1, Buffer.byteLength(text)))
  return { ...passage, messages: passage.messages.map((it) => ({ ...it, text: clip(it.text, scaled(it.text)) })) }
}

/** The last resort: the summary if there is room, and the newest passages that fit in `bytes`. */
export const leaveOutOldest = (history: History, bytes: number): History => {
  const { passages, leftOut } = history
  const head = passages.slice(0, passages[0]?.messages[0]?.role === "summary" ? 1 : 0)
  const summary = head.slice(0, countWithin(head, bytes / 2))
  const rest = passages.slice(summary.length)
  const room = bytes - bytesOf(messagesIn(summary))
  const from = rest.length - countWithin(rest.toReversed(), room)
  const cut = from === rest.length && room > 1000 ? rest.slice(-1).map((last) => cutShort(last, room / 2)) : []
  return {
    ...history,
    passages: [...summary, ...cut, ...rest.slice(from)],
    leftOut: { ...leftOut, messages: leftOut.messages + messagesIn(rest.slice(0, from)).length },
    task: openTask(rest, from - cut.length, bytes) ?? history.task,
  }
}

const shortestHalf = 500

/** A passage that is too long for one summary request, as two of quoted text. Undefined if it cannot get smaller. */
export const halve = (messages: ReadonlyArray<Message>): [Message, Message] | undefined => {
  const [first, ...more] = messages
  const text = first?.role === "user" && more.length === 0 ? first.text : messages.map(quoteRow).join("\n")
  const images = messages.flatMap(imagesOf)
  if (text.length < 2 * shortestHalf && images.length < 2) return undefined
  // A word that is cut in two would be in neither half.
  const middle = Math.floor(text.length / 2)
  const at = middle + Math.max(0, text.slice(middle, middle + 100).search(/\s/))
  const half = Math.ceil(images.length / 2)
  return [
    { role: "user", text: text.slice(0, at), images: images.slice(0, half) },
    { role: "user", text: text.slice(at), images: images.slice(half) },
  ]
}
