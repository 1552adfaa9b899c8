import type { Cost } from "./Charge.ts"
import type { AssistantRow, ToolCall, ToolRow, Usage, UserRow } from "./Row.ts"

export interface Compaction {
  readonly summary: string
  readonly tokensBefore: number
  readonly tokensAfter: number
  readonly messagesRemoved: number
}

/** What the model was neither sent nor given a summary of. */
export interface LeftOut {
  readonly messages: number
  readonly images: number
}

export interface TurnResult {
  /** The final reply. */
  readonly text: string
  /** `length` if the reply was still unfinished at the output limit, and `tool-calls` if a tool ended the turn. */
  readonly finishReason?: "stop" | "length" | "tool-calls" | undefined
  /** Summed over the turn's model calls. */
  readonly usage: Usage
  /** The model that answered, which tells what `auto` chose. */
  readonly model: string | undefined
  /** Of all the turn's model calls, and of the summaries that were made meanwhile. Zero on BYOK. */
  readonly cost: Cost
  /** The key of the final reply in the transcript, if its write was confirmed. */
  readonly replyKey: string | undefined
  /** Absent if the model had the whole conversation, or a summary of it. */
  readonly leftOut?: LeftOut | undefined
}

export type TurnEvent =
  | { readonly _tag: "TextDelta"; readonly delta: string }
  /** The runtime retried a model call and got other words. `text` replaces the deltas since the last `Replied`. */
  | { readonly _tag: "TextReplaced"; readonly text: string }
  | { readonly _tag: "ReasoningDelta"; readonly delta: string }
  | { readonly _tag: "ModelCalled"; readonly model: string; readonly usage: Usage; readonly millis: number }
  /** One whole message of the model, with any tool calls that it makes. */
  | { readonly _tag: "Replied"; readonly reply: AssistantRow }
  | { readonly _tag: "ToolStarted"; readonly call: ToolCall }
  | { readonly _tag: "ToolProgressed"; readonly call: ToolCall; readonly text: string }
  | { readonly _tag: "ToolFinished"; readonly result: ToolRow }
  /** A message sent mid-turn has reached the model. */
  | { readonly _tag: "Steered"; readonly message: UserRow }
  | { readonly _tag: "Finished"; readonly result: TurnResult }
