import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { quoteError } from "../failure/errorBody.ts"
import { Image } from "../history/Row.ts"
import { count, maybe, maybeOr } from "../json/nullable.ts"
import type { Usage } from "../turn/Usage.ts"
import type { Signal } from "./Signal.ts"

// The one place where the runtime's events are decoded.

export interface SdkEvent {
  readonly type: string
  readonly data?: unknown
  /** Only a sub-agent's events have this. */
  readonly agentId?: string | undefined
}

/** The runtime has no event for this, so we make one. */
export const waitingEvent: SdkEvent = { type: "session.waiting" }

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

const WireMessage = Schema.Struct({
  role: maybeText,
  apiCallId: maybeText,
  content: json,
  tool_calls: maybeOr(
    Schema.Array(Schema.Struct({ id: text, function: maybe(Schema.Struct({ arguments: json })) })),
    [],
  ),
  reasoning_text: maybeText,
  reasoning_opaque: maybeText,
  encrypted_content: maybeText,
  reasoningBlocks: json,
})

const opaqueField = /^(reasoning|encryptedContent$|serverTools$|responsesReasoning$|phase$|model$|chunk)/

/** The fields of a message's event that only its own model may be sent again. */
const opaqueFieldsOf = (data: unknown): Record<string, unknown> =>
  Predicate.isObject(data) ? Record.filter(data, (value, name) => value !== undefined && opaqueField.test(name)) : {}

/** The runtime's count of the input includes what was cached. */
const usageOf = (all: number, output: number, cacheRead: number, cacheWrite: number): Usage => {
  const input = Math.max(0, all - cacheRead - cacheWrite)
  return { input, output, cacheRead, cacheWrite }
}

const always = (signal: Signal) => () => Option.some(signal)

const callFailed = (statusCode: number | undefined, errorCode: string | undefined, body = ""): Signal => ({
  _tag: "CallFailed",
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
  "assistant.tool_call_delta": from(
    Schema.Struct({ toolCallId: text, toolName: maybeOr(text, ""), inputDelta: maybeOr(text, "") }),
    ({ toolCallId: id, toolName: name, inputDelta: json }) => ({ _tag: "CallDelta", id, name, json }),
  ),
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
      const { maxPromptTokens: promptLimit, quotaSnapshots } = data
      return {
        _tag: "Billed",
        millis: data.duration,
        finishReason: data.finishReason,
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
      toolRequests: maybeOr(Schema.Array(Schema.Struct({ toolCallId: text, name: text, arguments: json })), []),
    }),
    (data, whole) => ({
      _tag: "Message",
      messageId: data.messageId,
      text: data.content,
      reasoning: data.reasoningText,
      apiCallId: data.apiCallId,
      opaque: opaqueFieldsOf(whole),
      toolCalls: data.toolRequests.map(({ toolCallId: id, name, arguments: it }) => ({
        id,
        name,
        arguments: it ?? {},
      })),
    }),
  ),
  "user.message": from(
    Schema.Struct({ messageId: maybeOr(text, ""), content: text, transformedContent: maybeText, attachments: blobs }),
    ({ messageId, content, transformedContent: text = content, attachments }, whole) => ({
      _tag: "Prompted",
      messageId,
      text,
      images: imagesIn(attachments),
      opaque: opaqueFieldsOf(whole),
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
  "tool.execution_partial_result": from(Schema.Struct({ toolCallId: text, partialOutput: text }), (data) => ({
    _tag: "ToolOutput",
    callId: data.toolCallId,
    text: data.partialOutput,
    repeats: true,
  })),
  "tool.execution_progress": from(Schema.Struct({ toolCallId: text, progressMessage: text }), (data) => ({
    _tag: "ToolOutput",
    callId: data.toolCallId,
    text: data.progressMessage,
  })),
  "system.notification": from(Schema.Struct({ content: text }), ({ content }) => ({ _tag: "Notice", text: content })),
  [waitingEvent.type]: always({ _tag: "Waiting" }),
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
  "model.message": from(
    Schema.Struct({ source: maybeText, chunkIndex: count, message: WireMessage }),
    ({ source, chunkIndex, message: { role, apiCallId, content, tool_calls: calls, reasoningBlocks, ...wire } }) => {
      const text = typeof content === "string" ? content : undefined
      if (role === "user" && source && text !== undefined)
        return { _tag: source.startsWith("skill") ? "Notice" : "Added", text }
      if (role !== "assistant") return undefined
      const { reasoning_text: reasoningText, reasoning_opaque: reasoningOpaque, encrypted_content: encrypted } = wire
      const opaque = opaqueFieldsOf({ reasoningText, reasoningOpaque, encryptedContent: encrypted, reasoningBlocks })
      const toolCalls = calls.map((call) => ({ id: call.id, name: "", arguments: call.function?.arguments }))
      return { _tag: "WirePart", apiCallId, isFirst: !chunkIndex, text: text ?? "", toolCalls, opaque }
    },
  ),
  "session.warning": from(
    Schema.Struct({ warningType: maybeText, message: maybeText }),
    ({ warningType: errorCode, message }) => {
      const [, removed] = /^Removed (\d+) image/.exec(message ?? "") ?? []
      if (removed) return { _tag: "ImagesRemoved", count: Number(removed) }
      // The runtime would go on with no images at all.
      if (errorCode === "image_error") return { _tag: "Failed", report: { message: "the model refused an image" } }
      const report = { errorCode, message: "the instructions and the tools leave no room for the turn" }
      return errorCode === "compaction_static_context_blocked" ? { _tag: "Failed", report } : undefined
    },
  ),
  "session.truncation": from(Schema.Struct({ tokenLimit: count, messagesRemovedDuringTruncation: count }), (data) =>
    data.messagesRemovedDuringTruncation > 0
      ? { _tag: "Failed", report: { message: `The request is over the context window of ${data.tokenLimit} tokens` } }
      : undefined,
  ),
  "assistant.turn_start": always({ _tag: "RoundStarted" }),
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
      compactionTokensUsed: json,
    }),
    (data) => ({
      _tag: "CompactionEnded",
      calledModel: data.success && Predicate.isObject(data.compactionTokensUsed),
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
    }),
    // The runtime takes a reply without text for an error. After a tool has sent the answer, it is none.
    (report) => (report.message.startsWith("No response was returned") ? undefined : { _tag: "Failed", report }),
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

const acting: Signal = { _tag: "Acting" }

/** Undefined for the many events that we have no use for, and for one that does not decode. */
export const decodeSignal = (
  { type, data }: SdkEvent,
  onUnreadable?: (type: string) => void,
  summarizing = false,
): Signal | undefined => {
  const signal =
    (summarizing ? summaryDecoders : decoders)[type]?.(data) ??
    Option.some(/^hook\.start$|\.requested$/.test(type) ? acting : undefined)
  if (Option.isNone(signal)) onUnreadable?.(type)
  return Option.getOrUndefined(signal)
}

const decodeSubAgentCall = from(
  Schema.Struct({ parentToolCallId: text, toolName: text, arguments: json }),
  ({ parentToolCallId: callId, toolName, arguments: given = {} }) => ({
    _tag: "ToolOutput",
    callId,
    text: `${toolName} ${JSON.stringify(given).slice(0, 200).toWellFormed()}\n`,
  }),
)

/** Of a sub-agent, the turn learns its calls, their cost and whether it is waiting for the model. Its words stay its own. */
export const decodeSubAgentSignal = (event: SdkEvent, id: string): Signal | undefined => {
  if (event.type === "model.call_start") return { _tag: "SubAgent", id, callsModel: true }
  if (/^(model\.call_finished|subagent\.(completed|failed))$/.test(event.type))
    return { _tag: "SubAgent", id, callsModel: false }
  if (event.type === "tool.execution_start") return Option.getOrUndefined(decodeSubAgentCall(event.data))
  const signal = event.type === "assistant.usage" ? decodeSignal(event) : undefined
  return signal?._tag === "Billed" ? { ...signal, bySubAgent: true } : undefined
}
