// A small git checkout for a coding agent to work in.
import { execFileSync } from "node:child_process"
import { mkdirSync, readdirSync, readlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { call } from "./script.js"
import { readOrEmpty } from "./system.js"

export const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], { cwd, encoding: "utf8" })

export const makeCheckout = (folder, files) => {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  git(folder, "init", "--quiet", "--initial-branch", "trunk")
  git(folder, "add", ".")
  git(folder, "commit", "--quiet", "--message", "First")
  return folder
}

export const bash = (command, more) => call("bash", { command, description: "test", ...more })

/** A command that ends once the test has made this file. */
export const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`

const folderOf = (pid) => {
  try {
    return readlinkSync(`/proc/${pid}/cwd`)
  } catch {
    return undefined
  }
}

/** The processes that work in a folder, but for Copilot runtimes. */
export const processesIn = (folder) =>
  readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && folderOf(pid) === folder)
    .map((pid) => ({ pid: Number(pid), command: readOrEmpty(`/proc/${pid}/cmdline`).replaceAll("\0", " ").trim() }))
    .filter(({ command }) => command && !command.includes("copilot-runtime"))
