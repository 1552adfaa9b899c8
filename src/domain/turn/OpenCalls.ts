import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { AssistantRow, Entry, Row, ToolCall, ToolRow } from "../history/Row.ts"
import { optional } from "../json/fields.ts"
import type { Reply } from "../runtime/Signal.ts"
import type { Tool } from "./Tool.ts"

// A reply may be stored ahead of its results: when a call waits for the caller, and in a turn that must run once.

/** The caller's word on a pending call: whether its tool may run, or the result in the tool's place. */
export const Decision = Schema.Union([
  Schema.Struct({ id: Schema.String, approved: Schema.Boolean, reason: optional(Schema.String) }),
  Schema.Struct({ id: Schema.String, result: Schema.String, isError: optional(Schema.Boolean) }),
])
export type Decision = typeof Decision.Type

export type Waiting = Pick<AssistantRow, "pending" | "heldBack">

export type ToolRules = Pick<Tool, "name" | "needsApproval" | "sequential" | "check">

/** A reply, and the results that its calls have so far. */
export interface Open {
  readonly reply: AssistantRow
  readonly results: ReadonlyArray<ToolRow>
}

/** The last reply of these rows, unless something other than a result follows it. */
export const openIn = (rows: ReadonlyArray<Row>): Open | undefined => {
  const at = rows.findLastIndex(({ role }) => role !== "tool")
  const reply = rows[at]
  return reply?.role === "assistant"
    ? { reply, results: rows.slice(at).filter((row) => row.role === "tool") }
    : undefined
}

export const unansweredIn = ({ reply, results }: Open): Array<ToolCall> =>
  reply.toolCalls.filter(({ id }) => !results.some(({ callId }) => callId === id))

export const pendingIn = (open: Open | undefined): Array<ToolCall> =>
  open ? unansweredIn(open).filter(({ id }) => open.reply.pending?.includes(id)) : []

/** The calls that neither run nor wait, each with what the model is told about its arguments. */
export const flawsIn = ({ toolCalls, broken }: Reply, tools: ReadonlyArray<ToolRules>): ReadonlyMap<string, string> => {
  // A check that throws will do so again when the tool runs, where it is logged.
  const flawIn = Option.liftThrowable(({ id, name, arguments: given }: ToolCall) =>
    broken?.includes(id)
      ? "The arguments are not a valid JSON object, so the tool did not run."
      : tools.find((tool) => tool.needsApproval && tool.name === name)?.check?.(given),
  )
  const flaws = new Map<string, string>()
  for (const call of toolCalls) Option.map(flawIn(call), (flaw) => flaw !== undefined && flaws.set(call.id, flaw))
  return flaws
}

/** A rule that throws, or gives no boolean, has not let the call through. */
export const needsApproval = ({ needsApproval: rule }: ToolRules, call: ToolCall): boolean =>
  typeof rule === "function"
    ? !Option.contains(Option.liftThrowable(rule)(call.arguments, call.id), false)
    : Boolean(rule)

/** Which of a reply's calls must not start yet. */
export const waitingAmong = (calls: ReadonlyArray<ToolCall>, rulesFor: (call: ToolCall) => ToolRules | undefined) => {
  const [pending, heldBack] = [new Array<string>(), new Array<string>()]
  let behindSequential = false
  for (const call of calls) {
    const [{ id }, tool] = [call, rulesFor(call)]
    if (tool && needsApproval(tool, call)) pending.push(id)
    else if (tool && (behindSequential || (tool.sequential && pending.length > 0))) heldBack.push(id)
    else continue
    behindSequential ||= tool.sequential ?? false
  }
  return { pending, heldBack }
}

export const waits = ({ pending, heldBack }: Waiting, id: string): boolean =>
  (pending?.includes(id) || heldBack?.includes(id)) ?? false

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

export const notRun = (call: ToolCall): ToolRow =>
  resultFor(call, "The call could not be stored, so it did not run.", true)

const denied = (call: ToolCall, reason = ""): ToolRow =>
  resultFor(call, `This tool call was not approved, so it did not run. ${reason}`.trim(), true)

/**
 * Whether a group must be on the disk before its write is confirmed: it has a call that is stored ahead of its result,
 * such a call's result, or the result of a turn that must run once.
 */
export const mustBeSynced = (rows: ReadonlyArray<Row>): boolean => {
  const open = openIn(rows)
  return open ? open.reply.result !== undefined || unansweredIn(open).length > 0 : rows[0]?.role === "tool"
}

/** What becomes of a call that an earlier run has left open: it runs, it goes on waiting, or it has its result. */
export const planFor = (
  open: Open,
  call: ToolCall,
  decisions: ReadonlyArray<Decision>,
  hasStarted: (call: ToolCall) => boolean,
): "run" | "wait" | ToolRow | Extract<Decision, { result: string }> => {
  if (!waits(open.reply, call.id) || hasStarted(call)) return cutOff(call)
  if (open.reply.heldBack?.includes(call.id))
    return pendingIn(open).some((other) => planFor(open, other, decisions, hasStarted) === "wait") ? "wait" : "run"
  const decision = decisions.find(({ id }) => id === call.id)
  if (!decision || "result" in decision) return decision ?? "wait"
  return decision.approved ? "run" : denied(call, decision.reason)
}

/** The name under which a binding notes that a call which waited has started. */
export const startMark = (replyId: string, callId: string): string => `${replyId} ${callId}`

/** A group as every wire needs it: a result for each call, in the order of the calls. */
export const withAllResults = (group: ReadonlyArray<Entry>, started: ReadonlyArray<string> = []): Array<Row> => {
  const rows = group.map(({ row }) => row)
  const open = openIn(rows)
  if (!open) return rows
  const { reply, results } = open
  const missing = unansweredIn(open).map((call) =>
    waits(reply, call.id) && !started.includes(startMark(group[0]?.id ?? "", call.id)) ? denied(call) : cutOff(call),
  )
  // A result of no call becomes a user's message, which must not come between a call and its own.
  const place = ({ callId }: ToolRow) => {
    const at = reply.toolCalls.findIndex(({ id }) => id === callId)
    return at < 0 ? reply.toolCalls.length : at
  }
  return [reply, ...[...results, ...missing].toSorted((a, b) => place(a) - place(b))]
}
