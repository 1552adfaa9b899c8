import * as Schema from "effect/Schema"
import type { AssistantRow, Row } from "../../domain/history/Row.ts"
import { all, type Facts, has } from "./Fact.ts"

// Once a tool has brought in text from the network, the model's words may be that text's. The host's memory reads
// these marks, and does not trust what the model says from there until the user speaks again.

const isMarked = Schema.is(
  Schema.Struct({
    __openclaw: Schema.Union([
      Schema.Struct({ turnTainted: Schema.Literal(true) }),
      Schema.Struct({ resultContentSource: Schema.Literal("network") }),
    ]),
  }),
)

/** Whether the last turn of these stored messages is tainted. */
export const endsTainted = (messages: ReadonlyArray<{ readonly role: string }>): boolean =>
  messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1).some((message) => isMarked(message))

export const taintedMarks = { turnTainted: true } as const

/** A reply is written before its own calls run, so their results say nothing of it. */
const beforeReply = (facts: Facts, { toolCalls }: AssistantRow) => {
  const at = facts.findLastIndex((fact) => fact._tag === "Replied" && fact.reply.toolCalls === toolCalls)
  return at < 0 ? facts : facts.slice(0, at)
}

/** The marks for a row of the running turn, at the moment when its group is complete. */
export const marksOf = (facts: Facts, row: Row): object | undefined => {
  const sinceUser = facts.slice(facts.findLastIndex(({ _tag }) => _tag === "Steered") + 1)
  // The built-in runtime misses a tool that is called through tool search, which is how MCP tools are called.
  const fetched = all(sinceUser, "ToolEnded").flatMap(({ call, fromNetwork }) =>
    fromNetwork ? (call.parentId ?? call.id) : [],
  )
  if (row.role === "tool") return fetched.includes(row.callId) ? { resultContentSource: "network" } : undefined
  if (row.role !== "assistant") return undefined
  const earlier = beforeReply(sinceUser, row)
  const tainted = has(earlier, "Tainted") || all(earlier, "ToolEnded").some(({ fromNetwork }) => fromNetwork)
  return tainted ? taintedMarks : undefined
}
