import { messageOf } from "../../domain/failure/messageOf.ts"
import { defined } from "../host/defined.ts"
import { maskResult } from "../host/masking.ts"
import { hooks, log, results } from "../host/openclaw.ts"
import type { AnyAgentTool, OpenClawAgentToolResult as Result } from "../host/types.ts"
import { asArguments, textIn } from "../transcript/messages.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { showEnd, showStart, showUpdate } from "./activity.ts"
import type { Call, Ending } from "./Call.ts"
import { factOfStart, factsOfEnd } from "./facts.ts"
import { withEnvFileMasked, withSecretsMasked } from "./output.ts"

/** Checks a call and returns a function that runs it. If the check throws, the call counts as never started. */
export type Prepare = () => (onUpdate: (partial: Result) => void) => Promise<Result>

/** Words a tool's exception as the built-in runtime does for the model. */
const failedResultOf = ({ name, parentId }: Call, thrown: unknown): Result => {
  const error = results.wordError?.(thrown, "The tool failed.") ?? messageOf(thrown)
  const details = { status: "error", ...(!parentId && { tool: name }), error }
  return { content: [{ type: "text", text: parentId ? error : JSON.stringify(details, null, 2) }], details }
}

const notStartedResultOf = (thrown: unknown): Result => ({
  content: [{ type: "text", text: messageOf(thrown) }],
  details: {},
})

const run = async (turn: HostTurn, call: Call, prepare: Prepare) => {
  let started = false
  try {
    const execute = prepare()
    started = true
    const raw = withEnvFileMasked(call, await execute((partial) => void showUpdate(turn, call, partial)))
    return { raw, threw: false, started }
  } catch (thrown) {
    return { raw: started ? failedResultOf(call, thrown) : notStartedResultOf(thrown), threw: true, thrown, started }
  }
}

const errorIn = (sanitized: unknown) => results.errorIn?.(sanitized) ?? "The tool failed."

const reportEnd = async ({ params }: HostTurn, call: Call, { shown: result, isError, error }: Ending) => {
  const { runId, agentId, sessionId, sessionKey, currentChannelId: channelId } = params
  const { id: toolCallId, name: toolName, args: startArgs, startedAt } = call
  const where = { runId, agentId, sessionId, sessionKey, channelId }
  void hooks.afterTool?.(defined({ ...where, toolName, toolCallId, startArgs, result, error, startedAt }))
  try {
    params.onAgentToolResult?.({ toolName, result, isError })
    await params.onToolStreamBoundary?.()
  } catch (failure) {
    log.warn(`[copilot] Could not report a tool's result: ${messageOf(failure)}`)
  }
}

/** Runs one call of a host tool, and does all that the built-in runtime does around it. */
export const runAndReport = async (turn: HostTurn, tool: AnyAgentTool, call: Call, prepare: Prepare) => {
  const { params, record, cwd } = turn
  const { runId, agentId, sessionId, sessionKey } = params
  const { id: toolCallId, name: toolName } = call
  record(factOfStart(call))
  await showStart(turn, call)

  const outcome = await run(turn, call, prepare)
  const { raw } = outcome
  const failed = outcome.threw || results.isError(raw)
  const ownerKey = results.sideEffectOwner?.(tool)
  const terminal = params.observeToolTerminal?.(
    defined({
      toolCallId,
      toolName,
      arguments: call.args,
      result: outcome.thrown ?? raw,
      meta: call.meta,
      executionStarted: outcome.started ? undefined : false,
      ownerMutation: ownerKey ? { ownerKey } : undefined,
      outcome: failed ? ("failure" as const) : ("success" as const),
      failure: failed ? { error: errorIn(maskResult(params.config, raw)) } : undefined,
    }),
  )
  // A `before_tool_call` hook may have rewritten the arguments.
  const args = terminal?.executedArguments ?? call.args
  const result = await hooks
    .toolMiddleware(defined({ runtime: "openclaw" as const, agentId, sessionId, sessionKey, runId }))
    .applyToolResultMiddleware({ toolCallId, toolName, args, cwd, isError: failed, result: raw })
  const isError = failed || results.isError(result)
  results.present?.({ toolCallId, runId, result, isError })

  const ran = terminal?.executionStarted ?? outcome.started
  const fromNetwork = ran && tool.resultContentSource === "network"
  record(...factsOfEnd(params, call, { args, raw, result, isError, terminal, fromNetwork }))

  const safe = withSecretsMasked(turn, result)
  const shown = maskResult(params.config, safe)
  const ending: Ending = {
    shown,
    text: textIn(shown),
    details: asArguments(shown)["details"],
    isError,
    error: isError ? errorIn(shown) : undefined,
    blocked: !ran,
  }
  await showEnd(turn, call, ending)
  await reportEnd(turn, { ...call, args }, ending)
  return { ...outcome, result, safe, isError }
}
