import { spawnSync } from "node:child_process"
import { delimiter, dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

export const root = join(dirname(fileURLToPath(import.meta.url)), "..")

const PATH = [dirname(process.execPath), join(root, "node_modules/.bin"), process.env.PATH].join(delimiter)
export const env = { ...process.env, PATH }

export const fail = (message) => {
  console.error(message)
  process.exit(1)
}

/** Runs a program to its end. If it fails, so does this one. */
export const exec = (program, args = [], cwd = root) => {
  const { status, error } = spawnSync(program, args, { cwd, stdio: "inherit", env })
  if (error) fail(`Could not run ${program}: ${error.message}`)
  if (status !== 0) process.exit(status ?? 1)
}

export const hasMicromamba = () => !spawnSync("micromamba", ["--version"]).error

/** Installs a package of conda-forge's into the folder `prefix`. */
export const fromCondaForge = (name, prefix) =>
  exec("micromamba", ["create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", name])
