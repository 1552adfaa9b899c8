import type { KeyedRow } from "../../domain/history/Row.ts"
import { defined } from "../host/defined.ts"
import { masksNothingIn } from "../host/masking.ts"
import { hooks, sessions } from "../host/openclaw.ts"
import type { AgentHarnessAttemptParamsV2, AgentMessage, Appended } from "../host/types.ts"
import type { HostModel } from "../models/endpoint.ts"
import { asArguments, messageOfRow } from "./messages.ts"
import { sealed } from "./origin.ts"
import { type SessionParams, targetOf } from "./transcript.ts"

type StoreParams = SessionParams &
  Pick<AgentHarnessAttemptParamsV2, "runId" | "trigger" | "inputProvenance"> &
  Pick<AgentHarnessAttemptParamsV2, "prepareAssistantTranscriptMessage" | "suppressTranscriptOnlyAssistantPersistence">

const prepare = (params: StoreParams, made: AgentMessage) => {
  const { agentId, sessionKey, inputProvenance, prepareAssistantTranscriptMessage } = params
  // In a chat that is answered only through the message tool, nobody sees the model's final text, so it is not stored.
  const isReply = made.role === "assistant" && made.stopReason !== "toolUse"
  if (isReply && params.suppressTranscriptOnlyAssistantPersistence) return undefined
  const call = made.role === "toolResult" && { toolName: made.toolName, toolCallId: made.toolCallId }
  const trimmed =
    call && hooks.runner()?.runToolResultPersist({ ...call, message: made }, defined({ ...call, agentId, sessionKey }))
  const message = hooks.beforeWrite(
    defined({ message: (trimmed && trimmed.message) || made, agentId, sessionKey, prepareAssistantTranscriptMessage }),
  )
  const hidden = params.trigger === "memory"
  return message && sessions.forDisplay(defined({ hidden, inputProvenance, message }))
}

/** An origin repeats a part of its reply, so it is not stored if the host would mask anything in either. */
const originOf = ({ config }: StoreParams, { row }: KeyedRow) => {
  if (row.role !== "assistant" || !row.origin) return undefined
  const copilotOrigin = sealed(row, row.origin)
  const all: Array<unknown> = [copilotOrigin, JSON.parse(copilotOrigin), row.text, row.reasoning, row.toolCalls]
  return masksNothingIn(config, JSON.stringify(all), all) ? { copilotOrigin } : undefined
}

/** Another plugin may run a session that does not exist yet. */
export const ensureSession = async (params: SessionParams): Promise<void> => {
  const target = targetOf(params)
  if (!(await sessions.entry(target))) await sessions.create?.(target)
}

/** Writes a group to OpenClaw's transcript, as other plugins' hooks leave it, and tells the host's clients. */
export const storeRows = async (
  params: StoreParams,
  model: HostModel,
  group: ReadonlyArray<KeyedRow>,
  marksOf: (keyed: KeyedRow) => object | undefined,
): Promise<Array<Appended>> => {
  const { runId } = params
  const approved = group.map((keyed): AgentMessage | undefined => {
    const made = messageOfRow(keyed.row, model, keyed.at)
    const [content, message] = [JSON.stringify(made.content), prepare(params, made)]
    const isAsMade = JSON.stringify(asArguments(message)["content"]) === content
    const __openclaw = { ...asArguments(asArguments(message)["__openclaw"]), ...marksOf(keyed), runId }
    return message
      ? Object.assign({}, message, { idempotencyKey: keyed.key, __openclaw }, isAsMade && originOf(params, keyed))
      : undefined
  })
  // A call and its results are stored together or not at all.
  const messages = approved.every((message) => message !== undefined) ? approved : []

  const target = targetOf(params)
  const stored = await sessions.append({
    ...target,
    messages: messages.map((message) => ({ idempotencyLookup: "scan", message })),
  })
  for (const { appended, message, messageId } of stored) {
    if (appended) await sessions.publish?.({ ...target, update: { message, messageId, runId } })
  }
  return stored
}
