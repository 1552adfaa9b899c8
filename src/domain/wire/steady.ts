import { span } from "effect/Array"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Wire } from "../account/Endpoint.ts"
import { asStamped } from "../cache/stamp.ts"
import { parseJson } from "../json/parseJson.ts"
import type { Json } from "./Dialect.ts"
import { isResult, itemsOf, objectsIn, withItems } from "./items.ts"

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

/** On the Responses wire. A tool that takes free text, such as `apply_patch`, has a type of its own. */
const isCall = (type: unknown) => type === "function_call" || type === "custom_tool_call"

const callOf = ({ tool_call_id, tool_use_id, call_id, type }: Json) =>
  isCall(type) ? undefined : (tool_call_id ?? tool_use_id ?? call_id)

const callsIn = ({ tool_calls, content, type, call_id }: Json) =>
  isCall(type) ? [call_id] : objectsIn(tool_calls ?? content).map(({ id }) => id)

const isToolImage = (item: Json | undefined) => objectsIn(item?.["content"])[0]?.["text"] === "Here is an image:"

const byCall = (results: ReadonlyArray<Json>, calls: ReadonlyArray<unknown>) =>
  results.toSorted((a, b) => calls.lastIndexOf(callOf(a)) - calls.lastIndexOf(callOf(b)))

/** A live session has the results of parallel calls in the order in which they ended, and the transcript in that of the calls. */
const inCallOrder = (items: ReadonlyArray<Json>) => {
  const ordered: Array<Json> = []
  let [calls, results]: [Array<unknown>, Array<Json>] = [[], []]
  items.forEach((item, at) => {
    if (!callOf(item)) {
      const [own, rest] = span(objectsIn(item["content"]), isResult)
      ordered.push(own.length > 1 ? { ...item, content: [...byCall(own, calls), ...rest] } : item)
      if (item["role"] === "user") calls = []
      else calls.push(...callsIn(item))
      return
    }
    results.push(item)
    if (callOf(items[at + 1] ?? {})) return
    // On the completions wire the images follow apart, and only their order tells whose they are.
    ordered.push(...(isToolImage(items[at + 1]) && isToolImage(items[at + 2]) ? results : byCall(results, calls)))
    ;[calls, results] = [[], []]
  })
  return ordered
}

/** Gives a request's history the same bytes, whether its session lived through it or was rebuilt from the transcript. */
export const steady = (wire: Wire, body: Json): { readonly body: Json; readonly localTime: string | undefined } => {
  let localTime: string | undefined
  const bare = (text: string) => asStamped(text, (local) => (localTime = local))
  const bareParts = (content: unknown) =>
    objectsIn(content).map((part) => (typeof part["text"] === "string" ? { ...part, text: bare(part["text"]) } : part))
  const withCompactCall = (call: Json) =>
    Predicate.isObject(call["function"]) ? { ...call, function: compact(call["function"]) } : call

  const items = inCallOrder(itemsOf(wire, body)).map((item) => {
    const { role, content, tool_calls: calls } = item
    if (role === "user") return { ...item, content: typeof content === "string" ? bare(content) : bareParts(content) }
    return calls ? { ...item, tool_calls: objectsIn(calls).map(withCompactCall) } : compact(item)
  })
  return { body: withItems(wire, body, wire === "completions" ? items.map(inOrder) : items), localTime }
}
