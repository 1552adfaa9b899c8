// The tests' helpers that need Linux. `npm start` uses none of them.
import { execFile } from "node:child_process"
import { readdirSync } from "node:fs"
import { promisify } from "node:util"
import { readOrEmpty } from "./system.js"

/** The Copilot runtimes whose home is under `directory`. */
export const runtimesUnder = (directory) =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && readOrEmpty(`/proc/${name}/cmdline`).includes("copilot-runtime"))
    .map((name) => ({
      pid: Number(name),
      env: Object.fromEntries(
        readOrEmpty(`/proc/${name}/environ`)
          .split("\0")
          .map((pair) => pair.split(/=(.*)/s)),
      ),
    }))
    .filter(({ env }) => env.COPILOT_HOME?.startsWith(directory))

/** Zero for a process that has ended. */
export const residentKilobytes = (pid) => Number(/VmRSS:\s+(\d+)/.exec(readOrEmpty(`/proc/${pid}/status`))?.[1] ?? 0)

/** A process's own CPU time, and that of its children that have ended, in milliseconds. */
export const cpuOf = (pid) => {
  const [user, system, childUser, childSystem] = readOrEmpty(`/proc/${pid}/stat`)
    .split(") ")
    .at(-1)
    .split(" ")
    .slice(11, 15)
  return { own: 10 * user + 10 * system || 0, ended: 10 * childUser + 10 * childSystem || 0 }
}

/** Runs lines as a user would, in a terminal in which `openclaw` is the one given, and takes each question's default. */
export const typeInto = ({ cli, env }, lines, cwd) => {
  const typed = `set -e; stty cols 120 rows 40; openclaw() { node ${JSON.stringify(cli)} "$@"; }\n${lines}`
  const args = ["--quiet", "--return", "--command", typed, "/dev/null"]
  const running = promisify(execFile)("script", args, { env, cwd, timeout: 300_000 })
  running.child.stdout.on("data", (text) => text.includes("confirm") && running.child.stdin.write("\r"))
  return running
}
