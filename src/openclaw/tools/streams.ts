import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { projectProgressCardChannelUpdate } from "openclaw/plugin-sdk/agent-harness-runtime"
import { defined } from "../defined.ts"
import { decodeApproval } from "./approvals.ts"
import type { Call, Ending } from "./Call.ts"

// Some tools have an event stream of their own, from which clients draw a terminal, a list of files or a plan.

export type StreamEvent = readonly [stream: string, data: Record<string, unknown>]

const decodeExit = Schema.decodeUnknownOption(
  Schema.Struct({
    exitCode: Schema.optional(Schema.NullOr(Schema.Number)),
    durationMs: Schema.optional(Schema.Number),
    cwd: Schema.optional(Schema.String),
  }),
)

const files = Schema.Array(Schema.String)
const decodePatch = Schema.decodeUnknownOption(
  Schema.Struct({ summary: Schema.Struct({ added: files, modified: files, deleted: files }) }),
)

/** Clients show a command's last lines. */
const outputLimit = 8000

const itemOf = (kind: string, { id, name, meta }: Call) => ({
  itemId: `${kind}:${id}`,
  title: `${kind} ${meta ?? name}`,
  toolCallId: id,
  name,
})

const commandOutput = (call: Call, text: string, state: object): StreamEvent => [
  "command_output",
  { ...itemOf("command", call), ...defined({ output: text.trim().slice(-outputLimit) || undefined }), ...state },
]

export const eventsOfUpdate = (call: Call, text: string): Array<StreamEvent> =>
  call.name === "exec" && text.trim() ? [commandOutput(call, text, { phase: "delta", status: "running" })] : []

export const statusOf = ({ isError, blocked }: Ending) => (isError ? (blocked ? "blocked" : "failed") : "completed")

const endOfCommand = (call: Call, ending: Ending): StreamEvent => {
  const approval = Option.getOrUndefined(decodeApproval(ending.details))
  if (!approval) {
    const exit = Option.getOrUndefined(decodeExit(ending.details))
    return commandOutput(call, ending.text, { phase: "end", status: statusOf(ending), ...exit })
  }
  const { command, host, warningText: message } = approval
  const state =
    approval.status === "approval-pending"
      ? { status: "pending", approvalId: approval.approvalId, approvalSlug: approval.approvalSlug }
      : { status: "unavailable", reason: approval.reason }
  const title = `Command approval ${state.status === "pending" ? "requested" : state.status}`
  const about = { phase: "requested", kind: "exec", title, itemId: `command:${call.id}`, toolCallId: call.id }
  return ["approval", { ...about, ...state, ...defined({ command, host, message }) }]
}

const endOfPatch = (call: Call, { details }: Ending): Array<StreamEvent> =>
  Option.toArray(decodePatch(details)).map(({ summary: changes }) => {
    const counts = Object.entries(changes).flatMap(([kind, { length }]) => (length > 0 ? `${length} ${kind}` : []))
    return ["patch", { ...itemOf("patch", call), phase: "end", ...changes, summary: counts.join(", ") }]
  })

export const eventsOfEnd = (call: Call, ending: Ending): Array<StreamEvent> => {
  if (call.name === "exec") return [endOfCommand(call, ending)]
  if (call.name === "apply_patch") return endOfPatch(call, ending)
  const plan = call.name === "progress_card" && !ending.isError && projectProgressCardChannelUpdate(call.args)
  return plan ? [["plan", { phase: "update", title: "Plan updated", source: "openclaw", ...plan }]] : []
}
