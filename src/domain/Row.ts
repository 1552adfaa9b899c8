import * as Schema from "effect/Schema"
import { digest } from "./digest.ts"

export const Image = Schema.Struct({ mimeType: Schema.String, /** Base64. */ data: Schema.String })
export type Image = typeof Image.Type

export const ToolCall = Schema.Struct({ id: Schema.String, name: Schema.String, arguments: Schema.Unknown })
export type ToolCall = typeof ToolCall.Type

/** `input` leaves out the cached tokens, so the four counts add up to the total. */
export const Usage = Schema.Struct({
  input: Schema.Number,
  output: Schema.Number,
  cacheRead: Schema.Number,
  cacheWrite: Schema.Number,
})
export type Usage = typeof Usage.Type

export const noUsage: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }

export const addUsage = (a: Usage, b: Usage): Usage => ({
  input: a.input + b.input,
  output: a.output + b.output,
  cacheRead: a.cacheRead + b.cacheRead,
  cacheWrite: a.cacheWrite + b.cacheWrite,
})

/** All that was sent to the model, from its cache or not. */
export const inputOf = ({ input, cacheRead, cacheWrite }: Usage): number => input + cacheRead + cacheWrite

const images = Schema.optional(Schema.Array(Image))

const UserRow = Schema.Struct({
  role: Schema.Literal("user"),
  text: Schema.String,
  images,
  /** The id that the caller gave a message sent mid-turn. */
  steerId: Schema.optional(Schema.String),
})
export type UserRow = typeof UserRow.Type

const AssistantRow = Schema.Struct({
  role: Schema.Literal("assistant"),
  text: Schema.String,
  toolCalls: Schema.Array(ToolCall),
  reasoning: Schema.optional(Schema.String),
  model: Schema.optional(Schema.String),
  usage: Schema.optional(Usage),
  /** What GitHub billed for this reply, on a plan that bills credits. */
  credits: Schema.optional(Schema.Number),
  aborted: Schema.optional(Schema.Boolean),
})
export type AssistantRow = typeof AssistantRow.Type

const ToolRow = Schema.Struct({
  role: Schema.Literal("tool"),
  callId: Schema.String,
  name: Schema.String,
  text: Schema.String,
  isError: Schema.Boolean,
  images,
  details: Schema.optional(Schema.Unknown),
})
export type ToolRow = typeof ToolRow.Type

const SummaryRow = Schema.Struct({ role: Schema.Literal("summary"), text: Schema.String })

/** One message of a transcript. */
export const Row = Schema.Union(UserRow, AssistantRow, ToolRow, SummaryRow)
export type Row = typeof Row.Type

/** A row on its way into the transcript. A store holds each key once. */
export const KeyedRow = Schema.Struct({ key: Schema.String, row: Row })
export type KeyedRow = typeof KeyedRow.Type

/** A stored row. */
export interface Entry {
  readonly id: string
  readonly row: Row
  /** How many of the row's images a reader has replaced by notes. */
  readonly imagesLeftOut?: number | undefined
}

const contentOf = (row: Row) => {
  if (row.role === "assistant") return [row.text, row.toolCalls]
  return row.role === "tool" ? [row.text, row.callId] : [row.text]
}

/**
 * Keys the rows of one turn. A retry of the turn yields the same keys, and so no duplicates,
 * while the same words in another turn, or twice in one, get keys of their own.
 */
export const keyer = (conversation: string, turn: string): ((row: Row) => KeyedRow) => {
  const counts = new Map<string, number>()
  return (row) => {
    const name = `${row.role}:${digest(row.role, contentOf(row)).slice(0, 16)}`
    const occurrence = counts.get(name) ?? 0
    counts.set(name, occurrence + 1)
    return { key: `copilot:${conversation}:${name}:${turn}:${occurrence}`, row }
  }
}
