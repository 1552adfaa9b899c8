import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { channelOf } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { messaging, results } from "../host/openclaw.ts"
import type { OpenClawAgentToolResult as Result } from "../host/types.ts"
import type { Fact, Facts } from "../turn/Fact.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Call } from "./Call.ts"

// What the host must know of a tool call to finish the turn: what was sent, spawned or scheduled, and what to attach.

type Params = HostTurn["params"]

interface CallOutcome {
  /** The arguments that the tool ran with. */
  readonly args: Call["args"]
  /** Before middleware, which may rewrite what the model reads but not what happened. */
  readonly raw: Result
  readonly result: Result
  readonly isError: boolean
  readonly fromNetwork: boolean
  readonly terminal: ReturnType<NonNullable<Params["observeToolTerminal"]>> | undefined
}

const repliedToSource = Schema.is(
  Schema.Struct({ messageDelivery: Schema.Struct({ sourceReplyDelivered: Schema.Literal(true) }) }),
)
const startedAsync = Schema.is(Schema.Struct({ async: Schema.Literal(true), status: Schema.Literal("started") }))
const decodeSignIn = Schema.decodeUnknownOption(
  Schema.Struct({
    mcpConnect: Schema.Struct({
      serverName: Schema.NonEmptyString,
      // The host makes a link of it.
      authorizationUrl: Schema.String.check(Schema.isPattern(/^https?:\/\//i)),
    }),
  }),
)
const decodeApp = Schema.decodeUnknownOption(
  Schema.Struct({ mcpAppPreview: Schema.Struct({ mcpApp: Schema.Struct({ viewId: Schema.NonEmptyString }) }) }),
)

const optionalText = Schema.optionalKey(Schema.String)
/** Only 2026.9.6 has a tool for this. Later, a heartbeat is an automation that stays quiet by its reply. */
const decodeHeartbeat = Schema.decodeUnknownOption(
  Schema.Struct({
    outcome: Schema.Literals(["no_change", "progress", "done", "blocked", "needs_attention"]),
    notify: Schema.Boolean,
    summary: Schema.String,
    priority: Schema.optionalKey(Schema.Literals(["low", "normal", "high"])),
    notificationText: optionalText,
    reason: optionalText,
    nextCheck: optionalText,
    scratch: optionalText,
  }),
)

const texts = (args: Call["args"], ...names: ReadonlyArray<string>) =>
  names
    .flatMap((name) => args[name])
    .filter((value): value is string => typeof value === "string" && value.trim() !== "")

const deliveryIn = (
  params: Params,
  toolName: string,
  { args, raw: result, isError }: CallOutcome,
): Fact | undefined => {
  if (!messaging.isSend?.(toolName, args) || !messaging.wasDelivered?.({ toolName, args, result, isError }))
    return undefined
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
  const currentProvider = channelOf(params)
  const asked = messaging.targetAsked?.(toolName, { channel: currentProvider, ...args }, route)
  const send = asked && messaging.targetReached?.(asked, result)
  const { sessionKey, agentAccountId: currentAccountId } = params
  const namesSource =
    send &&
    messaging.wentToSource?.({
      ...route,
      ...defined({ send, currentProvider, currentAccountId, sessionKey, deliveredPayload: result }),
    })
  const toSource = repliedToSource(result.details)
  const isSourceReply = !!messaging.isSourceReply?.(
    defined({ sourceReplyDeliveryMode, toolName, args, result, isError, allowExplicitSourceRoute: namesSource }),
  )
  const isFinal = args["final"] !== false
  const finality = (toSource || isSourceReply) && { sourceReplyFinal: isFinal }
  const payload = messaging.payloadIn?.(result)
  return {
    _tag: "Delivered",
    text,
    mediaUrls,
    target: send && { ...send, ...defined({ text, mediaUrls }), ...finality },
    payload: payload && { ...payload, ...finality },
    toSource,
    isSourceReply,
    isFinal,
  }
}

const mediaIn = (toolName: string, { result }: CallOutcome): Fact | undefined => {
  const media = results.mediaIn?.(result)
  const urls = results.allowedMedia?.(toolName, media?.mediaUrls ?? [], result) ?? []
  if (urls.length === 0) return undefined
  return {
    _tag: "MediaMade",
    urls,
    audioAsVoice: media?.audioAsVoice === true,
    trustedLocal: media?.trustedLocalMedia === true,
  }
}

const followUpIn = (toolName: string, { args, raw }: CallOutcome): Fact | undefined => {
  const spawn = toolName === "sessions_spawn" && results.spawnIn?.(raw)
  if (spawn) return { _tag: "Spawned", spawn }
  const response = toolName === "heartbeat_respond" && Option.getOrUndefined(decodeHeartbeat(raw.details))
  if (response) return { _tag: "HeartbeatAnswered", response }
  return toolName === "automations" && args["action"] === "add" ? { _tag: "JobAdded" } : undefined
}

const mcpActionsIn = ({ result: { details } }: CallOutcome): Facts => [
  ...Option.toArray(decodeSignIn(details)).map(({ mcpConnect: action }): Fact => ({ _tag: "SignInOffered", action })),
  ...Option.toArray(decodeApp(details)).map(({ mcpAppPreview: { mcpApp: view } }): Fact => ({
    _tag: "AppShown",
    view,
  })),
]

/** A hook may yet rewrite the arguments, so a running call is safe to repeat only if every call of its tool is. */
export const factOfStart = (call: Call): Fact => ({
  _tag: "ToolStarted",
  call,
  replaySafe: results.isToolSafeToRepeat?.({ name: call.name }) === true,
})

export const factsOfEnd = (params: Params, call: Call, outcome: CallOutcome): Facts => {
  const { args, raw, result, isError, terminal, fromNetwork } = outcome
  const ended: Fact = {
    _tag: "ToolEnded",
    call,
    replaySafe: terminal ? !terminal.sideEffectEvidence : results.isCallSafeToRepeat?.(call.name, args) === true,
    isError,
    terminate: result.terminate,
    asyncStarted: startedAsync(raw.details) || undefined,
    fromNetwork,
    lastToolError: terminal?.lastToolError,
  }
  const made = isError ? [] : [mediaIn(call.name, outcome), followUpIn(call.name, outcome), ...mcpActionsIn(outcome)]
  return [ended, deliveryIn(params, call.name, outcome), ...made].filter((fact) => fact !== undefined)
}
