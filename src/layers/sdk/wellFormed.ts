/**
 * Plain data with half surrogate pairs replaced. They come from cutting text in the middle of an emoji,
 * and the runtime never answers a message that holds one.
 */
export function wellFormed<Data>(data: Data): Data
export function wellFormed(data: unknown): unknown {
  if (typeof data === "string") return data.toWellFormed()
  if (typeof data !== "object" || data === null) return data
  if (Array.isArray(data)) return data.map(wellFormed)
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key.toWellFormed(), wellFormed(value)]))
}
