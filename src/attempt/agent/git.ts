import { execFile } from "node:child_process"
import { promisify } from "node:util"

/** What git prints in a folder. Undefined outside a checkout, and without git. */
export const git = (cwd: string, ...args: ReadonlyArray<string>): Promise<string | undefined> =>
  // A checkout's config may name a program for git to run as its monitor.
  promisify(execFile)("git", ["-c", "core.fsmonitor=false", ...args], {
    cwd,
    maxBuffer: 2 ** 28,
    timeout: 30_000,
  }).then(
    ({ stdout }) => stdout,
    () => undefined,
  )
