import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { shortDigest } from "../../domain/digest.ts"
import type { Conversation } from "../../domain/history/Binding.ts"

/** Named by a hash, so that no id can steer the path. */
export const fileOf = ({ id, home }: Conversation, folder: string, extension: string): string =>
  join(home, folder, `${shortDigest(id)}.${extension}`)

/** A new file lasts only once the folder that names it is on the disk too. Windows can neither sync one, nor needs to. */
export const syncFoldersOf = (path: string): void => {
  for (const folder of process.platform === "win32" ? [] : [dirname(path), dirname(dirname(path))]) {
    const descriptor = openSync(folder, "r")
    try {
      fsyncSync(descriptor)
    } finally {
      closeSync(descriptor)
    }
  }
}

export const codeOf = (error: unknown): unknown => (error instanceof Error && "code" in error ? error.code : undefined)

export const readIfPresent = (path: string): string | undefined => {
  try {
    return readFileSync(path, "utf8")
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined
    throw error
  }
}

/** For a file that SQLite is to open, which would make it readable by all. If its folder was missing, ask again. */
export const createIfAbsent = (path: string): void => {
  try {
    // An existing file must not be opened: to close it would release this process's lock on it.
    writeFileSync(path, "", { flag: "wx", mode: 0o600 })
  } catch (error) {
    if (codeOf(error) === "ENOENT") mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    else if (codeOf(error) !== "EEXIST") throw error
  }
}
