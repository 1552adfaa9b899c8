import type { Signal } from "./Signal.ts"

// A local model's server often leaves its reasoning in the reply, between tags. The model gets it back as it wrote it.

const tagNames = ["think", "thinking", "thought"]

interface Reading {
  /** Before the reply's first word, between tags, or in the answer, where a tag is only text. */
  readonly at: "start" | { readonly closing: string } | "after" | "answer"
  /** What may yet turn out to be a tag. */
  readonly held: string
}

const fresh: Reading = { at: "start", held: "" }

/** Where the start of `tag` ends `text`, or else the end of the text. */
const partialAt = (text: string, tag: string) => {
  const last = text.lastIndexOf("<")
  return last >= 0 && tag.startsWith(text.slice(last).toLowerCase()) ? last : text.length
}

const read = ({ at, held }: Reading, delta: string): { next: Reading; reasoning: string; text: string } => {
  const given = held + delta
  if (at === "answer") return { next: { at, held: "" }, reasoning: "", text: given }
  if (typeof at === "object") {
    const end = given.search(new RegExp(at.closing, "i"))
    if (end >= 0) {
      const rest = read({ at: "after", held: "" }, given.slice(end + at.closing.length))
      return { ...rest, reasoning: given.slice(0, end) + rest.reasoning }
    }
    const safe = partialAt(given, at.closing)
    return { next: { at, held: given.slice(safe) }, reasoning: given.slice(0, safe), text: "" }
  }
  const trimmed = given.trimStart()
  const start = trimmed.slice(0, 12).toLowerCase()
  const name = tagNames.find((each) => start.startsWith(`<${each}>`))
  if (name) return read({ at: { closing: `</${name}>` }, held: "" }, trimmed.slice(name.length + 2))
  const kept = at === "after" ? trimmed : given
  return tagNames.some((each) => `<${each}>`.startsWith(start))
    ? { next: { at, held: kept }, reasoning: "", text: "" }
    : { next: { at: "answer", held: "" }, reasoning: "", text: kept }
}

/**
 * Some chat templates write the opening tag themselves, and an answer then follows the closing one at once.
 * In JSON or code, or set off by spaces or marks, the tag is only being talked about.
 */
const lacksOpeningTag = (text: string) => {
  const at = text.search(/(?<![ `"'(*])<\/think>(?=\s*\n|[\p{L}\p{N}{[#])/u)
  if (at < 0 || text.includes("<think>") || /^\s*[{["]/.test(text)) return false
  return text.slice(0, at).split("`").length % 2 === 1
}

const split = (whole: string) => {
  const { next, reasoning, text } = read(fresh, whole)
  if (typeof next.at !== "object") return { reasoning, text: text + next.held }
  // A sentence that starts with the tag's name.
  return /^ \w/.test(reasoning) ? { reasoning: "", text: whole } : { reasoning: reasoning + next.held, text }
}

/** Takes one session's signals in order, and gives them with what stands between the tags as reasoning. */
export const makeThinkTagReader = (): ((signal: Signal) => ReadonlyArray<Signal>) => {
  let [messageId, reading] = ["", fresh]

  return (signal) => {
    if (signal._tag === "Message") {
      const { reasoning, text } = split(lacksOpeningTag(signal.text) ? `<think>${signal.text}` : signal.text)
      return [{ ...signal, text, reasoning: (signal.reasoning ?? "") + reasoning.trim() || undefined }]
    }
    if (signal._tag === "CompactionEnded" && signal.compaction) {
      return [{ ...signal, compaction: { ...signal.compaction, summary: split(signal.compaction.summary).text } }]
    }
    if (signal._tag !== "Delta") return [signal]
    const { next, reasoning, text } = read(signal.messageId === messageId ? reading : fresh, signal.delta)
    messageId = signal.messageId
    reading = next
    return [
      ...(reasoning ? [{ _tag: "ReasoningDelta", delta: reasoning } as const] : []),
      ...(text ? [{ ...signal, delta: text }] : []),
    ]
  }
}
