import * as Predicate from "effect/Predicate"
import { imageNotes } from "../history/Message.ts"
import type { Image } from "../history/Row.ts"
import type { Json } from "./Dialect.ts"

// The images of a request, on any wire.

export interface SentImage extends Image {
  /** The part of the request that holds it. */
  readonly part: Json
}

/** One pixel. The runtime is given it for an image that the model has refused, and the request gets the note. */
export const refusedImage: Image = {
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAADXRFWHRUaXRsZQByZWZ1c2VkugRMHgAAAApJREFUeJxjYAAAAAIAAUivpHEAAAAASUVORK5CYII=",
}

const holders = ["messages", "input", "content", "output"]

const imageIn = ({ type, image_url: link, source }: Json): Image | undefined => {
  if (type === "image" && Predicate.isObject(source) && typeof source["data"] === "string")
    return { mimeType: String(source["media_type"]), data: source["data"] }
  const url = Predicate.isObject(link) ? link["url"] : link
  if (typeof url !== "string") return undefined
  const [head, mimeType] = /^data:([^;,]*);base64,/.exec(url) ?? []
  return head && mimeType ? { mimeType, data: url.slice(head.length) } : undefined
}

const partsOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

/** Oldest first. */
export const imagesIn = (body: Json): Array<SentImage> => {
  const found: Array<SentImage> = []
  const visit = (part: unknown) => {
    if (!Predicate.isObject(part)) return
    const image = imageIn(part)
    if (image) found.push({ ...image, part })
    else for (const name of holders) partsOf(part[name]).forEach(visit)
  }
  visit(body)
  return found
}

/** A cache mark on the image stays. */
const noteFor = ({ type, image_url: _url, source: _source, detail: _detail, ...rest }: Json): Json => ({
  type: type === "input_image" ? "input_text" : "text",
  text: imageNotes.refused,
  ...rest,
})

export const withNotesFor = (body: Json, images: ReadonlyArray<SentImage>): Json => {
  const parts = new Set(images.map(({ part }) => part))
  const change = (part: Json): Json => {
    if (parts.has(part)) return noteFor(part)
    const lists = holders
      .filter((name) => Array.isArray(part[name]))
      .map((name) => [name, partsOf(part[name]).map((inner) => (Predicate.isObject(inner) ? change(inner) : inner))])
    return { ...part, ...Object.fromEntries(lists) }
  }
  return parts.size > 0 ? change(body) : body
}
