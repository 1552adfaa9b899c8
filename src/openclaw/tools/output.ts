import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { defaultPromptLimit } from "../../domain/account/Model.ts"
import type { ToolOutput } from "../../domain/turn/Tool.ts"
import { maskAll, maskResult, maskText } from "../host/masking.ts"
import { results } from "../host/openclaw.ts"
import type { OpenClawAgentToolResult as Result } from "../host/types.ts"
import { asArguments, readContent } from "../transcript/messages.ts"
import { contextWindowOf, type HostTurn } from "../turn/HostTurn.ts"
import type { Call } from "./Call.ts"

const mapTexts = (result: Result, map: (text: string) => string): Result => ({
  ...result,
  content: result.content.map((part) => (part.type === "text" ? { ...part, text: map(part.text) } : part)),
})

export const withSecretsMasked = ({ params }: HostTurn, result: Result): Result =>
  mapTexts(result, (text) => maskText(params.config, text))

/** In a `.env` file, what is assigned to a name such as `DB_PASSWORD` is the secret itself, and not code. */
export const withEnvFileMasked = ({ name, args: { path } }: Call, result: Result): Result =>
  name === "read" && typeof path === "string" && /(^|[/\\])\.env\.[^/\\]+$|\.env$/i.test(path.trim())
    ? { ...mapTexts(result, (text) => String(maskAll(text))), details: maskAll(result.details) }
    : result

/** The host counts a CJK character as up to this many. */
const heaviestCharacter = 4

/** The built-in runtime's cap for a small window. */
const leastMaxChars = 16_000

const startOf = (text: string, maxChars: number) =>
  results.slice?.(text, maxChars) ?? text.slice(0, maxChars / heaviestCharacter)

/** The end is kept too: it has a command's error, and the marker that closes untrusted content. */
const capped = (text: string, maxChars: number) => {
  if (startOf(text, maxChars).length === text.length) return text
  const tail = text.slice(-Math.ceil(maxChars / 40))
  const noticeOf = (count: number) => `\n[${count} characters were truncated here. Ask for a smaller part.]\n`
  const room = maxChars - heaviestCharacter * tail.length - noticeOf(text.length).length
  const head = startOf(text, Math.max(0, room))
  return `${head}${noticeOf(text.length - head.length - tail.length)}${tail}`.toWellFormed()
}

/** What the built-in runtime stores of a result's details, in bytes. */
const detailsLimit = 8192

const isSmall = (value: unknown) => !Predicate.isObjectKeyword(value) && String(value).length <= 200

/** Details often repeat the whole output. Large ones keep only their short fields, such as an exit code. */
const storable = ({ params }: HostTurn, details: unknown) => {
  const safe = maskResult(params.config, details)
  if (Buffer.byteLength(JSON.stringify(safe) ?? "") <= detailsLimit) return safe
  const short = Record.toEntries(Record.filter(asArguments(safe), isSmall)).slice(0, 20)
  return { ...Record.fromEntries(short), persistedDetailsTruncated: true }
}

/** A result as the model and the transcript get it. Mask it first, because half a secret matches no pattern. */
export const outputOf = (turn: HostTurn, { content, details }: Result): ToolOutput => {
  const { text, images } = readContent(content)
  const contextWindowTokens = contextWindowOf(turn) ?? defaultPromptLimit
  return {
    text: capped(text, results.maxChars?.({ contextWindowTokens }) ?? leastMaxChars),
    images,
    details: storable(turn, details),
  }
}
