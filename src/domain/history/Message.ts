import type { Image, Origin, Row } from "./Row.ts"

/** What a model is sent: a stored row, or a message that is remembered as it went out. */
export type Message = Row & { readonly origin?: Origin | undefined }

export const withoutOrigin = ({ origin: _, ...message }: Message): Message => message

export const imagesOf = (message: Row): ReadonlyArray<Image> => ("images" in message && message.images) || []

/** A provider charges about 1,600 tokens for a large image, whatever its size in bytes. */
const imageBytes = 4800
const framingBytes = 24

/** No text has more tokens than bytes, so this is also the most tokens that the messages can have. */
export const bytesOf = (messages: ReadonlyArray<Row>): number =>
  messages.reduce(
    (sum, message) =>
      sum +
      framingBytes +
      Buffer.byteLength(message.text) +
      imagesOf(message).length * imageBytes +
      (message.role === "assistant" ? Buffer.byteLength(JSON.stringify(message.toolCalls)) : 0),
    0,
  )

export const clip = (text: string, limit: number): string => {
  if (text.length <= limit) return text
  const half = Math.floor(limit / 2)
  return `${text.slice(0, half)}[… ${text.length - 2 * half} characters left out …]${text.slice(text.length - half)}`.toWellFormed()
}

export const imageNotes = {
  blind: "\n[An image is left out here, because this model cannot see images.]",
  huge: "\n[An image is left out here, because it is too large. Ask for a smaller one.]",
  crowded: "\n[An image is left out here, to make room for newer ones.]",
  old: "\n[An old image is left out here. Ask for it again if you need it.]",
  refused: "[An image is left out here, because the model takes only so many, and not every type or size.]",
}

/** Puts a note in the place of each image. */
export const withoutImages = <A extends { readonly text: string; readonly images?: ReadonlyArray<Image> | undefined }>(
  message: A,
  why: keyof typeof imageNotes,
): A =>
  message.images?.length
    ? { ...message, text: message.text + imageNotes[why].repeat(message.images.length), images: [] }
    : message
