import * as Effect from "effect/Effect"
import {
  type AnyAgentTool,
  createAgentToolResultMiddlewareRunner,
  extractToolErrorMessage,
  formatToolExecutionErrorMessage,
  inferToolMetaFromArgs,
  isToolResultError,
  type OpenClawAgentToolResult as Result,
  runAgentHarnessAfterToolCallHook,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import {
  acknowledgeInternalToolResult,
  type createAgentHarnessToolSurfaceRuntime,
} from "openclaw/plugin-sdk/agent-harness-tool-runtime"
import { validateToolArguments } from "openclaw/plugin-sdk/llm"
import type { Tool } from "../../domain/Tool.ts"
import { defined } from "../defined.ts"
import { asArguments, readContent } from "../messages.ts"
import { has } from "../turn/Fact.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Presenter } from "../turn/presenter.ts"
import { showEnd, showStart, showUpdate } from "./activity.ts"
import type { Call } from "./Call.ts"
import { factOfStart, factsOfEnd } from "./facts.ts"

const failureOf = (tool: string, error: unknown): Result => {
  const text = formatToolExecutionErrorMessage(error, "The tool failed.")
  return { content: [{ type: "text", text }], details: { status: "error", tool, error: text } }
}

/** Runs one call of a host tool, and does all that the built-in runtime does around it. */
const observed = async (
  turn: HostTurn,
  call: Call,
  execute: (onUpdate: (partial: Result) => void) => Promise<Result>,
) => {
  const { params, record, cwd } = turn
  const { runId, agentId, sessionId, sessionKey } = params
  const { id: toolCallId, name: toolName } = call
  const startedAt = Date.now()
  record(factOfStart(call))
  await showStart(turn, call)

  const outcome = await execute((partial) => void showUpdate(turn, call, partial)).then(
    (raw) => ({ raw, threw: false, thrown: undefined }),
    (thrown: unknown) => ({ raw: failureOf(toolName, thrown), threw: true, thrown }),
  )
  const { raw } = outcome
  const failed = outcome.threw || isToolResultError(raw)
  const error = failed ? (extractToolErrorMessage(raw) ?? "The tool failed.") : undefined
  const terminal = params.observeToolTerminal?.(
    defined({
      toolCallId,
      toolName,
      arguments: call.args,
      result: outcome.thrown ?? raw,
      meta: call.meta,
      outcome: failed ? ("failure" as const) : ("success" as const),
      failure: error === undefined ? undefined : { error },
    }),
  )
  // A `before_tool_call` hook may have rewritten them.
  const args = terminal?.executedArguments ?? call.args
  const middleware = createAgentToolResultMiddlewareRunner(
    defined({ runtime: "openclaw" as const, agentId, sessionId, sessionKey, runId }),
  )
  const result = await middleware.applyToolResultMiddleware({
    toolCallId,
    toolName,
    args,
    cwd,
    isError: failed,
    result: raw,
  })
  const isError = failed || isToolResultError(result)

  record(...factsOfEnd(params, call, { args, raw, result, isError, terminal }))
  await showEnd(turn, call, result, isError)
  void runAgentHarnessAfterToolCallHook(
    defined({
      toolName,
      toolCallId,
      runId,
      agentId,
      sessionId,
      sessionKey,
      channelId: params.currentChannelId,
      startArgs: args,
      result,
      error,
      startedAt,
    }),
  )
  return { ...outcome, result, isError }
}

const callOf = (
  tool: Pick<AnyAgentTool, "name" | "hideFromChannelProgress">,
  id: string,
  given: unknown,
  parentId?: string,
): Call => ({
  id,
  parentId,
  name: tool.name,
  args: asArguments(given),
  meta: inferToolMetaFromArgs(tool.name, given),
  hidden: tool.hideFromChannelProgress === true,
})

/** A host tool as the core runs it. Interrupting it fires the tool's abort signal. */
export const bridged = (turn: HostTurn, tool: AnyAgentTool, presenter: Presenter): Tool => ({
  name: tool.name,
  description: tool.description,
  parameters: tool.parameters,
  sequential: tool.executionMode === "sequential",
  run: ({ id, name, arguments: given }) =>
    presenter.reached(id).pipe(
      Effect.zipRight(
        turn.host.call((signal) =>
          observed(turn, callOf(tool, id, given), async (onUpdate) => {
            const args = validateToolArguments(tool, { id, name, arguments: tool.prepareArguments?.(given) ?? given })
            return tool.execute(id, args, signal, onUpdate)
          }),
        ),
      ),
      Effect.map(({ raw, result, isError }) => {
        acknowledgeInternalToolResult(raw)
        const endsTurn = result.terminate === true || has(turn.facts, "Yielded")
        return { ...readContent(result.content), details: result.details, isError, endsTurn }
      }),
      Effect.catchAll(({ message }) => Effect.succeed({ text: message, isError: true })),
    ),
})

/** Runs a tool that the model reached through tool search or code mode. */
export const executeNested =
  (turn: HostTurn): Parameters<typeof createAgentHarnessToolSurfaceRuntime>[0]["executeTool"] =>
  async ({ tool, toolCallId, parentToolCallId, input, signal, onUpdate, acceptResultBeforeProjection }) => {
    const { threw, thrown, result } = await observed(
      turn,
      callOf(tool, toolCallId, input, parentToolCallId),
      async (show) =>
        acceptResultBeforeProjection(
          await tool.execute(toolCallId, input, signal, (partial) => {
            show(partial)
            onUpdate?.(partial)
          }),
        ),
    )
    if (threw) throw thrown
    return result
  }
