import { execFileSync } from "node:child_process"
import { copyFileSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { env, root } from "./shell.js"

export const readManifest = () => JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

/** Packs `files` of this package, as they are, under another manifest. */
export const packAs = (tarball, manifest, files) => {
  const staged = mkdtempSync(join(tmpdir(), "copilot-pack-"))
  try {
    for (const name of files) cpSync(join(root, name), join(staged, name), { recursive: true })
    writeFileSync(join(staged, "package.json"), JSON.stringify(manifest, null, 2))
    const packed = execFileSync("npm", ["pack", "--loglevel", "error"], { cwd: staged, env, encoding: "utf8" })
    copyFileSync(join(staged, packed.trim()), tarball)
    return tarball
  } finally {
    rmSync(staged, { recursive: true, force: true })
  }
}

/**
 * Writes the plugin's own tarball from the bundle in dist/. Each time that OpenClaw loads a plugin, it copies every
 * package that the manifest names, peers too. The bundle holds what it needs of Effect, so this manifest leaves that out.
 */
export const packPlugin = (directory, manifest = readManifest()) => {
  const { name, version, description, license, type, engines, optionalDependencies, peerDependencies } = manifest
  return packAs(
    join(directory, "copilot-plugin.tgz"),
    {
      name,
      version,
      description,
      license,
      type,
      engines,
      optionalDependencies,
      peerDependencies: { openclaw: peerDependencies.openclaw },
      peerDependenciesMeta: { openclaw: { optional: true } },
      openclaw: { ...manifest.openclaw, extensions: ["./dist/openclaw/entry.js"] },
    },
    ["dist/openclaw", "doctor-contract-api.js", "openclaw.plugin.json", "LICENSE", "README.md"],
  )
}
