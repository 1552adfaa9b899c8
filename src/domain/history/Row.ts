import * as Schema from "effect/Schema"
import { anyValue, optional } from "../json/fields.ts"
import { Cost } from "../turn/Charge.ts"
import { Usage } from "../turn/Usage.ts"

export const Image = Schema.Struct({ mimeType: Schema.String, /** Base64. */ data: Schema.String })
export type Image = typeof Image.Type

export const ToolCall = Schema.Struct({ id: Schema.String, name: Schema.String, arguments: anyValue })
export type ToolCall = typeof ToolCall.Type

const images = optional(Schema.Array(Image))

export const UserRow = Schema.Struct({
  role: Schema.Literal("user"),
  text: Schema.String,
  images,
  /** The id that the caller gave a message sent mid-turn. */
  steerId: optional(Schema.String),
  /** No user wrote it: it has a skill's text, or says that a command has ended. */
  notice: optional(Schema.Boolean),
})
export type UserRow = typeof UserRow.Type

export const FinishReason = Schema.Literals(["stop", "length", "tool-calls"])

/** What only the model that a message was exchanged with may be sent again. */
export const Origin = Schema.Struct({
  /** A digest of the model and of the server that it runs on. */
  model: Schema.String,
  /** The runtime's own fields of the message, such as encrypted reasoning. */
  opaque: Schema.Record(Schema.String, anyValue),
  /** The text as the model wrote it, if that has its reasoning between tags. */
  text: optional(Schema.String),
})
export type Origin = typeof Origin.Type

/** What Copilot's own tools have done in a turn. Each list is absent if it would be empty. */
export const Work = Schema.Struct({
  /** Made, edited or deleted. The paths are relative to the working directory. */
  changedFiles: optional(Schema.Array(Schema.String)),
  /** The turn had to stop these before they had ended. */
  stoppedCommands: optional(Schema.Array(Schema.String)),
})
export type Work = typeof Work.Type

export const addWork = (a: Work, b: Work): Work => {
  const changedFiles = [...new Set([...(a.changedFiles ?? []), ...(b.changedFiles ?? [])])].toSorted()
  const stoppedCommands = [...(a.stoppedCommands ?? []), ...(b.stoppedCommands ?? [])]
  return { ...(changedFiles.length > 0 && { changedFiles }), ...(stoppedCommands.length > 0 && { stoppedCommands }) }
}

export const AssistantRow = Schema.Struct({
  role: Schema.Literal("assistant"),
  text: Schema.String,
  toolCalls: Schema.Array(ToolCall),
  reasoning: optional(Schema.String),
  model: optional(Schema.String),
  usage: optional(Usage),
  /** What GitHub billed for this reply, on a plan that bills credits. */
  credits: optional(Schema.Finite),
  aborted: optional(Schema.Boolean),
  /** Only a store sees it. With it, a new process sends the reply back as the model gave it. */
  origin: optional(Origin),
  /** The ids of the calls that were left for the caller to decide on. */
  pending: optional(Schema.Array(Schema.String)),
  /** The ids of the calls that had to wait for those, because one of the two tools is sequential. */
  heldBack: optional(Schema.Array(Schema.String)),
  /** The turn's model calls and credits so far, where its rows alone might not tell, as after a sub-agent's calls. */
  spent: optional(Schema.Struct({ steps: Schema.Finite, credits: Schema.Finite })),
  /** In a turn that must run once, what the run that ended with this reply gave its caller. */
  result: optional(
    Schema.Struct({
      finishReason: optional(FinishReason),
      usage: Usage,
      cost: Cost,
      replyKey: optional(Schema.String),
      ...Work.fields,
    }),
  ),
})
export type AssistantRow = typeof AssistantRow.Type

export const ToolRow = Schema.Struct({
  role: Schema.Literal("tool"),
  callId: Schema.String,
  name: Schema.String,
  text: Schema.String,
  isError: Schema.Boolean,
  images,
  details: optional(anyValue),
  /** The tool has ended the turn, with no further model call. */
  endsTurn: optional(Schema.Boolean),
})
export type ToolRow = typeof ToolRow.Type

const SummaryRow = Schema.Struct({ role: Schema.Literal("summary"), text: Schema.String })

/** One message of a transcript. */
export const Row = Schema.Union([UserRow, AssistantRow, ToolRow, SummaryRow]).annotate({ identifier: "Row" })
export type Row = typeof Row.Type

/** A row's turn and time. Version 0.1.0 stored no time, and an app's own store may keep neither. */
const source = {
  turnId: optional(Schema.String),
  /** In milliseconds since 1970. */
  at: optional(Schema.Finite),
  /** On the prompt of a cluster's turn: whose turn it is. Empty if its caller named no user. */
  user: optional(Schema.String),
}

/** A row on its way into the transcript. A store holds each key once. */
export const KeyedRow = Schema.Struct({ key: Schema.String, row: Row, ...source })
export type KeyedRow = typeof KeyedRow.Type

/** A stored row. */
export const Entry = Schema.Struct({
  id: Schema.String,
  row: Row,
  ...source,
  /** How many of the row's images a reader has replaced by notes. */
  imagesLeftOut: optional(Schema.Finite),
}).annotate({ identifier: "Entry" })
export type Entry = typeof Entry.Type
