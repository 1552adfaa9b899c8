import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdirSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { packAs, readManifest } from "../../scripts/pack.js"
import { root } from "./system.js"

export const run = async (program, args, options) => (await promisify(execFile)(program, args, options)).stdout

/** What `npm pack` makes of the build that is in dist/: the library and the plugin. Gives the tarball's path. */
export const packWhole = (directory) => {
  // Some versions of npm run `prepare` even with --ignore-scripts, which would empty dist/ under other tests.
  const { scripts: _, ...manifest } = readManifest()
  const files = ["dist", "docs", "src", "doctor-contract-api.js", "openclaw.plugin.json", "README.md"]
  return packAs(join(directory, "whole.tgz"), manifest, files)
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
