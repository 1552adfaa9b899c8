import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import {
  type AgentHarnessAttemptResult,
  AgentHarnessPreflightError,
  awaitAgentEndSideEffects,
  classifyAgentHarnessTerminalOutcome,
  runAgentEndSideEffects,
  runAgentHarnessBeforeAgentFinalizeHook,
  runAgentHarnessLlmOutputHook,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { appendSessionYieldContext } from "openclaw/plugin-sdk/session-transcript-runtime"
import { messageOf } from "../../domain/messageOf.ts"
import type { TurnResult } from "../../domain/TurnEvent.ts"
import { defined } from "../defined.ts"
import { forbidsReplay, toHostError } from "../failures.ts"
import { hookContextOf } from "../hooks.ts"
import { assistantMessage, totalOf } from "../messages.ts"
import { targetOf } from "../transcript.ts"
import { emit } from "./events.ts"
import { Blocked } from "./gate.ts"
import { answersIn, type HostTurn } from "./HostTurn.ts"

type Result = Extract<AgentHarnessAttemptResult, { terminal: unknown }>
type Outcome = Exit.Exit<TurnResult, unknown>

const terminalOf = ({ progress }: HostTurn, exit: Outcome): Result["terminal"] => {
  if (Exit.isSuccess(exit)) return { kind: "ok" }
  if (progress.timedOut) return { kind: "timeout", phase: "prompt", source: "run_budget", aborted: true }
  if (Cause.isInterruptedOnly(exit.cause)) return { kind: "aborted", source: "external" }
  const error = toHostError(Cause.squash(exit.cause))
  return { kind: "failed", source: error instanceof Blocked ? "hook:before_agent_run" : "prompt", error }
}

const resultOf = (turn: HostTurn, exit: Outcome): Result => {
  const { params, model, progress } = turn
  const { facts, replies, usage, hadSideEffects } = progress
  const finished = Exit.isSuccess(exit) ? exit.value : undefined
  const reply = replies.at(-1)
  const lastAssistant = reply && assistantMessage(reply, model)
  const assistantTexts = answersIn(replies)
  const replaySafe = !hadSideEffects && !(Exit.isFailure(exit) && forbidsReplay(Cause.squash(exit.cause)))
  const turnCompleted = finished !== undefined && facts.toolMetas.length === 0
  return {
    ...facts,
    terminal: terminalOf(turn, exit),
    sessionIdUsed: params.sessionId,
    messagesSnapshot: [...progress.history, ...progress.messages],
    assistantTexts,
    lastAssistant,
    currentAttemptAssistant: lastAssistant,
    currentAttemptCompletedAssistant: lastAssistant,
    attemptUsage: { ...usage, total: totalOf(usage) },
    assistantTurns: replies.length,
    replayMetadata: { hadPotentialSideEffects: !replaySafe, replaySafe },
    cloudCodeAssistFormatError: false,
    // The runtime has already tried each failed call several times.
    providerRetryMaxRetries: 0,
    ...defined({
      agentHarnessResultClassification: classifyAgentHarnessTerminalOutcome({
        assistantTexts,
        reasoningText: reply?.reasoning ?? null,
        turnCompleted,
      }),
    }),
    // Without this claim the host stores the reply itself.
    ...(finished?.replyKey && { assistantTranscriptOwned: true, assistantTranscriptIdempotencyKey: finished.replyKey }),
  }
}

/** Why a `before_agent_finalize` hook wants the reply written again, if it does and may. */
const revisionOf = async (
  { params, model, progress, cwd }: HostTurn,
  { terminal, assistantTexts, messagesSnapshot }: Result,
) => {
  const {
    runId,
    sessionId,
    sessionKey,
    beforeAgentFinalizeRevisionAttempts: made = 0,
    maxBeforeAgentFinalizeRevisions: most = 0,
  } = params
  const lastAssistantMessage = assistantTexts.at(-1)
  if (terminal.kind !== "ok" || !lastAssistantMessage || progress.facts.yieldDetected || params.silentExpected)
    return undefined
  const event = { runId, sessionId, sessionKey, provider: model.provider, model: model.id, cwd, lastAssistantMessage }
  const outcome = await runAgentHarnessBeforeAgentFinalizeHook({
    event: defined({ ...event, stopHookActive: made > 0, messages: messagesSnapshot }),
    ctx: hookContextOf(params),
  })
  return outcome.action === "revise" && made < most && !progress.hadSideEffects ? outcome.reason : undefined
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

/** The host's result for a turn, however it ended. */
export const conclude = async (turn: HostTurn, exit: Outcome): Promise<Result> => {
  const { params, progress } = turn
  const plain = resultOf(turn, exit)
  if (plain.terminal.kind === "failed" && plain.terminal.error instanceof AgentHarnessPreflightError)
    throw plain.terminal.error

  if (progress.yieldMessage && Exit.isSuccess(exit)) {
    await appendSessionYieldContext({
      ...targetOf(params),
      message: progress.yieldMessage,
      assertCurrent: params.hostCapabilities.assertActive,
    })
  }
  const result = { ...plain, ...defined({ beforeAgentFinalizeRevisionReason: await revisionOf(turn, plain) }) }
  await announceEnd(turn, result)
  return result
}
