import { messageOf } from "../../domain/failure/messageOf.ts"
import { defined } from "../host/defined.ts"
import { maskAll, maskResult } from "../host/masking.ts"
import { display, log } from "../host/openclaw.ts"
import type { OpenClawAgentToolResult as Result } from "../host/types.ts"
import { textIn } from "../transcript/messages.ts"
import { emit } from "../turn/events.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Call, Ending } from "./Call.ts"
import { eventsOfEnd, eventsOfUpdate, statusOf, type StreamEvent } from "./streams.ts"

// A tool call as the user sees it: a card in the Control UI, and progress lines on a channel.

/** A channel that fails to show progress must not fail the tool. */
const show = async (turn: HostTurn, events: ReadonlyArray<StreamEvent>, inChat?: () => unknown) => {
  if (turn.hidesToolCalls) return
  try {
    for (const [stream, data] of events) await emit(turn, stream, data)
    await inChat?.()
  } catch (error) {
    log.warn(`[copilot] Could not show a tool's progress: ${messageOf(error)}`)
  }
}

const toolEvent = ({ name, id, parentId, hidden }: Call, data: Record<string, unknown>): StreamEvent => [
  "tool",
  defined({ name, toolCallId: id, parentToolCallId: parentId, hideFromChannelProgress: hidden || undefined, ...data }),
]

const activityOf = ({ id, name, args, meta, hidden }: Call) =>
  defined({ toolCallId: id, name, args: maskAll(args), meta, hideFromChannelProgress: hidden })

const itemEvents = (item: object | undefined, more?: object): Array<StreamEvent> =>
  item ? [["item", { ...item, ...more }]] : []

/** Whether a call gets progress lines in the chat. `progress_card` does not, because plans have their own stream. */
const hasLines = ({ hidden, name }: Call) => !hidden && name !== "progress_card"

const summaryOf = ({ params }: HostTurn, { name, meta }: Call) =>
  display.toolLine?.(name, meta ? [meta] : undefined, { markdown: params.toolResultFormat !== "plain" }) ?? name

export const showStart = (turn: HostTurn, call: Call): Promise<void> => {
  const { shouldEmitToolResult, verboseLevel = "off", onToolResult, onExecutionPhase } = turn.params
  const activity = activityOf(call)
  const events = [
    ...itemEvents(display.activity?.({ ...activity, phase: "start" }), { startedAt: call.startedAt }),
    toolEvent(call, { phase: "start", args: activity.args }),
  ]
  const verbose = (shouldEmitToolResult?.() ?? verboseLevel !== "off") && hasLines(call)
  return show(turn, events, () => {
    onExecutionPhase?.({ phase: "tool_execution_started", tool: call.name, toolCallId: call.id })
    return verbose && onToolResult?.({ text: summaryOf(turn, call) })
  })
}

export const showUpdate = (turn: HostTurn, call: Call, partial: Result): Promise<void> => {
  const partialResult = maskResult(turn.params.config, partial)
  return show(turn, [
    toolEvent(call, { phase: "update", partialResult }),
    ...itemEvents(display.activity?.({ ...activityOf(call), phase: "update" })),
    ...eventsOfUpdate(call, textIn(partialResult)),
  ])
}

export const showEnd = (turn: HostTurn, call: Call, ending: Ending): Promise<void> => {
  const { shouldEmitToolOutput, verboseLevel, onToolResult } = turn.params
  const { shown: result, isError, error } = ending
  const { meta, startedAt } = call
  const item = display.activity?.({ ...activityOf(call), phase: "result", result, status: statusOf(ending) })
  const events: Array<StreamEvent> = [
    toolEvent(call, { phase: "result", meta, isError, commandBearing: item?.commandBearing, result }),
    ...itemEvents(item, defined({ startedAt, endedAt: Date.now(), error })),
    ...eventsOfEnd(call, ending),
  ]
  return show(turn, events, () => {
    const wanted = (shouldEmitToolOutput?.() ?? verboseLevel === "full") && hasLines(call)
    const output = wanted && display.toolOutput?.(ending.text)
    return output && onToolResult?.({ text: `${summaryOf(turn, call)}\n\`\`\`txt\n${output}\n\`\`\`` })
  })
}
