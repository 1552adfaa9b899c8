import type { SessionFsConfig, SessionFsProvider } from "@github/copilot-sdk"
import { randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import * as disk from "node:fs/promises"
import { basename, join } from "node:path"
import type { Agent } from "../../domain/agent/Agent.ts"
import { asShown, savedByRuntime } from "../../domain/agent/output.ts"
import type { SdkEvent } from "../../domain/runtime/events.ts"
import { withReadableImages } from "./readableImages.ts"
import { wellFormed } from "./wellFormed.ts"

const root = "/copilot-session"
const eventLog = `${root}/events.jsonl`

export const sessionFsConfig = (home: string): SessionFsConfig => ({
  initialCwd: home,
  sessionStatePath: root,
  conventions: "posix",
})

/** The log's format is the runtime's own, which is why the SDK's version is exact. */
const logOf = (sessionId: string, events: ReadonlyArray<SdkEvent>) => {
  const timestamp = new Date().toISOString()
  const data = { sessionId, version: 1, producer: "copilot-agent", copilotVersion: "0.0.0", startTime: timestamp }
  let id: string | null = null
  return [{ type: "session.start", data }, ...wellFormed(events.map(withReadableImages))]
    .map((event) => `${JSON.stringify({ ...event, parentId: id, id: (id = randomUUID()), timestamp })}\n`)
    .join("")
}

const missing = (path: string) => Object.assign(new Error(`There is no ${path}.`), { code: "ENOENT" })

/** One session's files, in memory. Its event log starts with `history`. */
export const sessionFiles = (sessionId: string, history: ReadonlyArray<SdkEvent>) => {
  const files = new Map(history.length > 0 ? [[eventLog, logOf(sessionId, history)]] : [])
  const folders = new Set(history.length > 0 ? [root] : [])

  const readFile = async (path: string) => files.get(path) ?? Promise.reject(missing(path))
  const list = async (folder: string) =>
    [...files.keys(), ...folders]
      .filter((path) => path.startsWith(`${folder}/`) && !path.includes("/", folder.length + 1))
      .map((path) => ({ name: path.slice(folder.length + 1), type: files.has(path) ? "file" : "directory" }) as const)

  const provider: SessionFsProvider = {
    readFile,
    writeFile: async (path, content) => void files.set(path, content),
    // An open session has its events in the runtime, and a closed one is never opened again. So none is kept.
    appendFile: async (path, content) => void files.set(path, files.get(path) ?? content),
    exists: async (path) => files.has(path) || folders.has(path),
    stat: async (path) => {
      const now = new Date().toISOString()
      // The runtime also asks about the working directory, which is a real one.
      const real = path.startsWith(root) ? undefined : await disk.stat(path)
      const isDirectory = real?.isDirectory() ?? folders.has(path)
      const size = real?.size ?? (isDirectory ? 0 : Buffer.byteLength(await readFile(path)))
      return { isFile: !isDirectory, isDirectory, size, mtime: now, birthtime: now }
    },
    mkdir: async (path) => void folders.add(root).add(path),
    readdir: async (path) => (await list(path)).map(({ name }) => name),
    readdirWithTypes: list,
    rm: async (path) => {
      files.delete(path)
      folders.delete(path)
    },
    rename: async (from, to) => {
      files.set(to, await readFile(from))
      files.delete(from)
    },
  }
  /** Once the session is open, its history would only be a second copy of the runtime's. */
  const dropHistory = () => {
    if (files.has(eventLog)) files.set(eventLog, logOf(sessionId, []))
  }
  return { provider, hasHistory: history.length > 0, dropHistory }
}

const onDisk: Omit<SessionFsProvider, "stat"> = {
  readFile: (path) => disk.readFile(path, "utf8"),
  writeFile: (path, content, mode) => disk.writeFile(path, content, { mode }),
  appendFile: (path, content, mode) => disk.appendFile(path, content, { mode }),
  exists: async (path) => existsSync(path),
  mkdir: (path, recursive, mode) => disk.mkdir(path, { recursive, mode }).then(() => undefined),
  readdir: (path) => disk.readdir(path),
  readdirWithTypes: async (path) =>
    (await disk.readdir(path, { withFileTypes: true })).map((entry) => ({
      name: entry.name,
      type: entry.isDirectory() ? "directory" : "file",
    })),
  rm: (path, recursive, force) => disk.rm(path, { recursive, force }),
  rename: disk.rename,
}

/** Copilot's own file tools go through a session's provider too, and mean the real files. */
export const withRealFiles = (own: SessionFsProvider, agent: Agent): SessionFsProvider => {
  const at = (path: string) => (path.startsWith(root) ? own : onDisk)
  const saveOutput = async (path: string, content: string) => {
    await disk.mkdir(agent.outputFolder, { recursive: true, mode: 0o700 })
    await disk.writeFile(join(agent.outputFolder, basename(path)), asShown(agent, content), { mode: 0o600 })
  }
  return {
    stat: (path) => own.stat(path),
    readFile: (path) => at(path).readFile(path),
    writeFile: (path, content, mode) =>
      path.search(savedByRuntime) === 0 ? saveOutput(path, content) : at(path).writeFile(path, content, mode),
    appendFile: (path, ...rest) => at(path).appendFile(path, ...rest),
    exists: (path) => at(path).exists(path),
    mkdir: (path, ...rest) => at(path).mkdir(path, ...rest),
    readdir: (path) => at(path).readdir(path),
    readdirWithTypes: (path) => at(path).readdirWithTypes(path),
    rm: (path, ...rest) => at(path).rm(path, ...rest),
    rename: (path, to) => at(path).rename(path, to),
  }
}
