import * as Effect from "effect/Effect"
import fs from "node:fs"
import { syncBuiltinESMExports } from "node:module"

/**
 * Stands between the file stores and the disk, for the scope. While `isFull(path, text)` holds, a write stores its first
 * bytes and fails, as on a real disk. `unsynced` has the files that a power cut could still take something from.
 */
export const watchDisk = Effect.gen(function* () {
  const { appendFileSync, writeFileSync, renameSync } = fs
  const disk = { isFull: () => false, unsynced: new Set() }
  const watched = (write) => (path, text, options) => {
    if (!/\/(bindings|transcripts)\//.test(path) || text === "" || options?.flag) return write(path, text, options)
    const isFull = disk.isFull(path, text)
    write(path, isFull ? text.slice(0, 20) : text, options)
    if (isFull) throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" })
    disk.unsynced[options?.flush ? "delete" : "add"](path)
  }
  const rename = (from, to) => {
    renameSync(from, to)
    disk.unsynced[disk.unsynced.delete(from) ? "add" : "delete"](to)
  }
  const use = (functions) => Effect.sync(() => (Object.assign(fs, functions), syncBuiltinESMExports()))
  yield* Effect.acquireRelease(
    use({ appendFileSync: watched(appendFileSync), writeFileSync: watched(writeFileSync), renameSync: rename }),
    () => use({ appendFileSync, writeFileSync, renameSync }),
  )
  return disk
})
