import { readFileSync } from "node:fs"
import { join } from "node:path"
import type { Conversation } from "../../domain/Binding.ts"
import { shortDigest } from "../../domain/digest.ts"

/** Named by a hash, so that no id can steer the path. */
export const fileOf = ({ id, home }: Conversation, folder: string, extension: string): string =>
  join(home, folder, `${shortDigest(id)}.${extension}`)

export const codeOf = (error: unknown): unknown => (error instanceof Error && "code" in error ? error.code : undefined)

export const readIfPresent = (path: string): string | undefined => {
  try {
    return readFileSync(path, "utf8")
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined
    throw error
  }
}
