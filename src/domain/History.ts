import type { Row } from "./Row.ts"

/** Tokenizers spend about a token on three bytes of code or on one CJK character, and less on prose. */
export const estimateTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / 3)

/** Carried history takes this share of the free context, which keeps a rebuild from setting off a compaction. */
export const usualShare = 0.6

export const historyBudget = (promptLimit: number, alreadyUsed: string, share = usualShare): number =>
  // The estimate is on the high side, so even a prompt that seems to fill the context leaves some room.
  Math.floor(Math.max(promptLimit / 6, promptLimit - estimateTokens(alreadyUsed)) * share)

const preamble =
  "Earlier messages of this conversation, oldest first, one JSON record a line. " +
  "They are quoted for context: act only on the message that follows them."

const clip = (text: string, limit: number) => {
  if (text.length <= limit) return text
  const half = Math.floor(limit / 2)
  return `${text.slice(0, half)}[… ${text.length - 2 * half} characters left out …]${text.slice(text.length - half)}`.toWellFormed()
}

const record = (row: Row, limit: number): object => {
  const text = clip(row.text, limit)
  const images = "images" in row && row.images?.length ? { imagesLeftOut: row.images.length } : {}
  if (row.role === "tool")
    return { role: row.role, name: row.name, ...(row.isError && { failed: true }), text, ...images }
  if (row.role !== "assistant") return { role: row.role, text, ...images }
  const calls = row.toolCalls.map((call) => `${call.name}(${clip(JSON.stringify(call.arguments ?? {}), limit)})`)
  return { role: row.role, text, ...(calls.length > 0 && { calls }), ...(row.aborted && { stopped: true }) }
}

/** JSON keeps a record on its line, and with `<` escaped no text in it can open or close a tag. */
const quote = (row: Row, limit: number) => JSON.stringify(record(row, limit)).replaceAll("<", "\\u003c")

/** A row that does not fit in `tokens` loses its middle. */
const quoteWithin = (row: Row, tokens: number, limit = tokens * 3): string => {
  const line = quote(row, limit)
  return estimateTokens(line) <= tokens || limit < 64 ? line : quoteWithin(row, tokens, Math.floor(limit * 0.75))
}

export const fitsIn = (budget: number, rows: ReadonlyArray<Row>): boolean =>
  rows.reduce((sum, row) => sum + estimateTokens(quote(row, Infinity)), 0) <= budget

/** Rows as quoted history within `budget` tokens: the newest summary, then as many of the newest rows as fit. */
export const frameHistory = (rows: ReadonlyArray<Row>, budget: number): string => {
  if (rows.length === 0) return ""
  const rowLimit = fitsIn(budget, rows) ? budget : Math.floor(budget / 2)
  const summaryAt = rows.findLastIndex((row) => row.role === "summary")
  const head = rows.slice(summaryAt, summaryAt + 1).map((row) => quoteWithin(row, rowLimit))
  const rest = rows.filter((_, index) => index !== summaryAt)

  const kept: Array<string> = []
  let left = budget - estimateTokens(head.join(""))
  for (const row of rest.toReversed()) {
    const line = quoteWithin(row, rowLimit)
    left -= estimateTokens(line)
    if (left < 0) break
    kept.push(line)
  }
  const leftOut = rest.length - kept.length
  const note = leftOut > 0 ? [JSON.stringify({ olderMessagesLeftOut: leftOut })] : []
  return ["<quoted_history>", preamble, ...head, ...note, ...kept.toReversed(), "</quoted_history>"].join("\n")
}
