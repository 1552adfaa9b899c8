import * as Schema from "effect/Schema"
import { Image } from "../../domain/history/Row.ts"
import type { SdkEvent } from "../../domain/runtime/events.ts"

/** How each format that models read begins, in base64. */
const signatures = { "image/png": "iVBORw0KGg", "image/jpeg": "/9j/", "image/gif": "R0lGOD", "image/webp": "UklGR" }

const sift = (images: ReadonlyArray<Image>, text: string) => {
  const kept = images.flatMap((image) =>
    Object.entries(signatures).flatMap(([mimeType, start]) =>
      image.data.startsWith(start) ? { ...image, mimeType } : [],
    ),
  )
  const note = "\n[An image is left out here, because it is not a PNG, JPEG, GIF or WebP.]"
  return [kept, text + note.repeat(images.length - kept.length)] as const
}

const isPrompt = Schema.is(Schema.Struct({ content: Schema.String, attachments: Schema.Array(Image) }))
const isResult = Schema.is(
  Schema.Struct({ result: Schema.Struct({ content: Schema.String, binaryResultsForLlm: Schema.Array(Image) }) }),
)

/** The runtime checks a new image, but not one in a history, which a provider would then refuse on every turn. */
export const withReadableImages = ({ type, data }: SdkEvent): SdkEvent => {
  if (isPrompt(data)) {
    const [attachments, content] = sift(data.attachments, data.content)
    return { type, data: { ...data, attachments, content, transformedContent: content } }
  }
  if (!isResult(data)) return { type, data }
  const [binaryResultsForLlm, content] = sift(data.result.binaryResultsForLlm, data.result.content)
  return { type, data: { ...data, result: { content, binaryResultsForLlm } } }
}
