import * as Schema from "effect/Schema"
import { splitTail } from "../domain/wire/tail.ts"
import type { ModelRequest, RequestMessage } from "./Script.ts"

const text = Schema.optional(Schema.String)
const Named = Schema.Struct({ name: text, function: Schema.optional(Schema.Struct({ name: Schema.String })) })
const Leaf = Schema.Struct({ type: text, text })
const Part = Schema.Struct({
  ...Leaf.fields,
  name: text,
  content: Schema.optional(Schema.Union([Schema.String, Schema.Array(Leaf)])),
})
const Content = Schema.optional(Schema.NullOr(Schema.Union([Schema.String, Schema.Array(Part)])))
const Item = Schema.Struct({
  type: text,
  role: text,
  name: text,
  content: Content,
  output: Content,
  tool_calls: Schema.optional(Schema.Array(Named)),
})

/** The three wires use different field names, so one loose shape reads them all. */
const Body = Schema.Struct({
  model: Schema.String,
  system: Content,
  instructions: text,
  messages: Schema.optional(Schema.Array(Item)),
  input: Schema.optional(Schema.Array(Item)),
  tools: Schema.optional(Schema.Array(Named)),
})

type Parts = ReadonlyArray<typeof Part.Type>

const partsOf = (content: string | Parts | null | undefined): Parts =>
  typeof content === "string" ? [{ text: content }] : (content ?? [])
const textOf = (parts: Parts) => parts.flatMap((part) => part.text ?? []).join("\n")
const nameOf = (named: typeof Named.Type) => named.function?.name ?? named.name ?? ""
const isSystem = (item: typeof Item.Type) => item.role === "system" || item.role === "developer"

const message = (role: RequestMessage["role"], parts: Parts, toolCalls: Array<string> = []): RequestMessage => ({
  role,
  text: textOf(parts),
  images: parts.filter((part) => part.type?.includes("image")).length,
  toolCalls,
})

const messagesOf = (item: typeof Item.Type): Array<RequestMessage> => {
  const parts = partsOf(item.content ?? item.output)
  if (item.type?.endsWith("_call")) return [message("assistant", [], [nameOf(item)])]
  if (item.type?.endsWith("_call_output") || item.role === "tool") return [message("tool", parts)]
  if (item.role === "assistant") {
    const calls = [...(item.tool_calls ?? []), ...parts.filter((part) => part.type === "tool_use")]
    return [message("assistant", parts, calls.map(nameOf))]
  }
  if (item.role !== "user") return []
  const results = parts.filter((part) => part.type === "tool_result")
  const rest = parts.filter((part) => part.type !== "tool_result")
  return [
    ...results.map((result) => message("tool", partsOf(result.content))),
    ...(rest.length > 0 ? [message("user", rest)] : []),
  ]
}

/** A script finds a turn's context ahead of its prompt, and a tool's result last, wherever the request has the context. */
export const withContext = (messages: ReadonlyArray<RequestMessage>, context: string | undefined) => {
  const prompt = messages.findLastIndex(({ role, text }) => role === "user" && !text.startsWith("Here is an image:"))
  const ahead = (text: string) => text.replace(/^(<current_datetime>.*\n\n)?/, (stamp) => `${stamp}${context}\n\n`)
  return messages.map((each, at) => (context && at === prompt ? { ...each, text: ahead(each.text) } : each))
}

const withTailAtPrompt = (messages: ReadonlyArray<RequestMessage>) => {
  const split = messages.map((each) => [each, ...splitTail(each.role === "user" ? each.text : "")] as const)
  return withContext(
    split.flatMap(([each, text, tail]) => (tail === undefined ? each : text || each.images ? { ...each, text } : [])),
    split.findLast(([, , tail]) => tail)?.[2],
  )
}

export const readRequest = (json: unknown): Pick<ModelRequest, "model" | "system" | "messages" | "tools" | "last"> => {
  const body = Schema.decodeUnknownSync(Body)(json)
  const items = body.messages ?? body.input ?? []
  const messages = withTailAtPrompt(items.flatMap(messagesOf))
  const system = [body.system, body.instructions, ...items.filter(isSystem).map((item) => item.content)]
  return {
    model: body.model,
    system: textOf(system.flatMap(partsOf)),
    messages,
    tools: (body.tools ?? []).map(nameOf),
    last: messages.at(-1)?.text ?? "",
  }
}
