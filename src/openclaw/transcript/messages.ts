import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { AssistantRow, Entry, Image, Row } from "../../domain/history/Row.ts"
import { maybe } from "../../domain/json/nullable.ts"
import { noUsage, type Usage } from "../../domain/turn/Usage.ts"
import type { AgentHarnessAttemptResult, AgentMessage } from "../host/types.ts"
import type { HostModel } from "../models/endpoint.ts"
import { withoutMarkers } from "./markers.ts"
import { withOriginIn } from "./origin.ts"

// OpenClaw's messages to our rows, and back.

export type AssistantMessage = NonNullable<AgentHarnessAttemptResult["lastAssistant"]>

const text = Schema.optional(Schema.String)
const Part = Schema.Struct({
  type: Schema.String,
  text,
  data: text,
  mimeType: text,
  id: text,
  name: text,
  arguments: Schema.optional(Schema.Unknown),
})
const Content = Schema.Union([Schema.String, Schema.Array(Part)])
const Stored = Schema.Struct({
  role: Schema.String,
  content: Schema.optional(Content),
  summary: text,
  provider: text,
  model: text,
  stopReason: text,
  toolCallId: text,
  toolName: text,
  isError: Schema.optional(Schema.Boolean),
  excludeFromContext: Schema.optional(Schema.Boolean),
  timestamp: maybe(Schema.Finite),
  copilotOrigin: Schema.optional(Schema.Unknown),
  /** Marks the half reply that the gateway stores when a turn is stopped. */
  openclawAbort: Schema.optional(Schema.Unknown),
})
const decodeMessage = Schema.decodeUnknownOption(Stored)

const decodeSender = Schema.decodeUnknownOption(
  Schema.Struct({ __openclaw: Schema.Struct({ senderName: maybe(Schema.String), senderId: maybe(Schema.String) }) }),
)

/** A user's text under the name of its sender. The host stores one where a chat has several. */
export const withSender = (said: string, message: unknown): string => {
  const { senderName: name, senderId: id } = Option.getOrUndefined(decodeSender(message))?.__openclaw ?? {}
  return name || id ? `${withoutMarkers(`From ${JSON.stringify({ name, id })}`)}:\n${said}` : said
}

const partsOf = (content: typeof Content.Type = []): ReadonlyArray<typeof Part.Type> =>
  typeof content === "string" ? [{ type: "text", text: content }] : content

export const readContent = (content: typeof Content.Type | undefined): { text: string; images: Array<Image> } => ({
  text: partsOf(content)
    .flatMap((part) => (part.type === "text" ? (part.text ?? []) : []))
    .join("\n"),
  images: partsOf(content).flatMap(({ type, data, mimeType }) =>
    type === "image" && data && mimeType ? [{ data, mimeType }] : [],
  ),
})

const decodeResult = Schema.decodeUnknownOption(Schema.Struct({ content: Content }))

/** The text of a tool's result that the host has given back without its type. */
export const textIn = (result: unknown): string =>
  readContent(Option.getOrUndefined(decodeResult(result))?.content).text

/**
 * The gateway signs its own notices, and also a reply that it stored because the runtime had not.
 * Such a row is the reply if a prompt, and not a command, was waiting for one.
 */
const awaitsReply = (row: Row | undefined) =>
  row?.role === "tool" || (row?.role === "user" && !row.text.startsWith("/"))

const rowOf = (message: typeof Stored.Type, previous: Row | undefined): Row | undefined => {
  if (message.excludeFromContext) return undefined
  const content = readContent(message.content)
  switch (message.role) {
    case "user":
      return { role: "user", ...content, text: withoutMarkers(content.text) }
    case "custom":
      return { role: "user", ...content }
    case "toolResult":
      return {
        role: "tool",
        callId: message.toolCallId ?? "",
        name: message.toolName ?? "",
        isError: message.isError ?? false,
        ...content,
      }
    case "compactionSummary":
    case "branchSummary":
      return { role: "summary", text: message.summary ?? "" }
    case "assistant": {
      const toolCalls = partsOf(message.content)
        .filter((part) => part.type === "toolCall")
        .map((part) => ({ id: part.id ?? "", name: part.name ?? "", arguments: part.arguments }))
      const aborted = message.stopReason === "aborted" || message.openclawAbort !== undefined
      const isNotice =
        message.provider === "openclaw" && !aborted && !(message.model === "gateway-injected" && awaitsReply(previous))
      // The built-in runtime stores the half reply of a failed call, and does not show it to a model again.
      if (isNotice || message.stopReason === "error" || (!content.text && toolCalls.length === 0)) return undefined
      return withOriginIn({ role: "assistant", text: content.text, toolCalls, aborted }, message.copilotOrigin)
    }
    default:
      return undefined
  }
}

/** The messages that a model is to see. */
export const entriesOf = (stored: ReadonlyArray<{ readonly id?: string; readonly message: unknown }>): Array<Entry> => {
  const entries: Array<Entry> = []
  let previous: Row | undefined
  for (const { id = "", message: given } of stored) {
    const message = Option.getOrUndefined(decodeMessage(given))
    const row = message && rowOf(message, previous)
    if (!row) continue
    previous = row
    const named = row.role === "user" ? { ...row, text: withSender(row.text, given) } : row
    entries.push({ id, row: named, ...(message.timestamp !== undefined && { at: message.timestamp }) })
  }
  return entries
}

export const rowsOf = (messages: ReadonlyArray<AgentMessage>): Array<Row> =>
  entriesOf(messages.map((message) => ({ message }))).map(({ row }) => row)

export const usageSum = ({ input, output, cacheRead, cacheWrite }: Usage): number =>
  input + output + cacheRead + cacheWrite

/** A credit is a cent. With this origin, the host's cost views show the total and do not estimate their own. */
const billed = (credits: number) => ({ total: credits / 100, totalOrigin: "provider-billed" as const })

/** What the host adds up over the attempts of a run. */
export const runUsage = (usage: Usage = noUsage, credits?: number) => ({
  ...usage,
  total: usageSum(usage),
  ...(credits !== undefined && { cost: billed(credits) }),
})

const priced = ({ usage = noUsage, credits }: AssistantRow, rates: HostModel["cost"]) => {
  const tokens = { ...usage, totalTokens: usageSum(usage) }
  if (credits !== undefined) return { ...tokens, cost: { ...noUsage, ...billed(credits) } }
  const price = (kind: keyof Usage) => (usage[kind] * (rates?.[kind] ?? 0)) / 1e6
  const cost = {
    input: price("input"),
    output: price("output"),
    cacheRead: price("cacheRead"),
    cacheWrite: price("cacheWrite"),
  }
  return { ...tokens, cost: { ...cost, total: usageSum(cost) } }
}

const isRecord = Schema.is(Schema.Record(Schema.String, Schema.Unknown))

export const asArguments = (given: unknown): Record<string, unknown> => (isRecord(given) ? given : {})

/** The host takes what the model says before a tool call for commentary, and not for the reply. */
const phaseOf = ({ toolCalls: [call] }: AssistantRow) =>
  call && { textSignature: JSON.stringify({ v: 1, id: `commentary-${call.id}`, phase: "commentary" }) }

export const assistantMessage = (row: AssistantRow, model: HostModel): AssistantMessage => ({
  role: "assistant",
  content: [
    ...(row.reasoning ? [{ type: "thinking", thinking: row.reasoning } as const] : []),
    ...(row.text ? [{ type: "text", text: row.text, ...phaseOf(row) } as const] : []),
    ...row.toolCalls.map((call) => ({ type: "toolCall", ...call, arguments: asArguments(call.arguments) }) as const),
  ],
  api: model.api ?? "openai-responses",
  provider: model.provider,
  model: model.id,
  ...(row.model && row.model !== model.id && { responseModel: row.model }),
  usage: priced(row, model.cost),
  stopReason: row.aborted ? "aborted" : row.toolCalls.length > 0 ? "toolUse" : "stop",
  timestamp: Date.now(),
})

export const messageOfRow = (
  row: Row,
  model: HostModel,
  timestamp = Date.now(),
): Extract<AgentMessage, { role: "user" | "assistant" | "toolResult" }> => {
  if (row.role === "assistant") return assistantMessage(row, model)
  const images = row.role === "summary" ? [] : (row.images ?? [])
  const content = [
    { type: "text", text: row.text } as const,
    ...images.map((image) => ({ type: "image", ...image }) as const),
  ]
  return row.role === "tool"
    ? {
        role: "toolResult",
        toolCallId: row.callId,
        toolName: row.name,
        content,
        details: row.details,
        isError: row.isError,
        timestamp,
      }
    : { role: "user", content, timestamp }
}
