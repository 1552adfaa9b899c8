import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { toolbox } from "../host/openclaw.ts"
import type { AnyAgentTool } from "../host/types.ts"
import { asArguments } from "../transcript/messages.ts"
import type { HostTurn } from "../turn/HostTurn.ts"

// A caller of the gateway's HTTP API may bring tools, which it runs itself. It sends their results in a new request.

/**
 * The host answers the caller with a 400 for an error that starts with these words.
 * @public
 */
export class NameConflict extends Schema.TaggedError<NameConflict>()("NameConflict", {
  names: Schema.Array(Schema.String),
}) {
  override get message(): string {
    return `client tool name conflict: ${this.names.join(", ")}`
  }
}

const canonical = (name: string) => name.trim().toLowerCase()

/** Binds the caller's tools like the host's own, so that `before_tool_call` can change or stop a call to one. */
export const clientToolsOf = Effect.fnUntraced(function* (turn: HostTurn, taken: Iterable<string>) {
  const { params, host, record, cwd } = turn
  const given = params.clientTools?.map((tool) => tool.function) ?? []
  if (given.length === 0) return []
  const names = new Set([...taken].map(canonical))
  const clashing = given.flatMap(({ name }) => (names.size === names.add(canonical(name)).size ? name : []))
  if (clashing.length > 0) return yield* new NameConflict({ names: clashing })

  const tools = given.map(({ name, description = "", parameters = {} }): AnyAgentTool => ({
    name,
    label: name,
    description,
    parameters,
    execute: async (id, args) => {
      record({ _tag: "HandedBack", id, name, params: asArguments(args) })
      const message = "The caller runs this tool, and will send its result."
      const details = { status: "pending", tool: name, message }
      return { content: [{ type: "text", text: JSON.stringify(details, null, 2) }], details, terminate: true }
    },
  }))
  return yield* host.call(() =>
    params.hostCapabilities.bindToolSurface(toolbox.narrow(tools, params.toolsAllow), { cwd }),
  )
})
