import * as Option from "effect/Option"
import { readlinkSync, realpathSync } from "node:fs"
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path"
import type { Access } from "../../domain/agent/Access.ts"
import type { Agent } from "../../domain/agent/Agent.ts"
import { commandsIn } from "../../domain/agent/commandLine.ts"
import { hostIn, type Permissions } from "../../domain/agent/Permission.ts"

const orUndefined = <A>(work: () => A) => Option.getOrUndefined(Option.liftThrowable(work)())

const mostLinks = 40

/** Where a path leads, also if its end does not exist yet or is a link to nothing. Undefined for a loop of links. */
const realPathOf = (path: string, links = 0): string | undefined => {
  const real = orUndefined(() => realpathSync.native(path))
  if (real || links > mostLinks || dirname(path) === path) return real
  const folder = realPathOf(dirname(path), links)
  if (!folder) return undefined
  const target = orUndefined(() => readlinkSync(join(folder, basename(path))))
  return target === undefined ? join(folder, basename(path)) : realPathOf(from(folder, target), links + 1)
}

/** Unlike `resolve`, this leaves `..` in place. */
const from = (folder: string, path: string) => (isAbsolute(path) ? path : folder + sep + path)

/** Whether a turn's rules cover an access. It looks at the disk each time, since a command may have changed a link. */
export const makeRules = (agent: Agent, permissions: Permissions | undefined): ((access: Access) => boolean) => {
  const { workingDirectory, outputFolder, skillDirectories } = agent
  const { read = [], write = [], commands = [], hosts = [], mcpServers = [] } = permissions ?? {}
  const readable = [...read, ...write, ...(permissions ? skillDirectories : []), outputFolder]
  const [commandRules, hostRules] = [commands.map(commandsIn), hosts.map(hostIn)]

  // After a link, `..` leads the system to one place and a program that tidies the path first to another.
  const isWithin = (folders: ReadonlyArray<string>, path: string, isBarred = (_: string) => false) =>
    [resolve(workingDirectory, path), from(workingDirectory, path)].every((form) => {
      const real = realPathOf(form)
      return folders.some((folder) => {
        const root = realPathOf(resolve(workingDirectory, folder.trim()))
        const rest = real && root ? relative(root, real) : ".."
        return !isAbsolute(rest) && rest.split(sep).every((name) => name !== ".." && !isBarred(name))
      })
    })

  const isListed = (words: ReadonlyArray<string>) =>
    commandRules.some((rule) => rule?.length === 1 && rule[0]?.every((word, at) => word === words[at]))

  // Models often start a line with `cd`.
  const entersOwnFolder = ([name, folder, ...rest]: ReadonlyArray<string>) =>
    name === "cd" && rest.length === 0 && /^[^*-][^*]*$/.test(folder ?? "") && isWithin(readable, folder ?? "")

  const mayRun = (line: string) =>
    commands.some((rule) => rule.trim() === "*" || rule.trim() === line.trim()) ||
    (commandsIn(line)?.every((words, at) => isListed(words) || (at === 0 && entersOwnFolder(words))) ?? false)

  const mayFetch = (url: URL | null) =>
    url !== null &&
    /^https?:$/.test(url.protocol) &&
    hostRules.some((host) => (host?.startsWith("*") ? url.host.endsWith(host.slice(1)) : url.host === host))

  return ({ kind, to }) => {
    if (kind === "read") return isWithin(readable, to)
    // Git runs what its config and its hooks name, so to write those is to run any command.
    if (kind === "write") return isWithin(write, to, (name) => name.toLowerCase() === ".git")
    if (kind === "shell") return mayRun(to)
    return kind === "url" ? mayFetch(URL.parse(to)) : mcpServers.some((name) => name.trim() === to)
  }
}
