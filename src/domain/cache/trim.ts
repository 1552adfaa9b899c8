import type { Passage } from "../history/History.ts"
import { bytesOf, clip, imagesOf, type Message, withoutImages } from "../history/Message.ts"

// After a pause that has emptied the provider's cache, all is paid for anew. Only then is the old history made smaller.

const turnsKept = 3
const [longResult, resultKept] = [4000, 3000]
/** For less than this, the model is better off with everything. */
const leastSaving = 30_000

const trimmed = (message: Message): Message => {
  if (message.role === "assistant" || message.role === "summary") return message
  // A skill's text is instructions.
  const isLong = message.role === "tool" && message.name !== "skill" && message.text.length > longResult
  const note = "\n[This old result is shortened. Call the tool again if you need all of it.]"
  return withoutImages(isLong ? { ...message, text: clip(message.text, resultKept) + note } : message, "old")
}

/** `cold` has the places of the passages that follow such a pause, in order. The result depends on nothing else. */
export const trimAt = (given: ReadonlyArray<Passage>, cold: ReadonlyArray<number>) => {
  const passages = [...given]
  const prompts = given.flatMap(({ messages }, at) => (messages[0]?.role === "user" ? at : []))
  const due: Array<Passage> = []
  let [from, saving, images] = [0, 0, 0]
  for (const place of cold) {
    const to = prompts[prompts.findLastIndex((at) => at < place) + 1 - turnsKept] ?? 0
    for (const passage of given.slice(from + due.length, to)) {
      const messages = passage.messages.map(trimmed)
      saving += bytesOf(passage.messages) - bytesOf(messages)
      due.push({ ...passage, messages, imageWeight: 0 })
    }
    if (saving < leastSaving) continue
    for (const passage of due.splice(0)) {
      images += passages[from]?.messages.flatMap(imagesOf).length ?? 0
      passages[from++] = passage
    }
    saving = 0
  }
  return { passages, images }
}
