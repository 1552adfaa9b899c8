import * as Schema from "effect/Schema"
import { parseJson } from "../json/parseJson.ts"
import { argumentsText, type Json, makeCallIds, nullish, open } from "./Dialect.ts"

export const CallDelta = open({
  index: nullish(Schema.Number),
  id: nullish(Schema.String),
  function: nullish(open({ name: nullish(Schema.String), arguments: Schema.optional(Schema.Unknown) })),
})
type CallDelta = typeof CallDelta.Type

interface Call {
  readonly first: CallDelta
  name: string
  json: string
  /** The call repeats the name of the one before it. If it gets no arguments, it was no new call, and is dropped. */
  readonly repeatsName: boolean
}

const isJson = (text: string) => text.trimEnd().endsWith("}") && parseJson(text)._tag === "Some"

/**
 * Puts a completion's tool calls together. Servers leave the index out or give every call 0, repeat the id and the name
 * in each delta, start with `{}`, or end with the whole call once more. So a call is passed on only when it is whole.
 */
export const makeCallGatherer = (toolNamed: (name: string) => string) => {
  const ownId = makeCallIds()
  const calls: Array<Call> = []
  let passedOn = 0

  const callOf = ({ index, id, function: given }: CallDelta) => {
    const hasIndex = typeof index === "number"
    const found = calls.findLast(
      ({ first }) => (!hasIndex || first.index === index) && (!id || !given?.name || !first.id || first.id === id),
    )
    if (given?.name) return found
    return (id && !hasIndex ? calls.findLast(({ first }) => first.id === id) : found) ?? calls.at(-1)
  }

  const add = (delta: CallDelta) => {
    const name = delta.function?.name ?? ""
    const json = argumentsText(delta.function?.arguments)
    const call = callOf(delta)
    if (!call) return void calls.push({ first: delta, name, json, repeatsName: false })
    if (call.json === "{}" && json.trim() && (!name || name === call.name)) call.json = json
    else if (!name || !isJson(call.json)) call.json += json
    else if (name !== call.name || json !== call.json)
      calls.push({ first: delta, name, json, repeatsName: name === call.name })
    call.name ||= name
  }

  /** The calls so far, each as one delta. */
  const take = (): Array<Json> =>
    calls
      .splice(0)
      .filter(({ repeatsName, json }) => !repeatsName || json.trim())
      .map(({ first, name, json }) => ({
        ...first,
        index: passedOn++,
        id: ownId(first.id),
        type: "function",
        function: { name: toolNamed(name), arguments: json },
      }))

  return { add, take }
}
