import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { SteerMessage } from "./Attempt.ts"
import type { CallReport } from "./Charge.ts"
import type { FailureReport } from "./Failure.ts"
import { quoteError } from "./failure/errorBody.ts"
import { count, maybe, maybeOr } from "./maybe.ts"
import type { Origin } from "./Message.ts"
import { opaqueFieldsOf } from "./replyParts.ts"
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
      readonly call: CallReport
      readonly millis: number
      /** As on the completions wire. */
      readonly finishReason?: string | undefined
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
      readonly apiCallId: string | undefined
      readonly opaque: Origin["opaque"]
      /** The ids of the calls whose arguments are no JSON object. */
      readonly broken?: ReadonlyArray<string> | undefined
    }
  | WirePart
  /** A user's message has joined the history, in this form. */
  | ({ readonly _tag: "Prompted"; readonly messageId: string; readonly opaque: Origin["opaque"] } & SteerMessage)
  /** The runtime has added a user's message of its own, such as a hook's context. */
  | { readonly _tag: "Added"; readonly text: string }
  | { readonly _tag: "Counted"; readonly tokens: number; readonly limit: number }
  | { readonly _tag: "ImagesRemoved"; readonly count: number }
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
  /** How long a rate limit lasts that the runtime will not sit out. */
  | { readonly _tag: "WaitStated"; readonly seconds: number }
  /** One model call, with its retries and its tools, is over. */
  | { readonly _tag: "RoundEnded" }
  /** A request for a summary has no `Billed`. */
  | { readonly _tag: "SummaryBilled"; readonly call: CallReport; readonly finishReason: string | undefined }
  | { readonly _tag: "CompactionEnded"; readonly compaction: Compaction | undefined }
  /** With `statesWait` the runtime also sends `WaitStated`: mostly before this signal, but sometimes after it. */
  | { readonly _tag: "Failed"; readonly report: FailureReport; readonly statesWait?: boolean | undefined }
  /** With `full` the turn is not over: the run was paused, because its next model call would not fit. */
  | { readonly _tag: "Idle"; readonly full?: boolean | undefined }

/** A reply, or a part of one, as it came off the wire. */
export interface WirePart {
  readonly _tag: "WirePart"
  readonly apiCallId: string | undefined
  readonly isFirst: boolean
  readonly text: string
  readonly calls: typeof WireCalls.Type
  readonly opaque: Origin["opaque"]
}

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

const from = <A, I>(schema: Schema.Codec<A, I>, toSignal: (data: A, whole: unknown) => Signal | undefined) => {
  const decode = Schema.decodeUnknownOption(schema)
  return (data: unknown) => Option.map(decode(data), (decoded) => toSignal(decoded, data))
}

const blobs = maybeOr(Schema.Array(Schema.Unknown), [])
const imagesIn = (all: ReadonlyArray<unknown> = []) => all.flatMap((blob) => Option.toArray(decodeImage(blob)))
const decodeImage = Schema.decodeUnknownOption(Image)

const WireCalls = maybeOr(
  Schema.Array(Schema.Struct({ id: text, function: maybe(Schema.Struct({ arguments: maybeText })) })),
  [],
)

/** The runtime's count of the input includes what was cached. */
const usageOf = (all: number, output: number, cacheRead: number, cacheWrite: number): Usage => ({
  input: Math.max(0, all - cacheRead - cacheWrite),
  ...{ output, cacheRead, cacheWrite },
})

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
      const { model, inputTokens, outputTokens: output } = data
      const usage = usageOf(inputTokens, output, data.cacheReadTokens, data.cacheWriteTokens)
      // `cost` is the model's multiplier on every call, but only a call that the user started is charged.
      const premiumRequests = data.initiator === "user" ? data.cost : 0
      const nanoAiu = data.copilotUsage?.totalNanoAiu
      // The runtime takes a Responses stream that fails after a whole item for finished. Only its usage is missing.
      const brokeOff = data.apiEndpoint === "/responses" && !data.isByok && data.apiCallId && inputTokens + output === 0
      const { maxPromptTokens: promptLimit, quotaSnapshots } = data
      return {
        _tag: "Billed",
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
      apiCallId: maybeText,
      toolRequests: maybeOr(
        Schema.Array(Schema.Struct({ toolCallId: text, name: text, arguments: json, broken: json })),
        [],
      ),
    }),
    (data, whole) => ({
      _tag: "Message",
      messageId: data.messageId,
      text: data.content,
      reasoning: data.reasoningText,
      apiCallId: data.apiCallId,
      opaque: opaqueFieldsOf(whole),
      toolCalls: data.toolRequests.map(({ toolCallId: id, name, arguments: given }) => ({
        id,
        name,
        arguments: given ?? {},
      })),
      broken: data.toolRequests.flatMap(({ toolCallId, broken }) => (broken ? toolCallId : [])),
    }),
  ),
  "user.message": from(
    Schema.Struct({ messageId: maybeOr(text, ""), content: text, transformedContent: maybeText, attachments: blobs }),
    ({ messageId, content, transformedContent: text = content, attachments }, whole) => ({
      _tag: "Prompted",
      ...{ messageId, text, images: imagesIn(attachments), opaque: opaqueFieldsOf(whole) },
    }),
  ),
  "tool.execution_start": from(Schema.Struct({ toolCallId: text, toolName: text, arguments: json }), (data) => ({
    _tag: "ToolStarted",
    call: { id: data.toolCallId, name: data.toolName, arguments: data.arguments ?? {} },
  })),
  "tool.execution_complete": from(
    Schema.Struct({
      toolCallId: text,
      success: Schema.Boolean,
      result: maybe(Schema.Struct({ content: maybeText, binaryResultsForLlm: blobs })),
      error: maybe(Schema.Struct({ message: maybeText })),
    }),
    (data) => ({
      _tag: "ToolClosed",
      callId: data.toolCallId,
      text: data.result?.content ?? data.error?.message ?? "",
      isError: !data.success,
      images: imagesIn(data.result?.binaryResultsForLlm),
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
  "model.message": from(
    Schema.Struct({
      source: maybeText,
      chunkIndex: count,
      message: Schema.Struct({
        ...{ role: maybeText, apiCallId: maybeText, content: json, refusal: maybeText, tool_calls: WireCalls },
        ...{
          reasoning_text: maybeText,
          reasoning_opaque: maybeText,
          encrypted_content: maybeText,
          reasoningBlocks: json,
        },
      }),
    }),
    ({ source, chunkIndex, message: { role, apiCallId, content, refusal, tool_calls: calls, ...wire } }) => {
      if (refusal) return { _tag: "Failed", report: { message: `the model refused: ${refusal}`, body: "refusal" } }
      const text = typeof content === "string" ? content : undefined
      if (role === "user" && source && text !== undefined) return { _tag: "Added", text }
      if (role !== "assistant") return undefined
      const {
        reasoning_text: reasoningText,
        reasoning_opaque: reasoningOpaque,
        encrypted_content: encryptedContent,
      } = wire
      const opaque = opaqueFieldsOf({
        reasoningText,
        reasoningOpaque,
        encryptedContent,
        reasoningBlocks: wire.reasoningBlocks,
      })
      return { _tag: "WirePart", apiCallId, isFirst: !chunkIndex, text: text ?? "", calls, opaque }
    },
  ),
  "session.warning": from(
    Schema.Struct({ warningType: maybeText, message: maybeText }),
    ({ warningType: errorCode, message }) => {
      const [, removed] = /^Removed (\d+) image/.exec(message ?? "") ?? []
      if (removed) return { _tag: "ImagesRemoved", count: Number(removed) }
      return errorCode === "compaction_static_context_blocked"
        ? {
            _tag: "Failed",
            report: { errorCode, message: "the instructions and the tools leave no room for the turn" },
          }
        : undefined
    },
  ),
  "session.truncation": from(Schema.Struct({ tokenLimit: count, messagesRemovedDuringTruncation: count }), (data) =>
    data.messagesRemovedDuringTruncation > 0
      ? { _tag: "Failed", report: { message: `The request is over the context window of ${data.tokenLimit} tokens` } }
      : undefined,
  ),
  "assistant.turn_end": always({ _tag: "RoundEnded" }),
  "session.usage_info": from(Schema.Struct({ currentTokens: count, tokenLimit: count }), (data) => ({
    _tag: "Counted",
    tokens: data.currentTokens,
    limit: data.tokenLimit,
  })),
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
      modelCall: Schema.Struct({ model: text }),
      responseChunk: maybe(Schema.Struct({ choices: Schema.Array(Schema.Struct({ finish_reason: maybeText })) })),
      responseUsage: maybe(
        Schema.Struct({
          prompt_tokens: count,
          completion_tokens: count,
          prompt_tokens_details: maybe(Schema.Struct({ cached_tokens: count, cache_creation_tokens: count })),
        }),
      ),
      copilotUsage: maybe(Schema.Struct({ total_nano_aiu: maybeNumber })),
      quotaSnapshots: json,
    }),
    ({ modelCall: { model }, responseChunk, responseUsage: used, copilotUsage, quotaSnapshots }) => {
      const { cached_tokens: read = 0, cache_creation_tokens: written = 0 } = used?.prompt_tokens_details ?? {}
      const usage = usageOf(used?.prompt_tokens ?? 0, used?.completion_tokens ?? 0, read, written)
      // No user starts such a call.
      const call = { model, usage, premiumRequests: 0, nanoAiu: copilotUsage?.total_nano_aiu, quotaSnapshots }
      return { _tag: "SummaryBilled", call, finishReason: responseChunk?.choices.at(-1)?.finish_reason }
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
