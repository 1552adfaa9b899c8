import * as Schema from "effect/Schema"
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
  if (item.type === "function_call") return [message("assistant", [], [nameOf(item)])]
  if (item.type === "function_call_output" || item.role === "tool") return [message("tool", parts)]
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

export const readRequest = (json: unknown): Pick<ModelRequest, "model" | "system" | "messages" | "tools" | "last"> => {
  const body = Schema.decodeUnknownSync(Body)(json)
  const items = body.messages ?? body.input ?? []
  const messages = items.flatMap(messagesOf)
  const system = [body.system, body.instructions, ...items.filter(isSystem).map((item) => item.content)]
  return {
    model: body.model,
    system: textOf(system.flatMap(partsOf)),
    messages,
    tools: (body.tools ?? []).map(nameOf),
    last: messages.at(-1)?.text ?? "",
  }
}
