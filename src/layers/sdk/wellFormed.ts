import { withShortRuns } from "../../domain/runtime/oversized.ts"

/**
 * Plain data as the runtime can take it: with very long runs shortened, and half surrogate pairs replaced. Those come
 * from cutting text in the middle of an emoji, and the runtime never answers a message that holds one.
 */
export function wellFormed<Data>(data: Data): Data
export function wellFormed(data: unknown): unknown {
  if (typeof data === "string") return withShortRuns(data.toWellFormed())
  if (typeof data !== "object" || data === null) return data
  if (Array.isArray(data)) return data.map(wellFormed)
  // The runtime does not read an image as text.
  if ("mimeType" in data && "data" in data && "type" in data && /^(blob|image)$/.test(String(data.type))) return data
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key.toWellFormed(), wellFormed(value)]))
}
