import { readdir, readFile } from "node:fs/promises"

// Linux shows each process's environment, which a command passes on to all that it starts, however that detaches.

const read = (pid: string, file: string) => readFile(`/proc/${pid}/${file}`, "latin1").catch(() => "")

const describe = async (pid: string) => {
  const stat = await read(pid, "stat")
  const [state = "Z", , , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  return {
    pid: Number(pid),
    session,
    isGone: !stat || state === "Z",
    variables: (await read(pid, "environ")).split("\0"),
  }
}

/** What the commands of these Copilot sessions have started. A process that has emptied its environment counts by its company. */
export const processesOf = async (sessionIds: ReadonlyArray<string>) => {
  const pids = (await readdir("/proc").catch(() => [])).filter((name) => /^\d+$/.test(name))
  const all = (await Promise.all(pids.map(describe))).filter(({ isGone }) => !isGone)
  // An MCP server has the session's id too, and lacks the other variable.
  const marked = all.filter(
    ({ variables }) =>
      variables.includes("COPILOT_CLI=1") &&
      sessionIds.some((id) => variables.includes(`COPILOT_AGENT_SESSION_ID=${id}`)),
  )
  const company = new Set(marked.map(({ session }) => session))
  company.delete(all.find(({ pid }) => pid === process.pid)?.session)
  return all.filter((each) => marked.includes(each) || company.has(each.session))
}

/** For a shell, that is the line which it runs. */
export const commandOf = async (pid: number): Promise<string> => {
  const words = (await readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "")).split("\0")
  return (words.includes("--norc") ? words.slice(words.indexOf("-c") + 1) : words).join(" ").trim()
}
