import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { defined } from "../host/defined.ts"
import { display } from "../host/openclaw.ts"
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

const decodeUnavailable = Schema.decodeUnknownOption(
  Schema.Struct({
    status: Schema.Literal("approval-unavailable"),
    reason: Schema.String,
    command: Schema.optional(Schema.String),
    host: Schema.optional(Schema.String),
  }),
)

const files = Schema.Array(Schema.String)
const decodePatch = Schema.decodeUnknownOption(
  Schema.Struct({ summary: Schema.Struct({ added: files, modified: files, deleted: files }) }),
)

const itemOf = (kind: string, { id, name, meta }: Call) => ({
  itemId: `${kind}:${id}`,
  title: meta ? `${kind} ${meta}` : name.replace("_", " "),
  toolCallId: id,
  name,
})

const commandOutput = (call: Call, text: string, state: object): StreamEvent => [
  "command_output",
  { ...itemOf("command", call), ...defined({ output: text.trim() || undefined }), ...state },
]

export const eventsOfUpdate = (call: Call, text: string): Array<StreamEvent> =>
  call.name === "exec" && text.trim() ? [commandOutput(call, text, { phase: "delta", status: "running" })] : []

export const statusOf = ({ isError, blocked }: Ending) => (isError ? (blocked ? "blocked" : "failed") : "completed")

const approvalEvent = ({ id }: Call, state: object): StreamEvent => [
  "approval",
  { kind: "exec", itemId: `command:${id}`, toolCallId: id, ...state },
]

/**
 * The tool itself waits for an approval. So all that is left to tell is that it was denied, or that no one could be
 * asked.
 */
const endOfCommand = (call: Call, ending: Ending): Array<StreamEvent> => {
  const unasked = Option.getOrUndefined(decodeUnavailable(ending.details))
  if (unasked) {
    const title = "Command approval unavailable"
    return [approvalEvent(call, { ...unasked, phase: "requested", status: "unavailable", title })]
  }
  const exit = Option.getOrUndefined(decodeExit(ending.details))
  const output = commandOutput(call, ending.text, { phase: "end", status: statusOf(ending), ...exit })
  const message = /^Exec denied \([^)]*\):\s*([^]*)/.exec(ending.text)?.[1]
  const denial = { phase: "resolved", status: "denied", title: "Command approval resolved", message }
  return message === undefined ? [output] : [output, approvalEvent(call, denial)]
}

const endOfPatch = (call: Call, { details }: Ending): Array<StreamEvent> =>
  Option.toArray(decodePatch(details)).map(({ summary: changes }) => {
    const counts = Object.entries(changes).flatMap(([kind, { length }]) => (length > 0 ? `${length} ${kind}` : []))
    return ["patch", { ...itemOf("patch", call), phase: "end", ...changes, summary: counts.join(", ") }]
  })

export const eventsOfEnd = (call: Call, ending: Ending): Array<StreamEvent> => {
  if (call.name === "exec") return endOfCommand(call, ending)
  if (call.name === "apply_patch") return endOfPatch(call, ending)
  const plan = call.name === "progress_card" && !ending.isError && display.plan?.(call.args)
  return plan ? [["plan", { phase: "update", title: "Plan updated", source: "openclaw", ...plan }]] : []
}
