import * as Option from "effect/Option"
import { InputInvalid } from "./failure/refusals.ts"
import { clip } from "./history/Message.ts"
import type { Image } from "./history/Row.ts"
import { imageLimitBytes, textLimitBytes } from "./Limits.ts"
import type { AttemptInput } from "./turn/Attempt.ts"
import type { ToolOutput } from "./turn/Tool.ts"

// The runtime takes minutes and gigabytes over a message that no model would accept, and other turns share it.

const mebibytes = (bytes: number) => `${Math.ceil((10 * bytes) / 2 ** 20) / 10} MiB`

/** What a message has too much of, in words. Undefined if it is within the limits. */
export const excessOf = (
  { text, images = [] }: { readonly text: string; readonly images?: ReadonlyArray<Image> | undefined },
  textLimit = textLimitBytes,
): string | undefined => {
  const over = (what: string, bytes: number, limit: number) =>
    bytes > limit ? `${mebibytes(bytes)} of ${what}, and the limit is ${mebibytes(limit)}` : undefined
  const imageBytes = images.reduce((sum, { data }) => sum + data.length, 0)
  return over("text", Buffer.byteLength(text), textLimit) ?? over("images in base64", imageBytes, imageLimitBytes)
}

/** Plain prose has about this many. */
const bytesPerToken = 6

export const oversizedPrompt = <R>(input: AttemptInput<R>): InputInvalid | undefined => {
  const { instructions, context, prompt, images, endpoint } = input
  const limit = Math.max(textLimitBytes, bytesPerToken * (endpoint?.maxPromptTokens ?? 0))
  const excess = excessOf({ text: [instructions, context, prompt].join(""), images }, limit)
  if (!excess) return undefined
  const message = `The prompt, with its instructions and context, has ${excess}. Send less.`
  return new InputInvalid({ reason: "too-large", message })
}

const asJson = Option.liftThrowable((value: unknown) => JSON.stringify(value))

/** A result that is too large becomes an error, from which the model can go on. */
export const withinLimits = (output: ToolOutput): ToolOutput => {
  const excess = excessOf(output)
  // No store could write such a row, and every later one would wait behind it.
  if (!excess)
    return Option.isSome(asJson(output.details)) ? output : { ...output, details: "[These details are no JSON.]" }
  const text = `The tool ran, but its result has ${excess}. Ask it for less at a time. A part of the text follows.`
  // A slice would keep the whole text in memory.
  const part = Buffer.from(clip(output.text, 2000)).toString()
  return { text: `${text}\n\n${part}`, isError: true, endsTurn: output.endsTurn }
}
