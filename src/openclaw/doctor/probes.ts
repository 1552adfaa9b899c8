import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { mkdtemp, mkdir, rm, writeFile } from "node:fs/promises"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { runtimeEnvironment } from "../../domain/account/runtimeEnvironment.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { fallbackRoot } from "../../layers/sdk/load.ts"

// Each probe reports its outcome, and never throws.

export type Probe<Found, Reason extends string> =
  | ({ readonly ok: true } & Found)
  | { readonly ok: false; readonly reason: Reason; readonly details?: { readonly rawError: string } }

const failed = <Reason extends string>(reason: Reason, error: unknown) =>
  ({ ok: false, reason, details: { rawError: messageOf(error).trim() } }) as const

/** The SDK's entry file, looked for where a turn would look. */
export const findSdk = (): string =>
  createRequire(import.meta.url).resolve("@github/copilot-sdk", { paths: [import.meta.dirname, fallbackRoot()] })

// The runtime has no `--version`. Only the SDK knows where it is, and how to ask it.
const askVersion = `
  const client = new (require(process.argv[1]).CopilotClient)({ mode: "empty", baseDirectory: process.argv[2], useLoggedInUser: false })
  client.start().then(() => client.getStatus()).then(
    ({ version }) => process.stdout.write(version, () => process.exit(0)),
    (error) => process.stderr.write(error.message, () => process.exit(1)),
  )`

type VersionProbe = Probe<
  { readonly version: string },
  "non-zero-exit" | "empty-version" | "spawn-failed" | "spawn-error" | "probe-timeout"
>

const versionFrom = async (child: ReturnType<typeof spawn>, timeoutMs: number): Promise<VersionProbe> => {
  const signal = AbortSignal.timeout(timeoutMs)
  try {
    const [[code], output, errors] = await Promise.all([
      once(child, "close", { signal }),
      child.stdout ? text(child.stdout) : "",
      child.stderr ? text(child.stderr) : "",
    ])
    if (code !== 0) return failed("non-zero-exit", errors)
    return output.trim() ? { ok: true, version: output.trim() } : { ok: false, reason: "empty-version" }
  } catch (error) {
    child.kill("SIGKILL")
    return failed(signal.aborted ? "probe-timeout" : "spawn-error", error)
  }
}

/** Whether the runtime that a turn would start answers with a version. */
export const probeCopilotCliVersion = async ({
  spawnFn = spawn,
  timeoutMs = 20_000,
}: { spawnFn?: typeof spawn; timeoutMs?: number } = {}): Promise<VersionProbe> => {
  let home: string | undefined
  try {
    home = await mkdtemp(join(tmpdir(), "copilot-probe-"))
    const env = runtimeEnvironment(process.env, home, undefined)
    return await versionFrom(
      spawnFn(process.execPath, ["--eval", askVersion, findSdk(), home], { env, stdio: "pipe" }),
      timeoutMs,
    )
  } catch (error) {
    return failed("spawn-failed", error)
  } finally {
    if (home) await rm(home, { recursive: true, force: true, maxRetries: 3 }).catch(() => undefined)
  }
}

const fs = { mkdir, writeFile, rm }

export const probeCopilotHomeWritable = async (
  copilotHome: string,
  { fsApi = fs }: { fsApi?: typeof fs } = {},
): Promise<Probe<{ readonly copilotHome: string }, "copilothome-not-writable">> => {
  try {
    const marker = join(copilotHome, `.probe-${randomUUID()}`)
    await fsApi.mkdir(copilotHome, { recursive: true, mode: 0o700 })
    await fsApi.writeFile(marker, "")
    await fsApi.rm(marker)
    return { ok: true, copilotHome }
  } catch (error) {
    return failed("copilothome-not-writable", error)
  }
}

/** Whether the input names a credential at all. It does not ask GitHub whether that is any good. */
export const probeCopilotAuthShape = (
  input: { useLoggedInUser?: boolean; gitHubToken?: string; profileId?: string; profileVersion?: string } = {},
): Probe<{ readonly source: "useLoggedInUser" | "gitHubToken" | "profile" }, "no-auth-source"> => {
  const has = (value: unknown) => typeof value === "string" && value.trim() !== ""
  if (input.useLoggedInUser) return { ok: true, source: "useLoggedInUser" }
  if (has(input.gitHubToken)) return { ok: true, source: "gitHubToken" }
  return has(input.profileId) && has(input.profileVersion)
    ? { ok: true, source: "profile" }
    : { ok: false, reason: "no-auth-source" }
}
