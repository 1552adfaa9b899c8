import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { rmSync } from "node:fs"
import { layer } from "../../src/index.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { loggingTo } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { scratch, until } from "../support/system.js"

export const apiKey = "made-up-byok-key"

export const waitFor = (check) => Effect.promise(() => until(check))

/** A scratch home and a scripted model, for the scope. */
export const makeWorld = Effect.fnUntraced(function* (script = ["ok"], settings = {}, models = []) {
  const home = yield* Effect.acquireRelease(
    Effect.sync(() => scratch("runtime")),
    (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 })),
  )
  const model = yield* Effect.acquireRelease(
    Effect.promise(() => startModelServer(script, 0, models)),
    ({ close }) => Effect.promise(close),
  )
  const environment = {
    PATH: process.env.PATH,
    HOME: home,
    COPILOT_GITHUB_TOKEN: "made-up",
    ...model.environment,
    ...settings.environment,
  }
  const options = { copilotHome: home, ...settings, environment }
  const log = []
  return {
    log,
    rebuilds: () => log.filter((line) => line.startsWith("Rebuilding")),
    home,
    model,
    options,
    last: () => model.requests.at(-1),
    /** Runs an effect as an app of its own would, from start to exit. */
    app: (effect) => Effect.provide(effect, layer(options)).pipe(loggingTo(log)),
    signalRuntimes: (signal) => runtimesUnder(home).map(({ pid }) => process.kill(pid, signal)),
    endpoint: (more) => ({
      api: "openai-completions",
      baseUrl: `${model.url}/v1`,
      apiKey: Redacted.make(apiKey),
      allowPrivateNetwork: true,
      ...more,
    }),
  }
})

/** A test body on the real runtime. */
export const onRuntime =
  ({ script, settings, models }, body) =>
  () =>
    Effect.scoped(
      Effect.flatMap(makeWorld(script, settings, models), (world) => world.app(Effect.gen(() => body(world)))),
    )
