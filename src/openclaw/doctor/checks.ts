import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { readFileSync } from "node:fs"
import { findPackageJSON } from "node:module"
import { join } from "node:path"
import { chooseCredential } from "../../domain/account/Identity.ts"
import { CopilotSdkMissing } from "../../services/CopilotSdk.ts"
import { homeDirOf, subscriptionOf } from "../account/account.ts"
import { pausedProfiles } from "../account/profiles.ts"
import { decodeConfig, type PluginConfig } from "../config.ts"
import { signInCommand } from "../host/failures.ts"
import { captureHost } from "../host/Host.ts"
import { describeGap, gapFix, testedHosts } from "../host/lookup.ts"
import { agents, gaps } from "../host/openclaw.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { isSubscription } from "../models/supports.ts"
import { type Check, fail, pass } from "./Check.ts"
import { findSdk, probeCopilotAuthShape, probeCopilotCliVersion, probeCopilotHomeWritable } from "./probes.ts"
import { routesOf } from "./routes.ts"

const decodePackage = Schema.decodeUnknownSync(
  Schema.fromJsonString(Schema.Struct({ name: Schema.String, version: Schema.String })),
)
const packageAt = (path: string) => {
  const { name, version } = decodePackage(readFileSync(path, "utf8"))
  return `${name} ${version}`
}

const allowed = ({ plugins }: OpenClawConfig) =>
  !plugins?.allow?.length || plugins.allow.includes("copilot")
    ? pass("plugins.allow", "lets copilot load")
    : fail("plugins.allow", "does not list copilot", 'Add "copilot" to plugins.allow.')

const sdk = () =>
  Result.try(() => packageAt(findPackageJSON("@github/copilot-sdk", findSdk()) ?? "")).pipe(
    Result.match({
      onSuccess: (found) => pass("sdk", found),
      onFailure: (cause) => fail("sdk", "not found", new CopilotSdkMissing({ missing: "sdk", cause }).message),
    }),
  )

const runtime = async () => {
  const probe = await probeCopilotCliVersion()
  if (probe.ok) return pass("runtime", probe.version)
  const fix = "Reinstall the plugin with its optional dependencies. If COPILOT_CLI_PATH is set, check that too."
  return fail("runtime", [probe.reason, probe.details?.rawError.split("\n")[0]].filter(Boolean).join(": "), fix)
}

const writable = async (home: string) => {
  const probe = await probeCopilotHomeWritable(home)
  return probe.ok
    ? pass("home", home)
    : fail("home", `${probe.reason}: ${probe.details?.rawError}`, `Make ${home} writable, or set copilotHome.`)
}

const login = (home: string) =>
  `the login under ${home}, or else that of the gh command; the system keychain is not read`

const auth = async (config: OpenClawConfig, agentId: string, home: string, plugin: PluginConfig) => {
  const input = await Effect.runPromise(Effect.result(subscriptionOf({ config, agentId }, captureHost(), plugin)))
  if (Result.isFailure(input)) return fail("auth", "unusable", input.failure.message)
  const credential = chooseCredential(input.success.credential, process.env)
  if (Result.isFailure(credential)) return fail("auth", credential.failure, `Run: ${signInCommand}`)

  const token = credential.success._tag === "Token" ? credential.success : undefined
  const shape = probeCopilotAuthShape({ useLoggedInUser: plugin.useLoggedInUser ?? false, ...token })
  if (shape.ok) return pass("auth", token ? `the token of ${token.profileId}` : login(home))
  return fail(
    "auth",
    `${shape.reason}, so a turn will try ${login(home)}`,
    `Run: ${signInCommand}. If you mean to use that login, set useLoggedInUser: true.`,
  )
}

const paused = async (config: OpenClawConfig, agentId: string) =>
  (await pausedProfiles({ config, agentDir: agents.folder(config, agentId) })).map(({ id, until, reason }) =>
    fail(
      `profile ${id}`,
      `OpenClaw has disabled it until ${until.toISOString()}${reason ? `, after a failure (${reason})` : ""}`,
      `Wait until then, or sign in again: ${signInCommand}`,
    ),
  )

/** What this OpenClaw lacks of all that the plugin uses. */
export const hostChecks = (): Array<Check> =>
  gaps.length > 0
    ? gaps.map((gap) => fail("openclaw", describeGap(gap), `${gapFix} ${testedHosts}`))
    : [pass("openclaw", `has all that the plugin uses. ${testedHosts}`)]

/** Everything else that a turn of this agent needs and that can be checked offline. */
export const runChecks = async (
  config: OpenClawConfig,
  agentId: string,
  rootDir: string | undefined,
): Promise<Array<Check>> => {
  const decoded = decodeConfig(config.plugins?.entries?.["copilot"]?.config)
  const plugin = Result.getOrElse(decoded, (): PluginConfig => ({}))
  const home = homeDirOf({ config, agentId }, plugin)
  const routes = routesOf(config, agentId)
  const payers = typeof plugin.model === "object" ? [plugin.model] : routes
  const onlyByok = payers.length > 0 && !payers.some(({ provider }) => isSubscription(provider))
  return [
    pass(
      "plugin",
      rootDir ? `the id copilot belongs to ${packageAt(join(rootDir, "package.json"))} in ${rootDir}` : "loaded",
    ),
    allowed(config),
    Result.isFailure(decoded) ? fail("config", "invalid", decoded.failure) : pass("config", "valid"),
    sdk(),
    await runtime(),
    await writable(home),
    onlyByok ? pass("auth", "BYOK needs no GitHub credential") : await auth(config, agentId, home, plugin),
    ...(onlyByok ? [] : await paused(config, agentId)),
    ...routes.map(({ ref, refusal }) =>
      refusal ? fail(`model ${ref}`, "refused", refusal) : pass(`model ${ref}`, "runs on copilot"),
    ),
    ...(routes.length > 0
      ? []
      : [fail("models", "none runs on copilot", 'Set agentRuntime: { id: "copilot" } on a model or a provider.')]),
  ]
}
