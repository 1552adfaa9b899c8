import * as Schema from "effect/Schema"
import {
  extractMessagingToolSend,
  extractMessagingToolSendResult,
  extractMessagingToolSourceReplyPayload,
  extractToolResultMediaArtifact,
  filterToolResultMediaUrls,
  HEARTBEAT_RESPONSE_TOOL_NAME,
  isDeliveredMessageToolOnlySourceReplyResult,
  isDeliveredMessagingToolResult,
  isMessagingToolSendAction,
  isReplaySafeToolCall,
  normalizeHeartbeatToolResponse,
  type OpenClawAgentToolResult as Result,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { normalizeAcceptedSessionSpawnResult } from "openclaw/plugin-sdk/agent-harness-tool-runtime"
import { defined } from "../defined.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Call } from "./activity.ts"

// What the host must know of a tool call to finish the turn: what was sent, spawned or scheduled, and what to attach.

interface Outcome {
  /** Before middleware, which may rewrite what the model reads but not what happened. */
  readonly raw: Result
  readonly result: Result
  readonly isError: boolean
  readonly terminal: ReturnType<NonNullable<HostTurn["params"]["observeToolTerminal"]>> | undefined
}

const repliedToSource = Schema.is(
  Schema.Struct({ messageDelivery: Schema.Struct({ sourceReplyDelivered: Schema.Literal(true) }) }),
)
const startedAsync = Schema.is(Schema.Struct({ async: Schema.Literal(true), status: Schema.Literal("started") }))

const texts = (args: Call["args"], ...names: ReadonlyArray<string>) =>
  names
    .flatMap((name) => args[name])
    .filter((value): value is string => typeof value === "string" && value.trim() !== "")

const gatherDelivery = (
  { params, progress: { facts } }: HostTurn,
  { name: toolName, args }: Call,
  { raw: result, isError }: Outcome,
) => {
  if (
    !isMessagingToolSendAction(toolName, args) ||
    !isDeliveredMessagingToolResult({ toolName, args, result, isError })
  )
    return
  const {
    config,
    currentChannelId,
    currentMessagingTarget,
    currentMessageId,
    replyToMode,
    hasRepliedRef,
    sourceReplyDeliveryMode,
  } = params
  const [text] = texts(args, "message", "content", "text", "caption")
  const mediaUrls = texts(args, "media", "mediaUrl", "mediaUrls", "path", "filePath")
  const route = defined({
    config,
    currentChannelId,
    currentMessagingTarget,
    currentMessageId,
    replyToMode,
    hasRepliedRef,
    currentThreadId: params.currentThreadTs,
  })
  const send = extractMessagingToolSend(toolName, args, route)
  const payload = extractMessagingToolSourceReplyPayload(result)

  facts.didSendViaMessagingTool = true
  if (text) facts.messagingToolSentTexts.push(text)
  facts.messagingToolSentMediaUrls.push(...mediaUrls)
  if (send)
    facts.messagingToolSentTargets.push({
      ...extractMessagingToolSendResult(send, result),
      ...defined({ text, mediaUrls }),
    })
  if (payload) (facts.messagingToolSourceReplyPayloads ??= []).push(payload)
  if (repliedToSource(result.details)) facts.sourceReplyDelivered = true
  if (
    isDeliveredMessageToolOnlySourceReplyResult(defined({ sourceReplyDeliveryMode, toolName, args, result, isError }))
  ) {
    facts.didDeliverSourceReplyViaMessageTool = true
  }
}

const gatherMedia = ({ progress: { facts } }: HostTurn, { name }: Call, { result }: Outcome) => {
  const media = extractToolResultMediaArtifact(result)
  const urls = filterToolResultMediaUrls(name, media?.mediaUrls ?? [], result)
  if (urls.length === 0) return
  facts.toolMediaUrls = [...new Set([...(facts.toolMediaUrls ?? []), ...urls])]
  if (media?.audioAsVoice) facts.toolAudioAsVoice = true
  if (media?.trustedLocalMedia) facts.toolTrustedLocalMedia = true
}

export const gatherFacts = (turn: HostTurn, call: Call, outcome: Outcome): void => {
  const { progress } = turn
  const { facts } = progress
  const { raw, result, isError, terminal } = outcome
  const replaySafe = terminal ? !terminal.sideEffectEvidence : isReplaySafeToolCall(call.name, call.args)
  progress.hadSideEffects ||= !replaySafe
  facts.toolMetas.push(
    defined({
      toolName: call.name,
      toolCallId: call.id,
      meta: call.meta,
      replaySafe,
      isError,
      terminate: result.terminate,
      asyncStarted: startedAsync(raw.details),
    }),
  )
  if (terminal?.lastToolError) facts.lastToolError = terminal.lastToolError
  else delete facts.lastToolError

  gatherDelivery(turn, call, outcome)
  if (isError) return
  gatherMedia(turn, call, outcome)
  const spawn = call.name === "sessions_spawn" && normalizeAcceptedSessionSpawnResult(raw)
  if (spawn) (facts.acceptedSessionSpawns ??= []).push(spawn)
  const heartbeat = call.name === HEARTBEAT_RESPONSE_TOOL_NAME && normalizeHeartbeatToolResponse(raw.details)
  if (heartbeat) facts.heartbeatToolResponse = heartbeat
  if (call.name === "automations" && call.args["action"] === "add")
    facts.successfulCronAdds = (facts.successfulCronAdds ?? 0) + 1
}
