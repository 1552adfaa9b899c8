import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { packPlugin } from "../../scripts/pack.js"
import { openclawAt } from "../support/openclaw.js"
import { freePort, root, scratch } from "../support/system.js"
import { labConfig, secrets } from "./config.js"

const workspaceFiles = {
  "AGENTS.md": "AGENTS-MARK: answer briefly.",
  "SOUL.md": "SOUL-MARK: be kind.",
  "USER.md": "USER-MARK: lives by the sea.",
  "MEMORY.md": "MEMORY-MARK: a private thing.",
  "skills/haiku/SKILL.md": "---\nname: haiku\ndescription: SKILL-MARK writes a haiku.\n---\nFive, seven, five.",
  ".github/copilot-instructions.md": "RUNTIME-ONLY-MARK",
  "note.txt": "The note says RAW-RESULT.",
}

export const labEnvironment = {
  COPILOT_GITHUB_TOKEN: secrets.token,
  LAB_REFERENCED_KEY: secrets.referencedKey,
  OTHER_SECRET: secrets.bystander,
  LAB_PACKAGE: join(root, "dist/lib/openclaw/index.js"),
}

const prepareLab = async (lab) => {
  const openclaw = openclawAt({ ...lab, env: labEnvironment })
  openclaw.configure({})
  await openclaw.install(`npm-pack:${packPlugin(lab.home)}`)
  const config = labConfig(lab)
  openclaw.configure(config)
  for (const { workspace } of Object.values(config.agents.entries)) {
    for (const [name, text] of Object.entries(workspaceFiles)) {
      mkdirSync(dirname(join(workspace, name)), { recursive: true })
      writeFileSync(join(workspace, name), text)
    }
  }
  await openclaw.storeProfile("second", { token: secrets.profileToken })
}

export const placeForLab = async () => ({
  home: scratch("host"),
  port: await freePort(),
  modelUrl: `http://127.0.0.1:${await freePort()}`,
})

/** Starts a gateway with the plugin installed from its tarball, and gives the way to stop it. With `january`, the plugin meets that release in it. */
export const startLab = async (lab) => {
  await prepareLab(lab)
  const preloads = ["tap-attempts.cjs", ...(lab.january ? ["other-host.cjs"] : [])]
  const gateway = await openclawAt({ ...lab, env: labEnvironment, preloads }).start()
  return () => gateway.stop()
}
