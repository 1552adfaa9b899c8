import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { parseJson } from "../json/parseJson.ts"

/** What a server's error says, whichever envelope it came in. */
export interface ErrorBody {
  /** For people. */
  readonly words: string
  /** For programs, such as `insufficient_quota`. */
  readonly codes: ReadonlyArray<string>
  /** An error inside a stream has no HTTP status, but often gives one as its code. */
  readonly status: number | undefined
}

// Only these fields are read. Others may quote the request, whose words say nothing of the cause.
const wordFields = /^(message|error|errors|detail|msg|error_description|error_message|status_msg|raw)$/
const codeFields = /^(code|type|error_type|status|status_code|quotaId)$/
const envelopes = /^(response|choices|metadata|innererror|base_resp|details|violations)$/

const isRead = (name: string) => wordFields.test(name) || codeFields.test(name) || envelopes.test(name)

const maxDepth = 10

type Found = readonly ["word" | "code", string]

const walk = (value: unknown, field: string, depth: number): Array<Found> => {
  if (depth > maxDepth) return []
  if (Array.isArray(value)) return value.flatMap((item) => walk(item, field, depth + 1))
  if (Predicate.isObject(value)) {
    return Object.entries(value)
      .filter(([name]) => isRead(name))
      .flatMap(([name, inner]) => walk(inner, name, depth + 1))
  }
  if (typeof value !== "string" && typeof value !== "number") return []
  if (codeFields.test(field)) return [["code", String(value)]]
  // A gateway quotes its provider's error as a string.
  const inner = Option.filter(parseJson(value), (parsed) => parsed !== null)
  return Option.isSome(inner) && typeof inner.value !== "number"
    ? walk(inner.value, field, depth + 1)
    : [["word", String(value)]]
}

const withoutMarkup = (text: string) =>
  /^\s*<(!doctype|html)/i.test(text) ? text.replace(/<(style|script)[^]*?(<\/\1>|$)|<[^<>]*>/gi, " ") : text

export const readErrorBody = (body: string): ErrorBody => {
  const found = walk(body, "message", 0)
  const all = (kind: Found[0]) => [...new Set(found.flatMap(([each, text]) => (each === kind && text ? text : [])))]
  const codes = all("code").filter((code) => !/^(error|failed|response\.\w+)$/.test(code))
  const words = withoutMarkup(all("word").join(": ") || body)
  return {
    words: words.replace(/\s+/g, " ").trim(),
    codes,
    status: Number(codes.find((code) => /^[45]\d\d$/.test(code))) || undefined,
  }
}

const longestBody = 2 ** 14

/** An error is large when it quotes the request. A cut would spoil its JSON, so unread fields are dropped first. */
export const trimErrorBody = (body: string): string => {
  const parsed = body.length > longestBody ? Option.getOrUndefined(parseJson(body)) : undefined
  const kept = parsed
    ? JSON.stringify(parsed, (name, value: unknown) => (/^\d*$/.test(name) || isRead(name) ? value : undefined))
    : body
  return kept.slice(0, longestBody)
}

/** The error in one line: its words, and then its codes. */
export const quoteError = (body: string): string => {
  const { words, codes } = readErrorBody(body)
  const named = codes.filter((code) => !words.includes(code)).join(", ")
  return named ? `${words} (${named})` : words
}
