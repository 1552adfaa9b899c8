import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { root } from "./system.js"

export const run = async (program, args, options) => (await promisify(execFile)(program, args, options)).stdout

/** Packs the build that is in dist/, and gives the tarball's path. */
export const pack = async (directory) => {
  // Some versions of npm run `prepare` even with --ignore-scripts, which would empty dist/ under other tests.
  const staged = join(directory, "staged")
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))
  for (const name of ["dist", "docs", "src", "doctor-contract-api.js", "openclaw.plugin.json", "README.md"]) {
    if (existsSync(join(root, name))) cpSync(join(root, name), join(staged, name), { recursive: true })
  }
  writeFileSync(join(staged, "package.json"), JSON.stringify(manifest))
  return join(
    directory,
    (await run("npm", ["pack", "--silent", "--pack-destination", directory], { cwd: staged })).trim(),
  )
}

/** A git repository of the working tree as it stands, with no build output. Gives its URL. */
export const snapshotRepository = async (directory) => {
  const repository = join(directory, "repository")
  mkdirSync(repository)
  const files = await run("git", ["ls-files", "--cached", "--others", "--exclude-standard"], { cwd: root })
  for (const file of files.trim().split("\n"))
    if (existsSync(join(root, file))) cpSync(join(root, file), join(repository, file))
  const git = (...args) =>
    run("git", ["-c", "user.name=test", "-c", "user.email=test@example.invalid", ...args], { cwd: repository })
  await git("init", "--quiet")
  await git("add", "--all")
  await git("commit", "--quiet", "--message", "Snapshot")
  return `file://${repository}`
}
