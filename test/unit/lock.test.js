import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as TestClock from "effect/TestClock"
import { existsSync, rmSync, statSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { makeFileLocks } from "../../src/layers/shared/fileLock.ts"
import { scratch } from "../support/system.js"

it.scoped("a lock is kept from going stale while it is held, and is then removed", () =>
  Effect.gen(function* () {
    const folder = scratch("lock")
    const path = join(folder, "a.lock")
    const lock = yield* makeFileLocks
    yield* Effect.scoped(
      Effect.gen(function* () {
        yield* lock(path)
        utimesSync(path, 0, 0)
        yield* TestClock.adjust("5 seconds")
        expect(statSync(path).mtimeMs).toBeGreaterThan(0)
      }),
    )
    expect(existsSync(path)).toBe(false)
    rmSync(folder, { recursive: true })
  }),
)
