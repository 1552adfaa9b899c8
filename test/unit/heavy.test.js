import { expect, it } from "vitest"
import { withoutHugeImages, withShortRuns } from "../../src/domain/runtime/oversized.ts"

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, "latin1")))
const little = (value, length) => [...Array(length).keys()].map((at) => Math.floor(value / 256 ** at) % 256)
const big = (value, length) => little(value, length).toReversed()
const webp = (kind, ...rest) => bytes("RIFF\0\0\0\0WEBP", kind, "\0\0\0\0", ...rest)

/** The start of a square image's file, by each format's specification. */
const headers = {
  PNG: (side) => bytes("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", big(side, 4), big(side, 4)),
  GIF: (side) => bytes("GIF89a", little(side, 2), little(side, 2)),
  JPEG: (side) => bytes("\xff\xd8\xff\xe1\0\x04\xff\xc0", "\xff\xff\xc2\0\x11\x08", big(side, 2), big(side, 2)),
  "lossy WebP": (side) => webp("VP8 ", "\0\0\0\x9d\x01\x2a", little(side, 2), little(side, 2)),
  "lossless WebP": (side) => webp("VP8L", "\x2f", little((side - 1) * (2 ** 14 + 1), 4)),
  "extended WebP": (side) => webp("VP8X", "\0\0\0\0", little(side - 1, 3), little(side - 1, 3)),
}

const keptOf = (files) =>
  withoutHugeImages({ text: "", images: files.map((file) => ({ data: file.toString("base64") })) }).images.length

it.each(Object.entries(headers))("a %s may have 50 million pixels", (_, header) =>
  expect([7071, 7072].map((side) => keptOf([header(side)]))).toEqual([1, 0]),
)

it("a message may have ten photos of 12 megapixels, and any number of small or unreadable images", () => {
  expect(keptOf(Array(12).fill(headers.JPEG(3465)))).toBe(10)
  expect(keptOf([...Array(50).fill(headers.PNG(2048)), bytes("\xff\xd8\xff"), bytes("")])).toBe(52)
})

// It would time out if a run were searched for from each of its characters.
it("many runs share one allowance, and those just under the limit are left as they are", () => {
  const [under, over] = [1999, 2000].map((length) => `${"a".repeat(length)}1`.repeat(2000))
  const short = withShortRuns(over)
  expect([withShortRuns(under) === under, short.match(/a{2000}/g).length, withShortRuns(short) === short]).toEqual([
    true,
    32,
    true,
  ])
})
