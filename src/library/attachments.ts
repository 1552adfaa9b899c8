import * as Effect from "effect/Effect"
import { readFile, stat } from "node:fs/promises"
import { extname, resolve } from "node:path"
import { messageOf } from "../domain/failure/messageOf.ts"
import { malformed } from "../domain/failure/refusals.ts"
import type { Image } from "../domain/history/Row.ts"
import { imageLimitBytes } from "../domain/Limits.ts"

// The runtime would send only a file's path. Its content is put in the prompt instead, and so in the transcript.

const imageTypes: Readonly<Record<string, string>> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
}

/** The fence is longer than any in the text, so that the text cannot end it. */
export const quoteFile = (name: string, bytes: Uint8Array): string => {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes)
  const fence = "`".repeat(text.matchAll(/`+/g).reduce((most, [run]) => Math.max(most, run.length + 1), 3))
  return `The attached file ${JSON.stringify(name)}:\n${fence}\n${text}\n${fence}`
}

const read = async (name: string, folder: string): Promise<string | Image> => {
  const path = resolve(folder, name)
  const found = await stat(path)
  if (!found.isFile()) throw new Error("it is not a file")
  if (found.size > imageLimitBytes) throw new Error("it is larger than any prompt may be")
  const [bytes, mimeType] = [await readFile(path), imageTypes[extname(path).toLowerCase()]]
  return mimeType ? { mimeType, data: bytes.toString("base64") } : quoteFile(name, bytes)
}

export const readAttachments = (names: ReadonlyArray<string>, folder = ".") =>
  Effect.forEach(names, (name) =>
    Effect.tryPromise({
      try: () => read(name, folder),
      catch: (cause) =>
        malformed(
          `The attachment ${JSON.stringify(name)} cannot be sent: ${messageOf(cause)}. Attach images, and files of UTF-8 text.`,
        ),
    }),
  )
