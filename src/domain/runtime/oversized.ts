import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { clip, imageNotes } from "../history/Message.ts"
import type { Image } from "../history/Row.ts"

// Content that would hold up or kill a runtime, which other turns share. The runtime is given a note in its place.

/*
 * The runtime's tokenizer takes a run of letters, of spaces or of marks as one word. Its time grows faster than the
 * word's length, and a million spaces overflow its stack.
 */
const longRun = 2000
const classes = [String.raw`\p{L}\p{M}`, String.raw`\p{White_Space}`, String.raw`\p{P}\p{S}\p{M}\p{C}\r\n`]
const runs = classes.map((kind) => ({
  start: new RegExp(`(?<![${kind}])[${kind}]{${longRun}}`, "gu"),
  end: new RegExp(`[^${kind}]|$`, "gu"),
}))

/** A text may have this many characters of each kind in long runs, such as a gene's letters. */
const runAllowance = 2 ** 16

/** The same text if it is within that. To shorten a text twice changes nothing more. */
export const withShortRuns = (whole: string): string => {
  if (whole.length <= runAllowance) return whole
  return runs.reduce((text, { start, end }) => {
    let [kept, from, left] = ["", 0, runAllowance]
    for (const { index } of text.matchAll(start)) {
      end.lastIndex = index
      const to = end.exec(text)?.index ?? text.length
      if (to - index <= left) left -= to - index
      else [kept, from] = [kept + text.slice(from, index) + clip(text.slice(index, to), 200), to]
    }
    return kept + text.slice(from)
  }, whole)
}

export const hasLongRuns = (data: unknown): boolean =>
  typeof data === "string"
    ? withShortRuns(data) !== data
    : Predicate.isObjectKeyword(data) && Object.values(data).some(hasLongRuns)

type Sides = readonly [number, number]

const jpegSides = (file: Buffer): Sides => {
  for (let at = 2; ; at += file.readUInt8(at + 1) === 0xff ? 1 : 2 + file.readUInt16BE(at + 2)) {
    const marker = file.readUInt8(at + 1)
    if (marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker))
      return [file.readUInt16BE(at + 5), file.readUInt16BE(at + 7)]
  }
}

/** By the file's header. Zero for a format that is not known, or a header that is cut short. */
const readSides = Option.liftThrowable((file: Buffer): Sides => {
  const has = (text: string, at: number) => file.toString("latin1", at, at + text.length) === text
  const bits = (at: number, shift: number, length: number) => (file.readUInt32LE(at) >>> shift) % 2 ** length
  if (has("PNG", 1)) return [file.readUInt32BE(16), file.readUInt32BE(20)]
  if (has("GIF", 0)) return [bits(6, 0, 16), bits(6, 16, 16)]
  if (has("WEBPVP8X", 8)) return [bits(24, 0, 24) + 1, bits(26, 8, 24) + 1]
  if (has("WEBPVP8L", 8)) return [bits(21, 0, 14) + 1, bits(21, 14, 14) + 1]
  if (has("WEBPVP8 ", 8)) return [bits(26, 0, 14), bits(26, 16, 14)]
  return has("\xff\xd8", 0) ? jpegSides(file) : [0, 0]
})

const sidesOf = (file: Buffer) => Option.getOrElse(readSides(file), (): Sides => [0, 0])

/** The runtime scales such an image down. */
export const isLarge = ({ data }: Image): boolean => {
  const file = Buffer.from(data, "base64")
  return file.length > 3 * 2 ** 20 || Math.max(...sidesOf(file)) > 2000
}

/** To scale an image down takes the runtime about a second for 20 million pixels. This many count as none. */
const pixelsAsTheyAre = 2048 ** 2

/** A 48-megapixel photo fits, and so do ten of 12 megapixels in one message. */
const [pixelsOfOne, pixelsOfAll] = [50e6, 125e6]

export const withoutHugeImages = <
  A extends { readonly text: string; readonly images?: ReadonlyArray<Image> | undefined },
>(
  message: A,
): A => {
  let left = pixelsOfAll
  const { text, images: all = [] } = message
  const images = all.filter(({ data }) => {
    const file = Buffer.from(data, "base64")
    const [width, height] = sidesOf(file)
    const pixels = width * height
    // The runtime may read a file that is no picture as text.
    if (pixels === 0) return !hasLongRuns(file.toString())
    return pixels <= pixelsAsTheyAre || (pixels <= Math.min(left, pixelsOfOne) && (left -= pixels) >= 0)
  })
  return images.length < all.length
    ? { ...message, text: text + imageNotes.huge.repeat(all.length - images.length), images }
    : message
}
