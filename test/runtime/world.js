import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { layer } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { letClockRun, onStillClock } from "../support/clock.js"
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

/** The real SDK, but a runtime that an app is done with goes to the next that asks for the like. All end with `scope`. */
const lendingSdk = (scope) => {
  const sdk = Effect.runSync(Effect.provide(CopilotSdk, realSdk))
  const spare = []
  const take = async (spec) => {
    const key = JSON.stringify([spec, spec.token && Redacted.value(spec.token)])
    const index = spare.findIndex((it) => it.key === key && it.runtime.isAlive() && !it.runtime.isRetired())
    if (index >= 0) return spare.splice(index, 1)[0]
    // A run of its own, so that the runtime does not keep this test's clock and log.
    return { key, runtime: await Effect.runPromise(Scope.provide(sdk.start(spec), scope)) }
  }
  return {
    start: (spec) =>
      Effect.acquireRelease(
        Effect.promise(() => take(spec)),
        (lent) => Effect.sync(() => spare.push(lent)),
      ).pipe(Effect.map(({ runtime }) => runtime)),
  }
}

let shared

const openSharedWorld = () => {
  const scope = Effect.runSync(Scope.make())
  return { scope, sdk: lendingSdk(scope), world: Effect.runPromise(Scope.provide(makeWorld(), scope)) }
}

export const closeSharedWorld = async () => {
  if (shared) await Effect.runPromise(Scope.close(shared.scope, Exit.void))
  shared = undefined
}

/** The world that a file's tests use in turn, with no conversation, request or line of the test before. */
const sharedWorld = Effect.fnUntraced(function* (script = ["ok"], settings = {}) {
  const { sdk, world } = (shared ??= openSharedWorld())
  const { home, model, log, options, rebuilds, last, endpoint } = yield* Effect.promise(() => world)
  for (const folder of ["bindings", "transcripts"]) rmSync(join(home, folder), { recursive: true, force: true })
  log.length = model.log.length = model.requests.length = 0
  model.play(script)
  const app = (effect) =>
    Effect.provide(effect, layer({ ...options, ...settings })).pipe(
      Effect.provideService(CopilotSdk, sdk),
      loggingTo(log),
    )
  return { model, log, rebuilds, last, endpoint, app }
})

const inApp = (world, body, stillClock) => {
  const test = Effect.scopedWith((scope) => {
    const afterBody = Effect.ensuring(stillClock ? letClockRun(scope) : Effect.void)
    return Effect.scoped(Effect.flatMap(world, (made) => made.app(afterBody(Effect.gen(() => body(made))))))
  })
  return stillClock ? onStillClock(test) : test
}

/** A test body in an app of its own, on a real runtime that the file's tests share, since a start costs half a second. */
export const onRuntime =
  ({ script, settings, stillClock }, body) =>
  () =>
    inApp(sharedWorld(script, settings), body, stillClock)

/** For a test that needs the home, the runtime's process, or another account or environment. */
export const onOwnRuntime =
  ({ script, settings, models, stillClock }, body) =>
  () =>
    inApp(makeWorld(script, settings, models), body, stillClock)
