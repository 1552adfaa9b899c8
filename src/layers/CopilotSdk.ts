import type { CopilotClientOptions } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { mkdir } from "node:fs/promises"
import { withVariables } from "../domain/account/runtimeEnvironment.ts"
import { messageOf } from "../domain/failure/messageOf.ts"
import { runtimeTimeoutSeconds } from "../domain/Limits.ts"
import { CopilotSdk, CopilotSdkMissing, type RuntimeSpec, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { timeLimit } from "../waits/timeLimit.ts"
import { loadSdk, type SdkModule } from "./sdk/load.ts"
import { watch } from "./sdk/runtime.ts"
import { sessionFsConfig } from "./sdk/sessionFiles.ts"
import { makeStop } from "./sdk/stop.ts"
import { type GitHubWire, makeGitHubWire } from "./wire/github.ts"
import { githubFetch } from "./wire/githubNetwork.ts"

const handlerOn = ({ CopilotRequestHandler }: SdkModule, wire: GitHubWire) =>
  new (class extends CopilotRequestHandler {
    protected override sendRequest = wire.handle
  })()

const clientOptions = (sdk: SdkModule, spec: RuntimeSpec, wire: GitHubWire): CopilotClientOptions => ({
  // On stdio the runtime exits with its parent, even after kill -9. On TCP it would stay.
  connection: sdk.RuntimeConnection.forStdio(),
  baseDirectory: spec.home,
  workingDirectory: spec.home,
  sessionFs: sessionFsConfig(spec.home),
  env: withVariables(spec.environment, spec.variables),
  useLoggedInUser: spec.useLoggedInUser,
  ...(spec.token && { gitHubToken: Redacted.value(spec.token) }),
  ...(spec.callsGitHub && { requestHandler: handlerOn(sdk, wire) }),
})

const startFailed = (cause: unknown) =>
  /Reinstall @github\/copilot-sdk/.test(messageOf(cause))
    ? new CopilotSdkMissing({ missing: "runtime", cause })
    : new RuntimeStartFailed({ detail: messageOf(cause) })

const start = Effect.fn("CopilotSdk.start")(function* (spec: RuntimeSpec) {
  const sdk = yield* loadSdk
  yield* Effect.tryPromise({ try: () => mkdir(spec.home, { recursive: true, mode: 0o700 }), catch: startFailed })

  const fetch = yield* githubFetch(spec.environment)
  const wire = yield* makeGitHubWire(fetch)
  const client = yield* Effect.try({
    // "empty": no instruction file, hook, skill or MCP server is loaded unless we ask for it.
    try: () => new sdk.CopilotClient({ mode: "empty", ...clientOptions(sdk, spec, wire) }),
    catch: startFailed,
  })
  const stop = makeStop(client)
  yield* Effect.addFinalizer(() => stop)
  yield* Effect.tryPromise({ try: () => client.start(), catch: startFailed }).pipe(
    timeLimit(
      runtimeTimeoutSeconds,
      () => new RuntimeStartFailed({ detail: `it gave no answer in ${runtimeTimeoutSeconds} seconds.` }),
    ),
  )
  return yield* watch(client, spec, wire, fetch)
})

export const layer: Layer.Layer<CopilotSdk> = Layer.succeed(CopilotSdk, { start })
