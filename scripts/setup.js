import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { llamaServer, ownLlama } from "./llama.js"
import { readManifest } from "./pack.js"
import { findPostgres, ownPostgres } from "./postgres.js"
import { exec, fail, fromCondaForge, hasMicromamba, root } from "./shell.js"

const quiet = ["--no-audit", "--no-fund", "--loglevel", "error"]

/** Installs in `directory`, unless that was already done for this very `file`. */
const install = (what, directory, file, args) => {
  const stamp = join(directory, "node_modules/.installed")
  const wanted = createHash("sha256")
    .update(readFileSync(join(directory, file)))
    .digest("hex")
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return
  console.log(`Installing ${what}…`)
  exec("npm", [...args, ...quiet], directory)
  writeFileSync(stamp, wanted)
}

export const installPackages = () =>
  install("this package's dependencies", root, "package-lock.json", ["ci", "--ignore-scripts"])

/** OpenClaw is a package of its own: as a direct dependency it would make `npm ci` fail on an older Node. */
export const installHost = () => {
  install("OpenClaw", join(root, "test/host/openclaw"), "package-lock.json", ["ci"])
  const link = join(root, "node_modules/openclaw")
  rmSync(link, { force: true })
  symlinkSync("../test/host/openclaw/node_modules/openclaw", link)

  // The tests install this package offline, so npm's cache must hold what an install without our lockfile picks.
  const { optionalDependencies, peerDependencies, peerDependenciesMeta } = readManifest()
  const required = Object.entries(peerDependencies).filter(([name]) => !peerDependenciesMeta[name]?.optional)
  // One test adds the package to an app on Effect 3, to see npm refuse.
  const dependencies = { ...Object.fromEntries(required), "effect-3": "npm:effect@3" }
  const warm = join(root, ".cache/warm")
  mkdirSync(warm, { recursive: true })
  writeFileSync(join(warm, "package.json"), JSON.stringify({ private: true, dependencies, optionalDependencies }))
  install("the plugin's dependencies into npm's cache", warm, "package.json", ["install", "--ignore-scripts"])
}

export const installPostgres = () => {
  if (findPostgres()) return
  if (!hasMicromamba())
    fail(
      "The tests need PostgreSQL's server. Install it (on Debian: apt install postgresql) or micromamba, and run this again.",
    )
  console.log("Getting PostgreSQL into .cache/postgres with micromamba…")
  fromCondaForge("postgresql", ownPostgres)
}

export const installLlama = () => {
  if (existsSync(llamaServer)) return
  if (!hasMicromamba())
    fail("The release tests get llama.cpp's server with micromamba. Install that, and run this again.")
  console.log("Getting llama.cpp into .cache/llama with micromamba…")
  fromCondaForge("llama.cpp>=9222=cpu*", ownLlama)
}
