import { createHash } from "node:crypto"
import { createReadStream, globSync } from "node:fs"
import { stat } from "node:fs/promises"
import { createRequire } from "node:module"
import { join } from "node:path"
import { findSdk } from "../doctor/probes.ts"
import { defined } from "../host/defined.ts"
import { accounts } from "../host/openclaw.ts"
import type { AgentHarnessV2 } from "../host/types.ts"

// OpenClaw's own assistant may change the config. So it runs only on the very runtime and credential that passed its
// test.

export type Artifact = Parameters<NonNullable<AgentHarnessV2["runtimeArtifact"]>["validate"]>[0]

/** The executables of every platform package that the SDK could load, or the one that the operator has named. */
const runtimeFiles = () => {
  const named = process.env["COPILOT_CLI_PATH"]
  if (named) return [named]
  const filesIn = (cwd: string) =>
    globSync("@github/copilot-sdk-*/prebuilds/*/*", { cwd }).map((file) => join(cwd, file))
  const folders = createRequire(findSdk()).resolve.paths("@github/copilot-sdk") ?? []
  return (folders.map(filesIn).find((files) => files.length > 0) ?? []).toSorted()
}

/** Hashes are cached, because the runtime has over 100 MB and the host asks several times a turn. */
const hashes = new Map<string, string>()

const hashOf = async (path: string) => {
  const { ino, size, ctimeMs } = await stat(path)
  const version = [path, ino, size, ctimeMs].join()
  const known = hashes.get(version)
  if (known) return known
  const hash = createHash("sha256")
  await createReadStream(path).forEach((chunk: Buffer) => void hash.update(chunk))
  const made = hash.digest("hex")
  hashes.set(version, made)
  return made
}

/** Fingerprints the SDK and runtime by content, because each instance of the plugin has its own copy of the files. */
export const runtimeArtifact = async (): Promise<Artifact> => {
  const parts = await Promise.all([findSdk(), ...runtimeFiles()].map(hashOf))
  return { id: "copilot-runtime", fingerprint: createHash("sha256").update(parts.join()).digest("hex") }
}

export const isCurrent = async (expected: Artifact): Promise<boolean> => {
  const { id, fingerprint } = await runtimeArtifact()
  return expected.id === id && expected.fingerprint === fingerprint
}

export const credentialFingerprint: NonNullable<AgentHarnessV2["authBinding"]>["fingerprint"] = async ({
  authProfileId: profileId,
  authProfileStore: store,
  agentDir,
  config: cfg,
}) => {
  const credential = store.profiles[profileId]
  if (!credential) return undefined
  const resolvedAuth = await accounts.secret(
    defined({ provider: credential.provider, profileId, lockedProfile: true, store, agentDir, cfg }),
  )
  return accounts.fingerprint?.({ profileId, credential, resolvedAuth })
}
