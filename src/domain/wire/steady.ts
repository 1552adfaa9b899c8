import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { asStamped } from "../cache/stamp.ts"
import type { Wire } from "../Endpoint.ts"
import { parseJson } from "../parseJson.ts"
import type { Json } from "./Dialect.ts"
import { itemsOf, objectsIn, withItems } from "./items.ts"

/** A row has a call's arguments parsed, and so without the model's spaces. */
const compact = (call: Json): Json => {
  const given = call["arguments"]
  const parsed = typeof given === "string" && /[\s\\.]/.test(given) && Option.getOrUndefined(parseJson(given))
  return Predicate.isObject(parsed) ? { ...call, arguments: JSON.stringify(parsed) } : call
}

/** A live and a rebuilt session order a message's fields differently, and each adds one that says nothing. */
const inOrder = (message: Json): Json =>
  Object.fromEntries(
    Object.entries(message)
      .filter(([name, value]) => !name.startsWith("__copilot") && !(name === "refusal" && value === null))
      .toSorted(([a], [b]) => (a < b ? 1 : -1)),
  )

/** Gives a request's history the same bytes, whether its session lived through it or was rebuilt from the transcript. */
export const steady = (wire: Wire, body: Json): { readonly body: Json; readonly localTime: string | undefined } => {
  let localTime: string | undefined
  const bare = (text: string) => asStamped(text, (local) => (localTime = local))
  const bareParts = (content: unknown) =>
    objectsIn(content).map((part) => (typeof part["text"] === "string" ? { ...part, text: bare(part["text"]) } : part))
  const withCompactCall = (call: Json) =>
    Predicate.isObject(call["function"]) ? { ...call, function: compact(call["function"]) } : call

  const items = itemsOf(wire, body).map((item) => {
    const { role, content, tool_calls: calls } = item
    if (role === "user") return { ...item, content: typeof content === "string" ? bare(content) : bareParts(content) }
    return calls ? { ...item, tool_calls: objectsIn(calls).map(withCompactCall) } : compact(item)
  })
  return { body: withItems(wire, body, wire === "completions" ? items.map(inOrder) : items), localTime }
}
