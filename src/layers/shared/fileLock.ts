import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { mkdirSync, rmSync, statSync, unlinkSync, utimesSync, writeFileSync } from "node:fs"
import { hostname } from "node:os"
import { dirname } from "node:path"
import { codeOf, readIfPresent } from "./files.ts"

const owner = `${process.pid} ${hostname()}`
const staleAfterMillis = 30_000

const hasExited = (pid: number) => {
  try {
    process.kill(pid, 0)
    return false
  } catch (error) {
    return codeOf(error) === "ESRCH"
  }
}

/** A pid can be reused, or belong to another machine, so a lock that nobody touches is stale too. */
const isStale = (path: string) => {
  const [pid, host] = readIfPresent(path)?.split(" ") ?? []
  const touched = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()
  return (host === hostname() && hasExited(Number(pid))) || Date.now() - touched > staleAfterMillis
}

const tryLock = (path: string): boolean => {
  try {
    writeFileSync(path, owner, { flag: "wx" })
    return true
  } catch (error) {
    if (codeOf(error) === "ENOENT") mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    else if (codeOf(error) !== "EEXIST") throw error
    else if (isStale(path)) rmSync(path, { force: true })
    else return false
    return tryLock(path)
  }
}

/** Gives a way to take a lock between processes for a scope. One fiber keeps all that are taken from going stale. */
export const makeFileLocks = Effect.gen(function* () {
  const locked = new Set<string>()
  const touch = (path: string) => Effect.ignore(Effect.try(() => utimesSync(path, new Date(), new Date())))
  yield* Effect.forEach(locked, touch).pipe(
    Effect.schedule(Schedule.spaced("5 seconds")),
    Effect.interruptible,
    Effect.forkScoped,
  )

  return Effect.fnUntraced(function* (path: string) {
    const take = Effect.acquireRelease(
      Effect.try({ try: () => tryLock(path) && locked.add(path), catch: (error) => error }),
      (taken) =>
        Effect.ignore(
          Effect.try(() => taken && locked.delete(path) && readIfPresent(path) === owner && unlinkSync(path)),
        ),
    )
    while (!(yield* take)) yield* Effect.sleep("100 millis")
  })
})
