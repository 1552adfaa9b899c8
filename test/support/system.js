import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, realpathSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

export const root = join(import.meta.dirname, "../..")

export const scratch = (name) => realpathSync(mkdtempSync(join(tmpdir(), `copilot-${name}-`)))

export const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return port
}

/** Polls until `check` gives something truthy, and returns that. */
export const until = async (check, millis = 150_000) => {
  const deadline = Date.now() + millis
  for (let polls = 0; ; polls++) {
    const value = await check()
    if (value) return value
    if (Date.now() > deadline) throw new Error(`Still false after ${millis} ms: ${check}`)
    // Each pause is longer, so that a long wait does not slow what it waits for.
    await sleep(Math.min(20 + polls * 5, 250))
  }
}

export const readOrEmpty = (path) => {
  try {
    return readFileSync(path, "latin1")
  } catch {
    return ""
  }
}

/** The files under `directory` that contain `text`. */
export const filesHolding = (directory, text) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.includes("node_modules") && readOrEmpty(path).includes(text))
