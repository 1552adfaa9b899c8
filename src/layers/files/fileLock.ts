import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { existsSync, rmSync, statSync } from "node:fs"
import { DatabaseSync } from "node:sqlite"
import { inRealTime } from "../../waits/timeLimit.ts"
import { createIfAbsent } from "./disk.ts"

// The system releases a file lock when its process dies, so none is ever stale. Node has such locks only in SQLite.
// The file stays empty, and so a full disk leaves nothing half written.

const sqliteBusy = 5

/** An inode's number may be used again, and its birth time tells the two files apart. */
const identityOf = (path: string) => {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false })
  return stats && `${stats.ino} ${stats.birthtimeNs}`
}

/** Undefined if someone else has the lock. */
const tryLock = (path: string): DatabaseSync | undefined => {
  createIfAbsent(path)
  const file = identityOf(path)
  if (!file) return tryLock(path)
  const lock = new DatabaseSync(path)
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
    if (identityOf(path) === file) return lock
  } catch (error) {
    if (identityOf(path) === file) {
      lock.close()
      if (error instanceof Error && "errcode" in error && error.errcode === sqliteBusy) return undefined
      throw error
    }
  }
  // The last holder has deleted the file that we opened.
  lock.close()
  return tryLock(path)
}

const release = (path: string, lock: DatabaseSync) =>
  Effect.try(() => rmSync(path, { force: true })).pipe(
    Effect.ignore,
    Effect.map(() => lock.close()),
  )

/** True if it has taken the lock for the scope. */
const takeIfFree = (path: string) =>
  Effect.try({ try: () => tryLock(path), catch: (error) => error }).pipe(
    Effect.tap((lock) => (lock ? Effect.addFinalizer(() => release(path, lock)) : Effect.void)),
    Effect.map((lock) => lock !== undefined),
    Effect.uninterruptible,
  )

const take = Effect.fnUntraced(function* (path: string) {
  while (!(yield* takeIfFree(path))) yield* inRealTime(Effect.sleep("10 millis"))
})

/**
 * Takes a lock between processes for the scope. One that has to wait holds a second lock meanwhile,
 * behind which later ones wait. Otherwise a busy holder would always take the first one again before it.
 */
export const lockFile = Effect.fnUntraced(function* (path: string) {
  const next = `${path}-next`
  if (!existsSync(next) && (yield* takeIfFree(path))) return
  const scope = yield* Effect.scope
  yield* Effect.scoped(Effect.andThen(take(next), Scope.provide(take(path), scope)))
})
