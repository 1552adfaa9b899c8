import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { addCost, noCost } from "../../domain/turn/Charge.ts"
import { defined } from "../host/defined.ts"
import { isFinalError, refusalOf } from "../host/failures.ts"
import { hookContextOf } from "../host/hooks.ts"
import { hooks, runs, sessions } from "../host/openclaw.ts"
import { targetOf } from "../transcript/transcript.ts"
import { endOpenCompaction } from "./compaction.ts"
import { emit } from "./events.ts"
import { all, chargesIn, has } from "./Fact.ts"
import { contextWindowOf, type HostTurn } from "./HostTurn.ts"
import { saveForNextAttempt } from "./rerun.ts"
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
  const outcome = await hooks.beforeFinalize({
    event: defined({ ...event, stopHookActive: made > 0, messages: messagesSnapshot }),
    ctx: hookContextOf(params),
  })
  return outcome.action === "revise" && made < most && replayMetadata.replaySafe ? outcome.reason : undefined
}

/** What the host needs to learn a skill from a long turn: it looks at the turn again later, with the same prompt. */
const skillReviewContextOf = (turn: HostTurn) => {
  const { params, facts } = turn
  const { agentId, agentDir, authProfileId } = params
  return defined({
    foregroundPromptContext: agentId && agentDir ? hooks.reviewContext?.({ ...params, agentId }, agentDir) : undefined,
    authProfileId,
    modelContextWindowTokens: contextWindowOf(turn),
    skillWorkshopAvailable: all(facts, "ToolsOffered").some(({ names }) => names.has("skill_workshop")),
    compacted: has(facts, "Compacted"),
  })
}

const announceEnd = async (turn: HostTurn, result: Result) => {
  const { params, model } = turn
  const { terminal, assistantTexts, lastAssistant, attemptUsage: usage } = result
  const { runId, sessionId, startedAtMs = Date.now() } = params
  const ctx = hookContextOf(params)
  hooks.modelOutput?.({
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
  // The run goes on in another attempt.
  if (result.beforeAgentFinalizeRevisionReason || has(turn.facts, "PermissionsChanged")) return

  const error = terminal.kind === "failed" ? messageOf(terminal.error) : undefined
  const end = {
    ctx: { ...ctx, ...skillReviewContextOf(turn) },
    ...defined({ skillExperienceReviewSource: result.contextEngineTerminalAnchor }),
    event: defined({
      messages: result.messagesSnapshot,
      success: terminal.kind === "ok",
      error,
      durationMs: Date.now() - startedAtMs,
    }),
  }
  // A detached run, such as the host's review of a turn, is no turn of a chat.
  if (params.sessionPersistence !== "detached") {
    // A one-shot command would exit before the hooks had run.
    if (params.oneShotCliRun) await hooks.awaitEnded?.(end)
    else await hooks.ended?.(end)
  }

  const phase = params.deferTerminalLifecycle ? "finishing" : error ? "error" : "end"
  const aborted = terminal.kind === "aborted" || terminal.kind === "timeout"
  const stopReason = aborted
    ? runs.whyStopped?.(params.abortSignal).stopReason
    : terminal.kind === "ok"
      ? lastAssistant?.stopReason
      : undefined
  const data = { phase, error, aborted, stopReason, yielded: result.yieldDetected, endedAt: Date.now() }
  await emit(turn, "lifecycle", defined(data))
}

/**
 * Tells clients what the run has cost so far. Nothing waits for this, so a channel that hangs cannot delay the reply.
 */
const announceCost = (turn: HostTurn) => {
  const charges = chargesIn(turn.facts)
  const cost = charges.reduce((sum, { charge }) => addCost(sum, charge.cost), noCost)
  const model = charges.findLast(({ isOverhead }) => !isOverhead)?.charge.model
  Promise.try(() => emit(turn, "copilot.cost", { ...cost, model })).catch(() => undefined)
}

/** Ends a turn, however it went: tells other plugins and the host's clients, and gives the host its result. */
export const conclude = async (turn: HostTurn, exit: Outcome): Promise<Result> => {
  const { params, facts } = turn
  turn.record({ _tag: "Concluded" })
  await endOpenCompaction(turn)
  announceCost(turn)
  if (Exit.isFailure(exit)) {
    saveForNextAttempt(params, facts)
    const refusal = refusalOf(Cause.squash(exit.cause), params.isFinalFallbackAttempt !== false)
    if (refusal) throw refusal
  }
  const plain = resultOf(params, facts, exit)

  const reminder = all(facts, "Yielded").at(-1)?.message
  if (reminder && Exit.isSuccess(exit)) {
    await sessions.appendReminder?.({
      ...targetOf(params),
      message: reminder,
      assertCurrent: params.hostCapabilities.assertActive,
    })
  }
  const result = { ...plain, ...defined({ beforeAgentFinalizeRevisionReason: await revisionOf(turn, plain) }) }
  await announceEnd(turn, result)
  // If a result has tool calls, the host replaces its error's message with its own. So this error is thrown instead.
  if (result.terminal.kind === "failed" && isFinalError(result.terminal.error)) throw result.terminal.error
  return result
}
