import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { exec, fail, fromCondaForge, hasMicromamba, root } from "./shell.js"

const isNewEnough = (version) => {
  const [major, minor] = version.replace("v", "").split(".").map(Number)
  return major > 24 || (major === 24 && minor >= 16)
}

const versionOf = (program) => spawnSync(program, ["--version"], { encoding: "utf8" }).stdout ?? ""

/** Runs `task` here if OpenClaw would accept this Node, and else runs this script again on one that it does. */
export const withNewNode = (task) => {
  if (isNewEnough(process.version)) return task()

  const prefix = join(root, ".cache/node")
  const node = join(prefix, "bin/node")
  if (!isNewEnough(versionOf(node))) {
    const need = `OpenClaw needs Node 24.16 or later, and this is ${process.version}.`
    if (!hasMicromamba()) fail(`${need} Install it from https://nodejs.org, and run this again.`)
    console.log(`${need} Getting it into .cache/node with micromamba…`)
    fromCondaForge("nodejs>=24.16,<25", prefix)
  }
  return exec(node, process.argv.slice(1))
}
