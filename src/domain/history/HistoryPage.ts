import * as Schema from "effect/Schema"
import { optional } from "../json/fields.ts"
import { Entry, ToolCall } from "./Row.ts"

/** One page of a conversation. */
export const HistoryPage = Schema.Struct({
  /** Oldest first. */
  entries: Schema.Array(Entry),
  /** Pass it as `before` for the page of older entries. Absent on the last page. */
  next: optional(Schema.String),
  /** The calls that wait for a decision. */
  pending: Schema.Array(ToolCall),
}).annotate({ identifier: "HistoryPage" })
export type HistoryPage = typeof HistoryPage.Type
