import type { FailureReport } from "../failure/Failure.ts"
import type { Image, Origin, ToolCall } from "../history/Row.ts"
import type { CallReport } from "../turn/Charge.ts"
import type { Compaction, TurnEvent } from "../turn/TurnEvent.ts"

type Tagged<Tag, Fields = unknown> = Tag extends string ? { readonly _tag: Tag } & Readonly<Fields> : never

type Content = { text: string; images?: ReadonlyArray<Image> | undefined }

/** `broken` has the ids of the calls whose arguments are no JSON object. */
export type Reply = Tagged<
  "Message",
  Said & { messageId: string; reasoning?: string | undefined; broken?: Array<string> }
>

/** A reply, or a part of one, as it came off the wire. Its calls' arguments are as the model wrote them. */
export type WirePart = Tagged<"WirePart", Said & { isFirst: boolean }>

type Said = Pick<Origin, "opaque"> & {
  text: string
  toolCalls: ReadonlyArray<ToolCall>
  apiCallId?: string | undefined
}

/** An SDK event, or news from the turn itself, in our own terms. */
export type Signal =
  | Extract<TurnEvent, { _tag: "ReasoningDelta" | "ToolStarted" | "ToolProgressed" | "ToolFinished" | "Steered" }>
  /** A session takes the turn on. */
  | Tagged<"RunStarted">
  /** The runtime was lost while it might yet have gone on from the model's last word. */
  | Tagged<"CutShort">
  /** A user's message has joined the history, in this form. */
  | Tagged<"Prompted", Content & Pick<Origin, "opaque"> & { messageId: string }>
  /** The runtime has added a user's message of its own, such as a hook's context. */
  | Tagged<"Added", { text: string }>
  /** The same, for one that later turns need too. */
  | Tagged<"Notice", { text: string }>
  /** One of Copilot's own tools is at work. If it `repeats`, its next report may start with this one. */
  | Tagged<"ToolOutput", { callId: string; text: string; repeats?: boolean }>
  /** The model has answered, and will be called again when a command or a sub-agent has ended. */
  | Tagged<"Waiting">
  /** A round is one model call, with its retries and its tools. */
  | Tagged<"RoundStarted" | "RoundEnded" | "CallStarted">
  | Tagged<"Delta", { messageId: string; delta: string }>
  | Tagged<"CallDelta", { id: string; name: string; json: string }>
  | Reply
  | WirePart
  /** It may overtake the deltas of its own call, so it says nothing about where a text ends. */
  | Tagged<"Billed", Bill & { millis: number; credits?: number | undefined; bySubAgent?: boolean }>
  /** A request for a summary has this in its place. */
  | Tagged<"SummaryBilled", Bill>
  /** The runtime asks a hook, a tool or the user about the reply. */
  | Tagged<"Acting">
  /** The runtime's word on a tool call. It is all there is for a call that never reached a handler of ours. */
  | Tagged<"ToolClosed", Content & { callId: string; isError: boolean }>
  /** One of Copilot's own sub-agents has begun or ended a model call. */
  | Tagged<"SubAgent", { id: string; callsModel: boolean }>
  | Tagged<"McpServerFailed", { name: string; cause: string }>
  | Tagged<"Counted", { tokens: number; limit: number }>
  | Tagged<"ImagesRemoved", { count: number }>
  /** One HTTP attempt failed. The runtime may try again. */
  | Tagged<"CallFailed", { report: FailureReport }>
  | Tagged<"CompactionEnded", { compaction: Compaction | undefined; calledModel: boolean }>
  | Tagged<"Failed", { report: FailureReport }>
  /** With `full` the turn is not over: the run was paused, because its next model call would not fit. */
  | Tagged<"Idle", { full?: boolean }>

/** `finishReason` is as on the completions wire. */
type Bill = { call: CallReport; finishReason: string | undefined }
