import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { CallReport } from "./Charge.ts"
import type { FailureReport } from "./Failure.ts"
import { brokenOff } from "./failure/classify.ts"
import { quoteError } from "./failure/errorBody.ts"
import { count, maybe } from "./maybe.ts"
import { Image, type ToolCall } from "./Row.ts"
import type { Compaction, TurnEvent } from "./TurnEvent.ts"
import type { Usage } from "./Usage.ts"

/** An SDK event, or news from a running tool, in our own terms. */
export type Signal =
  | Extract<TurnEvent, { _tag: "ReasoningDelta" | "ToolStarted" | "ToolProgressed" | "ToolFinished" | "Steered" }>
  /** A session takes the turn on. */
  | { readonly _tag: "RunStarted" }
  | { readonly _tag: "Delta"; readonly messageId: string; readonly delta: string }
  /** It may overtake the deltas of its own call, so it says nothing about where a text ends. */
  | {
      readonly _tag: "Billed"
      readonly model: string
      readonly usage: Usage
      readonly millis: number
      /** As on the completions wire. */
      readonly finishReason?: string | undefined
      /** The call as a meter takes it. */
      readonly call: CallReport
      /** What the meter says that GitHub billed. */
      readonly credits?: number | undefined
      /** One of Copilot's own sub-agents made the call. */
      readonly bySubAgent?: boolean | undefined
    }
  | {
      readonly _tag: "Message"
      readonly messageId: string
      readonly text: string
      readonly reasoning: string | undefined
      readonly toolCalls: ReadonlyArray<ToolCall>
      /** The ids of the calls whose arguments are no JSON object. */
      readonly broken?: ReadonlyArray<string> | undefined
    }
  | { readonly _tag: "Prompted"; readonly messageId: string }
  /** The runtime's word on a tool call. It is all there is for a call that never reached a handler of ours. */
  | {
      readonly _tag: "ToolClosed"
      readonly callId: string
      readonly text: string
      readonly isError: boolean
      readonly images?: ReadonlyArray<Image> | undefined
    }
  /** One of Copilot's own sub-agents has begun or ended a model call. */
  | { readonly _tag: "SubAgent"; readonly id: string; readonly callsModel: boolean }
  | { readonly _tag: "McpServerFailed"; readonly name: string; readonly cause: string }
  | { readonly _tag: "CallStarted" }
  /** One HTTP attempt failed. The runtime may try again. */
  | { readonly _tag: "CallFailed"; readonly status: number | undefined; readonly report?: FailureReport | undefined }
  | { readonly _tag: "Retrying" }
  /** How long a rate limit lasts that the runtime will not sit out. */
  | { readonly _tag: "WaitStated"; readonly seconds: number }
  /** One model call, with its retries and its tools, is over. */
  | { readonly _tag: "RoundEnded" }
  | { readonly _tag: "CompactionStarted" }
  | { readonly _tag: "CompactionEnded"; readonly compaction: Compaction | undefined }
  /** With `statesWait` the runtime also sends `WaitStated`: mostly before this signal, but sometimes after it. */
  | { readonly _tag: "Failed"; readonly report: FailureReport; readonly statesWait?: boolean | undefined }
  /** With `full` the turn is not over: the run was paused, because its next model call would not fit. */
  | { readonly _tag: "Idle"; readonly full?: boolean | undefined }

export interface SdkEvent {
  readonly type: string
  readonly data?: unknown
  /** Only a sub-agent's events have this. */
  readonly agentId?: string | undefined
}

const text = Schema.String
const maybeText = maybe(Schema.String)
const maybeNumber = maybe(Schema.Number)
const json = Schema.optional(Schema.Unknown)

const from = <A, I>(schema: Schema.Codec<A, I>, toSignal: (data: A) => Signal | undefined) => {
  const decode = Schema.decodeUnknownOption(schema)
  return (data: unknown) => Option.map(decode(data), toSignal)
}

const decodeImage = Schema.decodeUnknownOption(Image)

const always = (signal: Signal) => () => Option.some(signal)

const callFailed = (statusCode: number | undefined, errorCode: string | undefined, body = ""): Signal => ({
  _tag: "CallFailed",
  status: statusCode,
  report: { statusCode, errorCode, body, message: quoteError(body) },
})

type Decoders = Record<string, (data: unknown) => Option.Option<Signal | undefined>>

const decoders: Decoders = {
  "assistant.message_delta": from(Schema.Struct({ messageId: text, deltaContent: text }), (data) => ({
    _tag: "Delta",
    messageId: data.messageId,
    delta: data.deltaContent,
  })),
  "assistant.reasoning_delta": from(Schema.Struct({ deltaContent: text }), (data) => ({
    _tag: "ReasoningDelta",
    delta: data.deltaContent,
  })),
  "assistant.usage": from(
    Schema.Struct({
      model: text,
      inputTokens: count,
      outputTokens: count,
      cacheReadTokens: count,
      cacheWriteTokens: count,
      duration: count,
      cost: count,
      initiator: maybeText,
      finishReason: maybeText,
      apiEndpoint: maybeText,
      apiCallId: maybeText,
      isByok: Schema.optional(Schema.Boolean),
      maxPromptTokens: maybeNumber,
      copilotUsage: maybe(Schema.Struct({ totalNanoAiu: maybeNumber })),
      quotaSnapshots: json,
    }),
    (data) => {
      const {
        model,
        inputTokens,
        outputTokens: output,
        cacheReadTokens: cacheRead,
        cacheWriteTokens: cacheWrite,
      } = data
      const usage = { input: Math.max(0, inputTokens - cacheRead - cacheWrite), output, cacheRead, cacheWrite }
      // `cost` is the model's multiplier on every call, but only a call that the user started is charged.
      const premiumRequests = data.initiator === "user" ? data.cost : 0
      const nanoAiu = data.copilotUsage?.totalNanoAiu
      // The runtime takes a Responses stream that fails after a whole item for finished. Only its usage is missing.
      const brokeOff = data.apiEndpoint === "/responses" && !data.isByok && data.apiCallId && inputTokens + output === 0
      const { maxPromptTokens: promptLimit, quotaSnapshots } = data
      return {
        _tag: "Billed",
        model,
        usage,
        millis: data.duration,
        finishReason: brokeOff ? "error" : data.finishReason,
        call: { model, usage, premiumRequests, nanoAiu, promptLimit, quotaSnapshots },
      }
    },
  ),
  "assistant.message": from(
    Schema.Struct({
      messageId: text,
      content: text,
      reasoningText: maybeText,
      toolRequests: Schema.optional(
        Schema.Array(Schema.Struct({ toolCallId: text, name: text, arguments: json, broken: json })),
      ),
    }),
    (data) => ({
      _tag: "Message",
      messageId: data.messageId,
      text: data.content,
      reasoning: data.reasoningText,
      toolCalls: (data.toolRequests ?? []).map((call) => ({
        id: call.toolCallId,
        name: call.name,
        arguments: call.arguments ?? {},
      })),
      broken: data.toolRequests?.flatMap(({ toolCallId, broken }) => (broken ? toolCallId : [])),
    }),
  ),
  "user.message": from(Schema.Struct({ messageId: text }), ({ messageId }) => ({ _tag: "Prompted", messageId })),
  "tool.execution_start": from(Schema.Struct({ toolCallId: text, toolName: text, arguments: json }), (data) => ({
    _tag: "ToolStarted",
    call: { id: data.toolCallId, name: data.toolName, arguments: data.arguments ?? {} },
  })),
  "tool.execution_complete": from(
    Schema.Struct({
      toolCallId: text,
      success: Schema.Boolean,
      result: Schema.optional(
        Schema.Struct({ content: maybeText, binaryResultsForLlm: maybe(Schema.Array(Schema.Unknown)) }),
      ),
      error: Schema.optional(Schema.Struct({ message: maybeText })),
    }),
    (data) => ({
      _tag: "ToolClosed",
      callId: data.toolCallId,
      text: data.result?.content ?? data.error?.message ?? "",
      isError: !data.success,
      images: data.result?.binaryResultsForLlm?.flatMap((blob) => Option.toArray(decodeImage(blob))),
    }),
  ),
  "session.mcp_servers_loaded": from(
    Schema.Struct({ servers: Schema.Array(Schema.Struct({ name: text, status: text, error: maybeText })) }),
    ({ servers }) => {
      const failed = servers.find(({ status }) => status === "failed" || status === "needs-auth")
      return failed && { _tag: "McpServerFailed", name: failed.name, cause: failed.error ?? failed.status }
    },
  ),
  "model.call_start": always({ _tag: "CallStarted" }),
  "model.call_failure": from(
    Schema.Struct({ statusCode: maybeNumber, errorCode: maybeText, errorMessage: maybeText }),
    ({ statusCode, errorCode, errorMessage }) => callFailed(statusCode, errorCode, errorMessage),
  ),
  "auto_mode_switch.requested": from(Schema.Struct({ retryAfterSeconds: maybeNumber }), ({ retryAfterSeconds }) =>
    retryAfterSeconds ? { _tag: "WaitStated", seconds: retryAfterSeconds } : undefined,
  ),
  // The runtime takes these two for an empty reply. On BYOK the proxy has dealt with them.
  "model.model_call_success": from(
    Schema.Struct({ responseChunk: maybe(Schema.Struct({ error: json })) }),
    ({ responseChunk }) => {
      const body = responseChunk?.error ? JSON.stringify(responseChunk) : undefined
      return body ? { _tag: "Failed", report: { statusCode: 200, body, message: quoteError(body) } } : undefined
    },
  ),
  "model.message": from(Schema.Struct({ message: Schema.Struct({ refusal: maybeText }) }), ({ message: { refusal } }) =>
    refusal ? { _tag: "Failed", report: { message: `the model refused: ${refusal}`, body: "refusal" } } : undefined,
  ),
  "session.warning": from(Schema.Struct({ warningType: maybeText }), ({ warningType: errorCode }) =>
    errorCode === "compaction_static_context_blocked"
      ? { _tag: "Failed", report: { errorCode, message: "the instructions and the tools leave no room for the turn" } }
      : undefined,
  ),
  "session.truncation": from(Schema.Struct({ tokenLimit: count, messagesRemovedDuringTruncation: count }), (data) =>
    data.messagesRemovedDuringTruncation > 0
      ? { _tag: "Failed", report: { message: `The request is over the context window of ${data.tokenLimit} tokens` } }
      : undefined,
  ),
  "model.turn_retry": always({ _tag: "Retrying" }),
  "assistant.turn_end": always({ _tag: "RoundEnded" }),
  "session.compaction_start": always({ _tag: "CompactionStarted" }),
  "session.compaction_complete": from(
    Schema.Struct({
      success: Schema.Boolean,
      summaryContent: maybeText,
      preCompactionTokens: count,
      postCompactionTokens: count,
      messagesRemoved: count,
    }),
    (data) => ({
      _tag: "CompactionEnded",
      compaction: data.success
        ? {
            summary: data.summaryContent ?? "",
            tokensBefore: data.preCompactionTokens,
            tokensAfter: data.postCompactionTokens,
            messagesRemoved: data.messagesRemoved,
          }
        : undefined,
    }),
  ),
  "session.error": from(
    Schema.Struct({
      message: text,
      errorType: maybeText,
      errorCode: maybeText,
      statusCode: maybeNumber,
      eligibleForAutoSwitch: maybe(Schema.Boolean),
    }),
    // The runtime takes a reply without text for an error. After a tool has sent the answer, it is none.
    ({ eligibleForAutoSwitch: statesWait, ...report }) =>
      report.message.startsWith("No response was returned") ? undefined : { _tag: "Failed", report, statesWait },
  ),
  "session.idle": always({ _tag: "Idle" }),
}

/** A request for a summary has none of a turn's events for a model call, and only these in their place. */
const summaryDecoders: Decoders = {
  ...decoders,
  "model.model_call_failure": from(
    Schema.Struct({ modelCall: Schema.Struct({ status: maybeNumber, errorCode: maybeText, error: maybeText }) }),
    ({ modelCall: { status, errorCode, error } }) => callFailed(status, errorCode, error),
  ),
  "model.model_call_success": from(
    Schema.Struct({
      responseChunk: Schema.Struct({ choices: Schema.Array(Schema.Struct({ finish_reason: maybeText })) }),
    }),
    ({ responseChunk }) => {
      const report = brokenOff(responseChunk.choices.at(-1)?.finish_reason)
      return report && { _tag: "Failed", report }
    },
  ),
}

/** Undefined for the many events that we have no use for, and for one that does not decode. */
export const decodeSignal = (
  { type, data }: SdkEvent,
  onUnreadable?: (type: string) => void,
  summarizing = false,
): Signal | undefined => {
  const signal = (summarizing ? summaryDecoders : decoders)[type]?.(data) ?? Option.some(undefined)
  if (Option.isNone(signal)) onUnreadable?.(type)
  return Option.getOrUndefined(signal)
}

/** Of a sub-agent, the turn learns what it costs and whether it is waiting for the model. Its words stay its own. */
export const decodeSubAgentSignal = (event: SdkEvent, id: string): Signal | undefined => {
  if (event.type === "model.call_start") return { _tag: "SubAgent", id, callsModel: true }
  if (/^(model\.call_finished|subagent\.(completed|failed))$/.test(event.type))
    return { _tag: "SubAgent", id, callsModel: false }
  const signal = event.type === "assistant.usage" ? decodeSignal(event) : undefined
  return signal?._tag === "Billed" ? { ...signal, bySubAgent: true } : undefined
}
