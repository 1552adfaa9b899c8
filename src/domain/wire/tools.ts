import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Wire } from "../account/Endpoint.ts"
import { shortDigest } from "../digest.ts"
import { type Json, open } from "./Dialect.ts"

// The tools of a request, on any wire.

export interface SentTool {
  readonly name: string
  readonly schema: unknown
}

const isNamed = Schema.is(Schema.Struct({ name: Schema.String }))
const isWrapped = Schema.is(open({ function: open({ name: Schema.String }) }))

const listOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

const schemaField = (wire: Wire) => (wire === "messages" ? "input_schema" : "parameters")

/** In the request's order. Undefined for one that takes no JSON, such as a patch tool with a grammar. */
export const toolsIn = (wire: Wire, body: Json): Array<SentTool | undefined> =>
  listOf(body["tools"]).map((entry) => {
    const tool = Predicate.isObject(entry) ? (entry["function"] ?? entry) : undefined
    const schema = Predicate.isObject(tool) && tool[schemaField(wire)]
    return schema && isNamed(tool) ? { name: tool.name, schema } : undefined
  })

/** `schemas` are in the order of `toolsIn`. */
export const withSchemas = (wire: Wire, body: Json, schemas: ReadonlyArray<Json | undefined>): Json => {
  const tools = listOf(body["tools"]).map((entry, at) => {
    if (!schemas[at] || !Predicate.isObject(entry)) return entry
    const field = { [schemaField(wire)]: schemas[at] }
    const inner = entry["function"]
    return Predicate.isObject(inner) ? { ...entry, function: { ...inner, ...field } } : { ...entry, ...field }
  })
  return tools.length > 0 ? { ...body, tools } : body
}

/** Gemini refuses a name that starts with a digit or a dash. The digest keeps the new one apart from every other. */
export const nameForGemini = (name: string): string =>
  /^[\d-]/.test(name) ? `_${name.slice(0, 56)}_${shortDigest(name).slice(0, 6)}` : name

/** A request on the completions wire, with other names for its tools and for their earlier calls. */
export const withToolNames = (body: Json, rename: (name: string) => string): Json => {
  const renamed = (entry: unknown) =>
    isWrapped(entry) ? { ...entry, function: { ...entry.function, name: rename(entry.function.name) } } : entry
  const messages = listOf(body["messages"]).map((message) =>
    Predicate.hasProperty(message, "tool_calls") && Array.isArray(message.tool_calls)
      ? { ...message, tool_calls: message.tool_calls.map(renamed) }
      : message,
  )
  return { ...body, messages, tools: body["tools"] && listOf(body["tools"]).map(renamed) }
}

/** The tools whose schemas a refusal is about: those that it names, or else all. */
export const toolsBlamed = (words: string, tools: ReadonlyArray<SentTool | undefined>): Array<SentTool> => {
  if (!/schema|declaration/i.test(words) || /response.?format|json_schema|output_config|text\.format/i.test(words))
    return []
  const place = /declarations\[(\d+)/i.exec(words)?.[1] ?? /tools[.[](\d+)/.exec(words)?.[1]
  const all = tools.filter(Predicate.isNotUndefined)
  const named = all.filter(({ name }) => new RegExp(`['"\`]${RegExp.escape(name)}['"\`]`).test(words))
  const placed = tools[Number(place)]
  return placed ? [placed] : named.length > 0 ? named : all
}
