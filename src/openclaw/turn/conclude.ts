import * as Exit from "effect/Exit"
import {
  AgentHarnessPreflightError,
  awaitAgentEndSideEffects,
  runAgentEndSideEffects,
  runAgentHarnessBeforeAgentFinalizeHook,
  runAgentHarnessLlmOutputHook,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { appendSessionYieldContext } from "openclaw/plugin-sdk/session-transcript-runtime"
import { messageOf } from "../../domain/messageOf.ts"
import { defined } from "../defined.ts"
import { hookContextOf } from "../hooks.ts"
import { targetOf } from "../transcript.ts"
import { emit } from "./events.ts"
import { all } from "./Fact.ts"
import type { HostTurn } from "./HostTurn.ts"
import { type Outcome, type Result, resultOf } from "./result.ts"

/** Why a `before_agent_finalize` hook wants the reply written again, if it does and may. */
const revisionOf = async (
  { params, model, cwd }: HostTurn,
  { terminal, assistantTexts, messagesSnapshot, yieldDetected, replayMetadata }: Result,
) => {
  const {
    runId,
    sessionId,
    sessionKey,
    beforeAgentFinalizeRevisionAttempts: made = 0,
    maxBeforeAgentFinalizeRevisions: most = 0,
  } = params
  const lastAssistantMessage = assistantTexts.at(-1)
  if (terminal.kind !== "ok" || !lastAssistantMessage || yieldDetected || params.silentExpected) return undefined
  const event = { runId, sessionId, sessionKey, provider: model.provider, model: model.id, cwd, lastAssistantMessage }
  const outcome = await runAgentHarnessBeforeAgentFinalizeHook({
    event: defined({ ...event, stopHookActive: made > 0, messages: messagesSnapshot }),
    ctx: hookContextOf(params),
  })
  return outcome.action === "revise" && made < most && replayMetadata.replaySafe ? outcome.reason : undefined
}

const announceEnd = async (turn: HostTurn, result: Result) => {
  const { params, model } = turn
  const { terminal, assistantTexts, lastAssistant, attemptUsage: usage } = result
  const { runId, sessionId, startedAtMs = Date.now() } = params
  const ctx = hookContextOf(params)
  runAgentHarnessLlmOutputHook({
    ctx,
    event: defined({
      runId,
      sessionId,
      provider: model.provider,
      model: model.id,
      harnessId: "copilot",
      assistantTexts,
      lastAssistant,
      usage,
    }),
  })
  if (result.beforeAgentFinalizeRevisionReason) return

  const error = terminal.kind === "failed" ? messageOf(terminal.error) : undefined
  const end = {
    ctx,
    event: defined({
      messages: result.messagesSnapshot,
      success: terminal.kind === "ok",
      error,
      durationMs: Date.now() - startedAtMs,
    }),
  }
  // A one-shot command would exit before the hooks had run.
  if (params.oneShotCliRun) await awaitAgentEndSideEffects(end)
  else runAgentEndSideEffects(end)

  const phase = params.deferTerminalLifecycle ? "finishing" : error ? "error" : "end"
  const aborted = terminal.kind === "aborted" || terminal.kind === "timeout"
  await emit(turn, "lifecycle", defined({ phase, error, aborted, yielded: result.yieldDetected, endedAt: Date.now() }))
}

/** Ends a turn, however it went: tells other plugins and the host's clients, and gives the host its result. */
export const conclude = async (turn: HostTurn, exit: Outcome): Promise<Result> => {
  const { params, facts } = turn
  const plain = resultOf(params.sessionId, facts, exit)
  if (plain.terminal.kind === "failed" && plain.terminal.error instanceof AgentHarnessPreflightError)
    throw plain.terminal.error

  const reminder = all(facts, "Yielded").at(-1)?.message
  if (reminder && Exit.isSuccess(exit)) {
    await appendSessionYieldContext({
      ...targetOf(params),
      message: reminder,
      assertCurrent: params.hostCapabilities.assertActive,
    })
  }
  const result = { ...plain, ...defined({ beforeAgentFinalizeRevisionReason: await revisionOf(turn, plain) }) }
  await announceEnd(turn, result)
  return result
}
