import * as Arr from "effect/Array"
import type { Image } from "../history/Row.ts"

// What a model takes of images, and what to try when it refuses some. Sizes are in characters of base64.

export interface ImageLimits {
  readonly count?: number
  readonly size?: number
  /** Of a whole request. */
  readonly requestSize?: number
  readonly refusedTypes?: ReadonlyArray<string>
}

/** As GitHub lists them. Models take more than that, so these only guide the search after a refusal. */
export interface ListedImages {
  readonly count: number | undefined
  readonly bytes: number | undefined
  readonly types: ReadonlyArray<string> | undefined
}

export const tightest = (a: ImageLimits, b: ImageLimits): Required<ImageLimits> => ({
  count: Math.min(a.count ?? Infinity, b.count ?? Infinity),
  size: Math.min(a.size ?? Infinity, b.size ?? Infinity),
  requestSize: Math.min(a.requestSize ?? Infinity, b.requestSize ?? Infinity),
  refusedTypes: Arr.union(a.refusedTypes ?? [], b.refusedTypes ?? []),
})

export const sizeOf = (images: ReadonlyArray<Image>): number => images.reduce((sum, { data }) => sum + data.length, 0)

/** The newest images that fit, beside `textSize` of all else in the request. */
export const within = <I extends Image>(images: ReadonlyArray<I>, limits: ImageLimits, textSize: number): Array<I> => {
  const { count, size, requestSize, refusedTypes } = tightest(limits, {})
  let room = requestSize - textSize
  const fits = ({ mimeType, data: { length } }: I) =>
    !refusedTypes.includes(mimeType) && length <= Math.min(size, room) && (room -= length) >= 0
  return images.toReversed().filter(fits).slice(0, count).toReversed()
}

/** A request to try, and what its success shows. */
export interface Trial<I> {
  readonly kept: ReadonlyArray<I>
  /** It holds for all who use the model. */
  readonly proves?: ImageLimits
  /** One damaged image would explain the refusal as well, so only this session goes by it. */
  readonly suggests?: ImageLimits
}

export interface ImageRefusal {
  readonly status: number
  readonly words: string
  /** No rule knows its reason. */
  readonly isUnplaced: boolean
}

const aboutImages = /image|vision|\bmedia\b|multimodal/i
const aboutOtherThings = /signature|encrypted|reasoning|thinking|schema|response.?format|parameter|tool|token/i
const aboutCount = /too m(any|uch)|at most|(maximum|max|limit) (number|of|allowed)|up to \d|only (supports? )?\d/i
const aboutSize = /(exceed|over|larger).{0,40}(\d ?[MK]i?B|bytes)|too (large|big)/i
const aboutType = /media.?type|mime|image\/\w/i
const aboutVision = /not support.{0,20}(image|vision)|vision is not|(image input|multimodal).{0,20}(not|only) support/i

/** Each step leaves out a quarter of the request or more. The newest image goes last, unless it is nearly all of it. */
const smaller = <I extends Image>(images: ReadonlyArray<I>, textSize: number): Array<Trial<I>> => {
  const [whole, newest] = [textSize + sizeOf(images), textSize + sizeOf(images.slice(-1))]
  const requestSize = Math.max(0.75 * whole, newest < 0.95 * whole ? newest : 0)
  return [{ kept: within(images, { requestSize }, textSize), proves: { requestSize: whole - 1 } }]
}

/** The counts to try, highest first. The list's comes first if it is near. */
const countsBelow = (refused: number, listed = 0) => {
  const first = listed > 1 && listed < refused && listed >= refused / 2 ? listed : refused - 1
  const halves = Array.from({ length: 6 }, (_, step) => Math.floor(first / 2 ** step))
  return Arr.dedupe([...halves, ...(listed < first ? [listed] : [])])
    .filter((count) => count > 0)
    .toSorted((a, b) => b - a)
}

/** The requests to try after a refusal, in order. There are none if it is not about the images. */
export const trialsAfter = <I extends Image>(
  { status, words, isUnplaced }: ImageRefusal,
  images: ReadonlyArray<I>,
  textSize: number,
  listed: ListedImages | undefined,
): Array<Trial<I>> => {
  const isTooLarge = (status === 413 || /request.{0,12}too.large/i.test(words)) && !/token/i.test(words)
  if (isTooLarge) return sizeOf(images) > textSize / 3 ? smaller(images, textSize) : []
  const says = (pattern: RegExp) => aboutImages.test(words) && pattern.test(words)
  if (!aboutImages.test(words) && (!isUnplaced || aboutOtherThings.test(words))) return []

  const proving = (proves: ImageLimits) => ({ kept: within(images, proves, textSize), proves })
  const numbers = (words.match(/(?<![\w.[-])\d+(?![\w\]-]|\.\d| ?[MK]i?B)/g) ?? []).map(Number)
  const stated = Math.max(...numbers.filter((number) => number < images.length))
  if (says(aboutCount) && stated > 0) return [proving({ count: stated })]
  if (says(aboutSize)) return [proving({ size: Math.max(...images.map(({ data }) => data.length)) - 1 })]

  const types = Arr.dedupe(images.map(({ mimeType }) => mimeType))
  const unlisted = proving({
    refusedTypes: types.filter((type) => listed?.types?.includes(type) === false),
    ...(listed?.bytes && { size: 4 * Math.ceil(listed.bytes / 3) }),
  })
  const rare = says(aboutType) ? Arr.intersection(["image/gif", "image/webp"], types) : []
  const fewer = (says(aboutVision) ? [] : countsBelow(unlisted.kept.length, listed?.count)).map((count) => {
    const limits = { ...unlisted.proves, count }
    const isSure = (count > 1 && count === listed?.count) || (says(aboutCount) && count === images.length - 1)
    const isLikely = count > 1 && !aboutImages.test(words)
    return {
      kept: within(images, limits, textSize),
      ...(isSure ? { proves: limits } : isLikely && { suggests: limits }),
    }
  })
  return [
    unlisted,
    ...rare.map((type) => proving({ refusedTypes: [type] })),
    ...(rare.length > 1 ? [proving({ refusedTypes: rare })] : []),
    ...fewer,
    // The newest may itself be damaged.
    ...(says(aboutVision) ? [] : [{ kept: images.slice(0, -1) }]),
    { kept: [] },
  ]
}
