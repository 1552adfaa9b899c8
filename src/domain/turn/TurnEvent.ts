import * as Schema from "effect/Schema"
import { AssistantRow, FinishReason, Row, ToolCall, ToolRow, UserRow, Work } from "../history/Row.ts"
import { optional, textOrUndefined } from "../json/fields.ts"
import { Cost } from "./Charge.ts"
import { Usage } from "./Usage.ts"

export interface Compaction {
  readonly summary: string
  readonly tokensBefore: number
  readonly tokensAfter: number
  readonly messagesRemoved: number
}

/** What the model was neither sent nor given a summary of. */
const LeftOut = Schema.Struct({ messages: Schema.Finite, images: Schema.Finite })
export type LeftOut = typeof LeftOut.Type

export const TurnResult = Schema.Struct({
  /** The final reply. */
  text: Schema.String,
  /** `length` if the reply was still unfinished at the output limit, and `tool-calls` if a tool ended the turn. */
  finishReason: optional(FinishReason),
  /** Summed over the turn's model calls. */
  usage: Usage,
  /** The model that answered, which tells what `auto` chose. */
  model: textOrUndefined,
  /** Of all the turn's model calls, and of the summaries that were made meanwhile. Zero on BYOK. */
  cost: Cost,
  /** The key of the final reply in the transcript, if its write was confirmed. */
  replyKey: textOrUndefined,
  /** Absent if the model had the whole conversation, or a summary of it. */
  leftOut: optional(LeftOut),
  /** The calls that wait for a decision. Absent if there is none. */
  pending: optional(Schema.Array(ToolCall)),
  ...Work.fields,
  /** Only for a turn that was given `messages`: what it has added to them. */
  rows: optional(Schema.Array(Row)),
}).annotate({ identifier: "TurnResult" })
export type TurnResult = typeof TurnResult.Type

export const TurnEvent = Schema.Union([
  Schema.TaggedStruct("TextDelta", { delta: Schema.String }),
  /** A model call was made again, and got other words. `text` replaces the deltas since the last `Replied`. */
  Schema.TaggedStruct("TextReplaced", { text: Schema.String }),
  Schema.TaggedStruct("ReasoningDelta", { delta: Schema.String }),
  Schema.TaggedStruct("ModelCalled", { model: Schema.String, usage: Usage, millis: Schema.Finite }),
  /** One whole message of the model, with any tool calls that it makes. */
  Schema.TaggedStruct("Replied", { reply: AssistantRow }),
  Schema.TaggedStruct("ToolStarted", { call: ToolCall }),
  Schema.TaggedStruct("ToolProgressed", { call: ToolCall, text: Schema.String }),
  Schema.TaggedStruct("ToolFinished", { result: ToolRow }),
  /** A message sent mid-turn has reached the model. */
  Schema.TaggedStruct("Steered", { message: UserRow }),
  Schema.TaggedStruct("Finished", { result: TurnResult }),
]).annotate({ identifier: "TurnEvent" })
export type TurnEvent = typeof TurnEvent.Type
