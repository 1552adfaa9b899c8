import { lstat } from "node:fs/promises"
import { relative, resolve } from "node:path"
import type { Access } from "../../domain/agent/Access.ts"
import { git } from "./git.ts"

/** Undefined for a file that is not there. */
const stateOf = (path: string) =>
  lstat(path, { bigint: true }).then(
    (file) => (file.isDirectory() ? undefined : [file.mtimeNs, file.size, file.mode, file.ino].join()),
    () => undefined,
  )

/** Finds the files that a turn changes, by comparing them before its first call that could, and at its end. */
export const watchFiles = (folder: string) => {
  const before = new Map<string, Promise<string | undefined>>()
  let checkout: Promise<unknown> | undefined

  const note = (given: string) => {
    const path = resolve(folder, given)
    const state = before.get(path) ?? stateOf(path)
    before.set(path, state)
    return state
  }
  const inCheckout = async () =>
    (await git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))?.split("\0").slice(0, -1) ?? []

  return {
    /** Wait for it before the access is made. */
    expect: async ({ kind, to }: Access): Promise<void> => {
      if (kind === "write") await note(to)
      if (kind === "shell" || kind === "mcp")
        await (checkout ??= inCheckout().then((all) => Promise.all(all.map(note))))
    },
    changed: async (): Promise<Array<string>> => {
      const listed = checkout ? (await inCheckout()).map((path) => resolve(folder, path)) : []
      const paths = [...new Set([...before.keys(), ...listed])]
      const differ = await Promise.all(paths.map(async (path) => (await before.get(path)) !== (await stateOf(path))))
      return paths.flatMap((path, at) => (differ[at] ? relative(folder, path) : [])).toSorted()
    },
  }
}
