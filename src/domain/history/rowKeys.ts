import { digest } from "../digest.ts"
import type { KeyedRow, Row } from "./Row.ts"

const contentOf = (row: Row) => {
  if (row.role === "assistant") return [row.text, row.toolCalls]
  return row.role === "tool" ? [row.text, row.callId] : [row.text]
}

/** The same for two rows that say the same. */
export const nameOfRow = (row: Row): string => `${row.role}:${digest(row.role, contentOf(row)).slice(0, 16)}`

/**
 * Keys the rows of one turn. A retry of the turn yields the same keys, and so no duplicates,
 * while the same words in another turn, or twice in one, get keys of their own.
 */
export const keyer = (conversation: string, turn: string): ((row: Row) => KeyedRow) => {
  const counts = new Map<string, number>()
  return (row) => {
    const name = nameOfRow(row)
    const occurrence = counts.get(name) ?? 0
    counts.set(name, occurrence + 1)
    return { key: `copilot:${conversation}:${name}:${turn}:${occurrence}`, row }
  }
}

/** Version 0.1.0 named a row's conversation and its turn only in its key. */
export const partsOfKey = (key: string): { readonly conversation?: string; readonly turnId?: string } =>
  /^copilot:(?<conversation>.*?):(?:user|assistant|tool):[\da-f]{16}:(?<turnId>.*):\d+$/s.exec(key)?.groups ?? {}
