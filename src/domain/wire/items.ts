import * as Predicate from "effect/Predicate"
import type { Wire } from "../account/Endpoint.ts"
import type { Json } from "./Dialect.ts"

// The history of a request, on any wire.

export const objectsIn = (list: unknown): Array<Json> => (Array.isArray(list) ? list.filter(Predicate.isObject) : [])

const fieldOf = (wire: Wire) => (wire === "responses" ? "input" : "messages")

export const itemsOf = (wire: Wire, body: Json): Array<Json> => objectsIn(body[fieldOf(wire)])

export const withItems = (wire: Wire, body: Json, items: ReadonlyArray<Json>): Json => ({
  ...body,
  [fieldOf(wire)]: items,
})

export const partsOf = (wire: Wire, content: unknown): Array<Json> =>
  typeof content === "string" ? [textPart(wire, content)] : objectsIn(content)

export const textPart = (wire: Wire, text: string): Json => ({
  type: wire === "responses" ? "input_text" : "text",
  text,
})

export const isResult = ({ type }: Json): boolean => type === "tool_result"

/** The place of the newest message that a user wrote. On Anthropic's wire, tools' results have that role too. */
export const promptIn = (items: ReadonlyArray<Json>): number =>
  items.findLastIndex(
    ({ role, content }) => role === "user" && (typeof content === "string" || !objectsIn(content).every(isResult)),
  )
