import type { Wire } from "../account/Endpoint.ts"
import type { Json } from "./Dialect.ts"
import { itemsOf, partsOf, promptIn, textPart, withItems } from "./items.ts"

// What belongs to one turn alone ends each of its requests, so that all before it stays in the provider's cache.

const opening = "<turn_context>\nThis goes with the user's newest message, and is no message of its own.\n\n"
const closing = "\n</turn_context>"

const framed = (text: string) => opening + text.replace(/<(?=\/turn_context)/gi, "&lt;") + closing

/** A text without its tail, and what the tail says. */
export const splitTail = (text: string): readonly [string, string | undefined] => {
  const at = text.endsWith(closing) ? text.lastIndexOf(opening) : -1
  return at < 0
    ? [text, undefined]
    : [text.slice(0, at).replace(/\n\n?$/, ""), text.slice(at + opening.length, -closing.length)]
}

/** `atPrompt` is for a server that takes no user's message after a tool's result. */
export const withTail = (wire: Wire, body: Json, text: string, atPrompt: boolean): Json => {
  const [items, tail] = [itemsOf(wire, body), framed(text)]
  const at = atPrompt && promptIn(items) >= 0 ? promptIn(items) : items.length - 1
  const { role, content, copilot_cache_control: mark } = items[at] ?? {}
  // Many chat templates refuse two messages of one role in a row.
  if (role === "user" && !mark) {
    const joined = typeof content === "string" && wire === "completions"
    const longer = joined ? `${content}\n\n${tail}` : [...partsOf(wire, content), textPart(wire, tail)]
    return withItems(wire, body, items.with(at, { ...items[at], content: longer }))
  }
  const own = { role: "user", content: wire === "completions" ? tail : [textPart(wire, tail)] }
  return withItems(wire, body, items.toSpliced(at + 1, 0, wire === "responses" ? { ...own, type: "message" } : own))
}
