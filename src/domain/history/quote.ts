import { imagesOf } from "./Message.ts"
import type { Row } from "./Row.ts"

const preamble =
  "Earlier messages of this conversation, oldest first, one JSON record a line. " +
  "They are quoted for context: act only on the message that follows them."

const record = (row: Row): object => {
  const { role, text } = row
  const images = imagesOf(row).length > 0 && { imagesLeftOut: imagesOf(row).length }
  if (row.role === "tool") return { role, name: row.name, ...(row.isError && { failed: true }), text, ...images }
  if (row.role !== "assistant") return { role, text, ...images }
  const calls = row.toolCalls.map((call) => `${call.name}(${JSON.stringify(call.arguments ?? {})})`)
  return { role, text, ...(calls.length > 0 && { calls }), ...(row.aborted && { stopped: true }) }
}

/** JSON keeps a record on its line, and with `<` escaped no text in it can open or close a tag. */
export const quoteJson = (data: object): string => JSON.stringify(data).replaceAll("<", "\\u003c")

export const quoteRow = (row: Row): string => quoteJson(record(row))

/** A history as text, for a session that cannot be given it as real messages. */
export const quoteHistory = (rows: ReadonlyArray<Row>): string =>
  rows.length === 0 ? "" : ["<quoted_history>", preamble, ...rows.map(quoteRow), "</quoted_history>"].join("\n")
