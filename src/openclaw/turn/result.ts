import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import { creditsOf } from "../../domain/turn/Charge.ts"
import type { TurnResult } from "../../domain/turn/TurnEvent.ts"
import { addUsage, noUsage } from "../../domain/turn/Usage.ts"
import { isGroupType } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { forbidsReplay, toHostError, errorSparingAccount } from "../host/failures.ts"
import type { AgentHarnessAttemptResult, Anchor } from "../host/types.ts"
import { runUsage } from "../transcript/messages.ts"
import { all, type Facts, has } from "./Fact.ts"
import { Blocked } from "./gate.ts"
import { recoveryFrom, type RunParams } from "./recovery.ts"

export type Result = Extract<AgentHarnessAttemptResult, { terminal: unknown }> & {
  // The host reads these, though its type for a plugin's result leaves them out.
  /** The turn's last row. Without it a context engine never hears of the turn. */
  readonly contextEngineTerminalAnchor?: Anchor
  /** The tools that were called through tool search, for the run's receipt. */
  readonly successfulNestedToolNames?: ReadonlyArray<string>
  /** Where each answer but the last ends. Without it the host delivers only the last answer of a steered turn. */
  readonly answerSegments?: ReadonlyArray<{ readonly messageEnd: number }>
}

export type Outcome = Exit.Exit<TurnResult, unknown>

// The host takes an absent field for "none", and merges those that are there with an earlier attempt's.
const unlessEmpty = <A>(items: Array<A>) => (items.length > 0 ? items : undefined)
const unlessZero = (count: number) => count || undefined
const unlessFalse = (flag: boolean) => flag || undefined

const terminalOf = (params: RunParams, facts: Facts, exit: Outcome): Result["terminal"] => {
  if (Exit.isSuccess(exit)) return { kind: "ok" }
  if (has(facts, "TimedOut")) return { kind: "timeout", phase: "prompt", source: "run_budget", aborted: true }
  if (Cause.hasInterruptsOnly(exit.cause)) return { kind: "aborted", source: "external" }
  const cause = Cause.squash(exit.cause)
  const isLastModel = params.isFinalFallbackAttempt !== false
  // In a group, all would read what an owner is told about the account.
  const forOwner = params.senderIsOwner === true && !isGroupType(params.chatType)
  const [only] = all(facts, "OnlyAccount")
  const blameless = only && errorSparingAccount(cause, { isLastModel, forOwner, quota: only.quota })
  const error = blameless || toHostError(cause)
  return { kind: "failed", source: error instanceof Blocked ? "hook:before_agent_run" : "prompt", error }
}

/** The texts that are meant as replies. What comes before a tool call is commentary. */
const answersIn = (facts: Facts) =>
  all(facts, "Replied").flatMap(({ reply: { text, toolCalls } }) => (text.trim() && toolCalls.length === 0 ? text : []))

/** An answer is closed by the first message that steers the turn after it. */
const segmentsIn = (facts: Facts) => {
  const talk = facts.filter(({ _tag }) => _tag === "Replied" || _tag === "Steered")
  return talk.flatMap((fact, index) => {
    if (fact._tag !== "Replied" || fact.reply.toolCalls.length > 0 || talk[index + 1]?._tag !== "Steered") return []
    const soFar = talk.slice(0, index + 1)
    const at = all(soFar, "Replied").length - 1
    return { textEnd: answersIn(soFar).length, messageEnd: at, finalMessageStart: at, lastAssistant: fact.message }
  })
}

const repliesOf = (facts: Facts, finished: TurnResult | undefined) => {
  const replies = all(facts, "Replied")
  const last = replies.at(-1)?.message
  const lastAssistant = last && finished?.finishReason === "length" ? { ...last, stopReason: "length" as const } : last
  const usage = all(facts, "ModelCalled").reduce((sum, call) => addUsage(sum, call.usage), noUsage)
  const charges = all(facts, "Charged").map(({ charge }) => charge)
  const allInCredits = charges.length > 0 && charges.every(({ billed }) => billed?.unit === "credits")
  return {
    assistantTexts: answersIn(facts),
    assistantTurns: replies.length,
    hasSuccessfulModelResponse: replies.length > 0,
    lastAssistant,
    currentAttemptAssistant: lastAssistant,
    currentAttemptCompletedAssistant: lastAssistant,
    attemptUsage: runUsage(usage, allInCredits ? creditsOf(charges) : undefined),
    ...defined({ answerSegments: unlessEmpty(segmentsIn(facts)) }),
  }
}

const transcriptOf = (facts: Facts) => {
  const stored = all(facts, "Stored")
  return defined({
    messagesSnapshot: [
      ...all(facts, "HistoryRead").flatMap(({ messages }) => messages),
      ...stored.map(({ message }) => message),
    ],
    contextEngineTerminalAnchor: stored.findLast(({ anchor }) => anchor)?.anchor,
    finalPromptText: all(facts, "PromptSent").at(-1)?.text,
    systemPromptReport: all(facts, "PromptMeasured").at(-1)?.report,
    compactionCount: unlessZero(all(facts, "Compacted").length),
  })
}

/** A call that the turn's end cut short counts too: it may have taken effect, or may yet. */
const toolCallsOf = (facts: Facts) => {
  const [started, ended] = [all(facts, "ToolStarted"), all(facts, "ToolEnded")]
  const nested = ended.flatMap(({ call, isError }) => (call.parentId && !isError ? call.name : []))
  const running = started.filter(({ call }) => !ended.some((end) => end.call === call))
  return defined({
    toolMetas: [...ended, ...running].map((fact) => ({
      ...defined({ toolName: fact.call.name, toolCallId: fact.call.id, meta: fact.call.meta }),
      replaySafe: fact.replaySafe,
      ...(fact._tag === "ToolEnded" &&
        defined({ isError: fact.isError, terminate: fact.terminate, asyncStarted: fact.asyncStarted })),
    })),
    itemLifecycle: { startedCount: started.length, completedCount: ended.length, activeCount: running.length },
    lastToolError: ended.at(-1)?.lastToolError,
    codeModeEngaged: all(facts, "ToolsOffered").at(-1)?.codeMode,
    successfulNestedToolNames: unlessEmpty([...new Set(nested)]),
  })
}

const deliveriesOf = (facts: Facts) => {
  const sent = all(facts, "Delivered")
  return defined({
    didSendViaMessagingTool: sent.length > 0,
    messagingToolSentTexts: sent.flatMap(({ text }) => text ?? []),
    messagingToolSentMediaUrls: sent.flatMap(({ mediaUrls }) => mediaUrls),
    messagingToolSentTargets: sent.flatMap(({ target }) => target ?? []),
    messagingToolSourceReplyPayloads: unlessEmpty(sent.flatMap(({ payload }) => payload ?? [])),
    sourceReplyDelivered: unlessFalse(sent.some(({ toSource }) => toSource)),
    didDeliverSourceReplyViaMessageTool: unlessFalse(sent.some(({ isSourceReply }) => isSourceReply)),
    sourceReplyDeliveryState: sent.some((message) => message.isFinal && (message.toSource || message.isSourceReply))
      ? ("delivered" as const)
      : ("missing" as const),
  })
}

/** What tools have left for the host to attach, wait for or pass on. */
const followUpsOf = (facts: Facts) => {
  const media = all(facts, "MediaMade")
  const asked = all(facts, "Replied").flatMap(({ reply }) => reply.toolCalls.map(({ id }) => id))
  const handedBack = all(facts, "HandedBack").toSorted((a, b) => asked.indexOf(a.id) - asked.indexOf(b.id))
  return defined({
    toolMediaUrls: unlessEmpty([...new Set(media.flatMap(({ urls }) => urls))]),
    toolAudioAsVoice: unlessFalse(media.some(({ audioAsVoice }) => audioAsVoice)),
    toolTrustedLocalMedia: unlessFalse(media.some(({ trustedLocal }) => trustedLocal)),
    acceptedSessionSpawns: unlessEmpty(all(facts, "Spawned").map(({ spawn }) => spawn)),
    heartbeatToolResponse: all(facts, "HeartbeatAnswered").at(-1)?.response,
    successfulCronAdds: unlessZero(all(facts, "JobAdded").length),
    latestMcpConnectAction: all(facts, "SignInOffered").at(-1)?.action,
    latestMcpAppChannelView: all(facts, "AppShown").at(-1)?.view,
    clientToolCalls: unlessEmpty(handedBack.map(({ name, params }) => ({ name, params }))),
    yieldDetected: unlessFalse(has(facts, "Yielded")),
    yieldAcknowledgment: all(facts, "Yielded").findLast(({ acknowledgment }) => acknowledgment)?.acknowledgment,
  })
}

/** Why a finished turn that called no tool has no answer. The host then asks the model again. */
const silenceIn = (facts: Facts) => {
  if (answersIn(facts).length > 0) return undefined
  return all(facts, "Replied").at(-1)?.reply.reasoning?.trim() ? ("reasoning-only" as const) : ("empty" as const)
}

/** The host's result for a turn, from what happened in it and how it ended. */
export const resultOf = (params: RunParams & { readonly sessionId: string }, facts: Facts, exit: Outcome): Result => {
  const error = Exit.isFailure(exit) ? Cause.squash(exit.cause) : undefined
  const attested = all(facts, "Attested").at(-1)
  const finished = Exit.isSuccess(exit) ? exit.value : undefined
  const replies = repliesOf(facts, finished)
  const calls = toolCallsOf(facts)
  const replaySafe = calls.toolMetas.every((call) => call.replaySafe) && !forbidsReplay(error)
  return {
    ...replies,
    ...calls,
    ...transcriptOf(facts),
    ...deliveriesOf(facts),
    ...followUpsOf(facts),
    terminal: terminalOf(params, facts, exit),
    sessionIdUsed: params.sessionId,
    replayMetadata: { hadPotentialSideEffects: !replaySafe, replaySafe },
    cloudCodeAssistFormatError: false,
    ...recoveryFrom(error, facts, params, replaySafe),
    ...defined({
      runtimeArtifact: attested?.artifact,
      authBindingFingerprint: attested?.credential,
      agentHarnessResultClassification: finished && calls.toolMetas.length === 0 ? silenceIn(facts) : undefined,
    }),
    // Without this claim the host stores the reply itself.
    ...(finished?.replyKey && { assistantTranscriptOwned: true, assistantTranscriptIdempotencyKey: finished.replyKey }),
  }
}
