import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ToolCall } from "../../domain/history/Row.ts"
import type { Tool, ToolDefinition, ToolOutput } from "../../domain/turn/Tool.ts"
import type { Offer } from "../tools/surface.ts"
import { asArguments } from "../transcript/messages.ts"

// A background run is shown what its chat's turns are, so that the provider's cache serves it. It can do only what it could.

/** What a chat's requests start with. The workspace files, which each run reads anew, lie between the two texts. */
export const Prefix = Schema.Struct({
  version: Schema.Literal(1),
  sessionId: Schema.String,
  /** A digest of what a run must have in common with the chat, such as the model. */
  kind: Schema.String,
  byOwner: Schema.Boolean,
  tools: Schema.Array(
    Schema.Struct({ name: Schema.String, description: Schema.String, parameters: Schema.ObjectKeyword }),
  ),
  /** All that the chat can call, also through tool search. */
  names: Schema.Array(Schema.String),
  /** It has the SDK's own `ask_user` besides. */
  asksUser: Schema.Boolean,
  rules: Schema.String,
  surroundings: Schema.String,
})
export type Prefix = typeof Prefix.Type

const isDispatcher = ({ name }: ToolDefinition) => name === "tool_call" || name === "dispatch_action"

const refused = (name: string) =>
  Effect.succeed<ToolOutput>({
    text: `The tool ${name} cannot be called in this run. Go on without it.`,
    isError: true,
  })

/** The chat's tools, each of which calls the run's own or refuses. Undefined if the run could not reach all of its own. */
export const shownTools = (chat: Pick<Prefix, "tools" | "names">, offer: Offer) => {
  const own = new Map(offer.tools.map((tool) => [tool.name, tool]))
  const shown = new Map(chat.tools.map((tool) => [tool.name, tool]))
  const dispatcher = chat.tools.find(isDispatcher)
  const unshown = offer.tools.filter(({ name }) => !shown.has(name))
  if (unshown.length > 0 && !dispatcher) return undefined

  const callOwn: Tool["run"] = (call, progress) => own.get(call.name)?.run(call, progress) ?? refused(call.name)
  const dispatched = (call: ToolCall): ToolCall => {
    const { id, args } = asArguments(call.arguments)
    const name = String(id).replace(/^.*:/, "")
    const isDirect = !own.has(call.name) || unshown.some((tool) => tool.name === name)
    return isDirect ? { id: call.id, name, arguments: args ?? {} } : call
  }
  const tools = chat.tools.map((tool): Tool => ({
    ...tool,
    sequential: own.get(tool.name)?.sequential,
    run: (call, progress) => callOwn(tool === dispatcher ? dispatched(call) : call, progress),
  }))

  const lacking = chat.names.filter((name) => !offer.names.has(name) && !own.has(name))
  const differing = offer.tools.filter(
    ({ name, parameters }) => JSON.stringify(parameters) !== JSON.stringify(shown.get(name)?.parameters),
  )
  const notes = [
    lacking.length > offer.names.size
      ? `This run can call only these tools: ${[...offer.names].join(", ") || "none"}.`
      : lacking.length > 0 && `This run cannot call these tools: ${lacking.join(", ")}.`,
    ...differing.map(({ name, description, parameters }) =>
      shown.has(name)
        ? `In this run \`${name}\` takes: ${JSON.stringify(parameters)}`
        : `This run also has \`${name}\`, through \`${dispatcher?.name}\`. ${description} It takes: ${JSON.stringify(parameters)}`,
    ),
  ]
  return { tools, note: notes.filter(Boolean).join("\n") }
}

/** A background run's answer to the SDK's `ask_user`. */
export const nobodyAnswers = () => Effect.succeed("Nobody can answer in this run. Go on without asking.")

/** What a run's own instructions have, and those that it is shown lack. */
export const linesMissing = (shown: string, own: string): string => {
  const known = new Set(shown.split("\n"))
  const lines = own.split("\n").filter((line) => !known.has(line))
  return lines.length > 0
    ? `For this run, these lines add to your instructions, and replace any on the same subject:\n${lines.join("\n")}`
    : ""
}
