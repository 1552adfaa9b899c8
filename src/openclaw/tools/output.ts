import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { type OpenClawAgentToolResult as Result, sanitizeToolResult } from "openclaw/plugin-sdk/agent-harness-runtime"
import { resolveLiveToolResultMaxChars, sliceToolResultTextToBudget } from "openclaw/plugin-sdk/text-utility-runtime"
import { defaultPromptLimit } from "../../domain/Model.ts"
import type { ToolOutput } from "../../domain/Tool.ts"
import { asArguments, readContent } from "../transcript/messages.ts"
import { contextWindowOf, type HostTurn } from "../turn/HostTurn.ts"

/**
 * Masks secrets by the host's patterns and the operator's. Many tools answer in JSON, where a key that starts a line
 * comes right after the `n` of `\n`, and matches no pattern. So each such escape is followed by a line break meanwhile.
 */
export const masked = (text: string): string =>
  String(sanitizeToolResult(text.replace(/\\[nrt]/g, "$&\n"))).replace(/(\\[nrt])\n/g, "$1")

export const withSecretsMasked = (result: Result): Result => ({
  ...result,
  content: result.content.map((part) => (part.type === "text" ? { ...part, text: masked(part.text) } : part)),
})

/** The host counts a CJK character as up to this many. */
const heaviestCharacter = 4

/** The end is kept too: it has a command's error, and the marker that closes untrusted content. */
const capped = (text: string, maxChars: number) => {
  if (sliceToolResultTextToBudget(text, maxChars).length === text.length) return text
  const tail = text.slice(-Math.ceil(maxChars / 40))
  const noticeOf = (count: number) => `\n[${count} characters were truncated here. Ask for a smaller part.]\n`
  const room = maxChars - heaviestCharacter * tail.length - noticeOf(text.length).length
  const head = sliceToolResultTextToBudget(text, Math.max(0, room))
  return `${head}${noticeOf(text.length - head.length - tail.length)}${tail}`.toWellFormed()
}

/** What the built-in runtime stores of a result's details, in bytes. */
const detailsLimit = 8192

const isSmall = (value: unknown) => !Predicate.isObject(value) && String(value).length <= 200

/** Details often repeat the whole output. Large ones keep only their short fields, such as an exit code. */
const storable = (details: unknown) => {
  const safe = sanitizeToolResult(details)
  if (Buffer.byteLength(JSON.stringify(safe) ?? "") <= detailsLimit) return safe
  const short = Record.toEntries(Record.filter(asArguments(safe), isSmall)).slice(0, 20)
  return { ...Record.fromEntries(short), persistedDetailsTruncated: true }
}

/** A result as the model and the transcript get it. Mask it first, because half a secret matches no pattern. */
export const outputOf = (turn: HostTurn, { content, details }: Result): ToolOutput => {
  const { text, images } = readContent(content)
  const contextWindowTokens = contextWindowOf(turn) ?? defaultPromptLimit
  return {
    text: capped(text, resolveLiveToolResultMaxChars({ contextWindowTokens })),
    images,
    details: storable(details),
  }
}
