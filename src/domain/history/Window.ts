import { imagesOf, withoutImages } from "./Message.ts"
import type { Entry, Image } from "./Row.ts"

/** The images of one request, in base64. Providers refuse a request from about 30 MB. */
export const imageAllowance = 20 * 2 ** 20
/** Past this the runtime drops images itself, and a tool's new one before a user's old one. */
const mostImages = 50

/** About two million tokens. To summarize more than that in one go would take longer than anyone waits. */
export const textAllowance = 8 * 2 ** 20

export const weightOf = (images: ReadonlyArray<Image> = []): number =>
  images.reduce((sum, { data }) => sum + Math.max(data.length, Math.floor(imageAllowance / mostImages)), 0)

/** The part of a transcript that a request can use. A store may leave out the rest, and so never hold it in memory. */
export interface Window {
  /** If this entry exists, nothing before it is needed. */
  readonly from: string | undefined
}

/** Takes a transcript's entries, oldest first, and keeps the newest text and the newest images that fit beside `reserved`. */
export const makeWindow = ({ from }: Window, reserved: ReadonlyArray<Image> = []) => {
  const kept = new Map<number, Entry>()
  const withImages = new Set<number>()
  let [added, characters, weight, entriesLeftOut] = [0, 0, weightOf(reserved), 0]

  const remove = (place: number, { row }: Entry) => {
    kept.delete(place)
    withImages.delete(place)
    characters -= row.text.length
    weight -= weightOf(imagesOf(row))
  }

  /** Frees a quarter of the room at once. To drop one image each turn would spoil the provider's prompt cache each turn. */
  const makeRoomFor = (images: ReadonlyArray<Image>) => {
    if (weight + weightOf(images) <= imageAllowance) return
    for (const place of withImages) {
      const entry = kept.get(place)
      if (!entry || weight + weightOf(images) <= imageAllowance * 0.75) break
      const row = withoutImages(entry.row, "crowded")
      withImages.delete(place)
      characters += row.text.length - entry.row.text.length
      weight -= weightOf(imagesOf(entry.row))
      kept.set(place, { ...entry, row, imagesLeftOut: imagesOf(entry.row).length })
    }
  }

  const dropOldestText = () => {
    for (const [place, entry] of kept) {
      if (characters <= textAllowance * 0.75 || place === added) break
      // Without its entry, the summary would be taken for void.
      if (entry.id === from) continue
      remove(place, entry)
      entriesLeftOut++
    }
  }

  const add = (entry: Entry) => {
    if (entry.id === from) {
      for (const [place, earlier] of kept) remove(place, earlier)
      entriesLeftOut = 0
    }
    const images = imagesOf(entry.row)
    makeRoomFor(images)
    kept.set(++added, entry)
    if (images.length > 0) withImages.add(added)
    weight += weightOf(images)
    characters += entry.row.text.length
    if (characters > textAllowance) dropOldestText()
  }

  return { add, makeRoomFor, result: () => ({ entries: [...kept.values()], entriesLeftOut }) }
}
