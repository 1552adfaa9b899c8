import * as Effect from "effect/Effect"
import { mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"

/** An empty folder that is deleted with the scope. */
export const scratchHome = Effect.acquireRelease(
  Effect.promise(() => mkdtemp(join(tmpdir(), "copilot-test-"))),
  (path) => Effect.promise(() => rm(path, { recursive: true, force: true, maxRetries: 3 })),
)
