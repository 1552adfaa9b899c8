import {
  embeddedAgentLog,
  formatToolAggregate,
  formatToolProgressOutput,
  type OpenClawAgentToolResult as Result,
  projectAgentToolActivity,
  sanitizeToolArgs,
  sanitizeToolResult,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { messageOf } from "../../domain/messageOf.ts"
import { defined } from "../defined.ts"
import { readContent } from "../messages.ts"
import { emit } from "../turn/events.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Call } from "./Call.ts"

// A tool call as the user sees it: a card in the Control UI, and progress lines on a channel.

/** A channel that fails to show progress must not fail the tool. */
const show = async (
  turn: HostTurn,
  call: Call,
  data: Record<string, unknown>,
  item: object,
  text: string | false | undefined,
) => {
  if (turn.unseen) return
  const about = defined({ name: call.name, toolCallId: call.id, parentToolCallId: call.parentId, meta: call.meta })
  try {
    await emit(turn, "tool", { ...about, ...data, ...(call.hidden && { hideFromChannelProgress: true }) })
    await emit(turn, "item", { ...item })
    if (text && !call.hidden) await turn.params.onToolResult?.({ text })
  } catch (error) {
    embeddedAgentLog.warn(`[copilot] Could not show a tool's progress: ${messageOf(error)}`)
  }
}

const activityOf = ({ id, name, args, meta, hidden }: Call) =>
  defined({ toolCallId: id, name, args, meta, hideFromChannelProgress: hidden })

const summaryOf = ({ params }: HostTurn, { name, meta }: Call) =>
  formatToolAggregate(name, meta ? [meta] : undefined, { markdown: params.toolResultFormat !== "plain" })

export const showStart = (turn: HostTurn, call: Call): Promise<void> => {
  const { shouldEmitToolResult, verboseLevel = "off" } = turn.params
  const item = projectAgentToolActivity({ ...activityOf(call), phase: "start" })
  const verbose = shouldEmitToolResult?.() ?? verboseLevel !== "off"
  return show(turn, call, { phase: "start", args: sanitizeToolArgs(call.args) }, item, verbose && summaryOf(turn, call))
}

export const showUpdate = (turn: HostTurn, call: Call, partial: Result): Promise<void> => {
  const item = projectAgentToolActivity({ ...activityOf(call), phase: "update" })
  return show(turn, call, { phase: "update", partialResult: sanitizeToolResult(partial) }, item, undefined)
}

export const showEnd = (turn: HostTurn, call: Call, result: Result, isError: boolean): Promise<void> => {
  const { shouldEmitToolOutput, verboseLevel } = turn.params
  const item = projectAgentToolActivity({
    ...activityOf(call),
    phase: "result",
    result,
    status: isError ? "failed" : "completed",
  })
  const output =
    (shouldEmitToolOutput?.() ?? verboseLevel === "full") && formatToolProgressOutput(readContent(result.content).text)
  const text = output && `${summaryOf(turn, call)}\n\`\`\`txt\n${output}\n\`\`\``
  return show(turn, call, { phase: "result", isError, result: sanitizeToolResult(result) }, item, text)
}
