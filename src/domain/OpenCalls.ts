import * as Schema from "effect/Schema"
import { optional } from "./fields.ts"
import type { AssistantRow, Entry, Row, ToolCall, ToolRow } from "./Row.ts"
import type { Tool } from "./Tool.ts"

// A reply may be stored ahead of its results: when a call waits for the caller, and in a turn that must run once.

/** The caller's word on a pending call: whether its tool may run, or the result in the tool's place. */
export const Decision = Schema.Union([
  Schema.Struct({ id: Schema.String, approved: Schema.Boolean, reason: optional(Schema.String) }),
  Schema.Struct({ id: Schema.String, result: Schema.String, isError: optional(Schema.Boolean) }),
])
export type Decision = typeof Decision.Type

export type Waiting = Pick<AssistantRow, "pending" | "heldBack">

/** Which of a reply's calls must not start yet. Undefined if all may. */
export const waitingAmong = <R>(calls: ReadonlyArray<ToolCall>, tools: ReadonlyArray<Tool<R>>): Waiting | undefined => {
  const [pending, heldBack] = [new Array<string>(), new Array<string>()]
  let behindSequential = false
  for (const { id, name } of calls) {
    const tool = tools.find((each) => each.name === name)
    if (tool?.needsApproval) pending.push(id)
    else if (tool && (behindSequential || (tool.sequential && pending.length > 0))) heldBack.push(id)
    else continue
    behindSequential ||= tool.sequential ?? false
  }
  return pending.length === 0 ? undefined : { pending, ...(heldBack.length > 0 && { heldBack }) }
}

export const waits = ({ pending, heldBack }: Waiting, id: string): boolean =>
  (pending?.includes(id) || heldBack?.includes(id)) ?? false

export const unansweredIn = (reply: AssistantRow, rows: ReadonlyArray<Row>): Array<ToolCall> =>
  reply.toolCalls.filter(({ id }) => !rows.some((row) => row.role === "tool" && row.callId === id))

export const resultFor = ({ id: callId, name }: ToolCall, text: string, isError: boolean): ToolRow => ({
  role: "tool",
  callId,
  name,
  text,
  isError,
})

export const cutOff = (call: ToolCall): ToolRow =>
  resultFor(
    call,
    "The turn ended before this tool call finished, so its outcome is unknown. It may or may not have taken effect.",
    true,
  )

export const denied = (call: ToolCall, reason = ""): ToolRow =>
  resultFor(call, `This tool call was not approved, so it did not run. ${reason}`.trim(), true)

/** The name under which a binding notes that a call which waited has started. */
export const startOf = (reply: Pick<Entry, "id">, call: ToolCall): string => `${reply.id} ${call.id}`

/** A group as every wire needs it: a result for each call, in the order of the calls. */
export const withAllResults = (group: ReadonlyArray<Entry>, started: ReadonlyArray<string> = []): Array<Row> => {
  const [first] = group
  const [reply, ...results] = group.map(({ row }) => row)
  if (!first || reply?.role !== "assistant") return group.map(({ row }) => row)
  const missing = unansweredIn(reply, results).map((call) =>
    waits(reply, call.id) && !started.includes(startOf(first, call)) ? denied(call) : cutOff(call),
  )
  // A result of no call becomes a user's message, which must not come between a call and its own.
  const place = (row: Row) => {
    const at = reply.toolCalls.findIndex(({ id }) => row.role === "tool" && id === row.callId)
    return at < 0 ? reply.toolCalls.length : at
  }
  return [reply, ...[...results, ...missing].toSorted((a, b) => place(a) - place(b))]
}

/** A turn's last reply and its calls that have no result, unless something other than a result follows it. */
export const openCallsOf = (turn: ReadonlyArray<Entry>) => {
  const at = turn.findLastIndex(({ row }) => row.role !== "tool")
  const entry = turn[at]
  if (entry?.row.role !== "assistant") return undefined
  const reply = entry.row
  const results = turn.slice(at + 1).map(({ row }) => row)
  const calls = unansweredIn(reply, results)
  return { entry, reply, calls, pending: calls.filter(({ id }) => reply.pending?.includes(id)) }
}
