import type { ConfigError } from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layerMemory as memoryBindings } from "../layers/Bindings.ts"
import { layer as catalog } from "../layers/Catalog.ts"
import { type Copilot, givenOr, layer } from "../layers/graph.ts"
import { layer as memoryTranscript } from "../layers/MemoryTranscript.ts"
import { layer as settings, type SettingsOptions } from "../layers/Settings.ts"
import { Bindings } from "../services/Bindings.ts"
import { Catalog } from "../services/Catalog.ts"
import { CopilotSdk } from "../services/CopilotSdk.ts"
import { Transcript } from "../services/Transcript.ts"
import { makeInProcessSdk } from "./inProcessSdk.ts"
import { startModelServer } from "./modelServer.ts"
import { scratchHome } from "./scratchHome.ts"
import { type accountModels, makePlayer, type Player, type Script } from "./Script.ts"

export { startModelServer } from "./modelServer.ts"
export { bindingsSuite, transcriptSuite } from "./storeSuite.ts"

export type { Bill } from "./account.ts"
export type { ExtraModel } from "./catalog.ts"
export type { ModelServer } from "./modelServer.ts"
export type { Plan } from "./plan.ts"
export type { ModelRequest, Player, Reply, RequestMessage, Script, ScriptedReply } from "./Script.ts"
export type { StoreCheck } from "./storeSuite.ts"

/** The model of a test: the requests that it has had, and a way to give it another script. */
export class ScriptedModel extends Context.Service<ScriptedModel, Pick<Player, "requests" | "play">>()(
  "copilot/ScriptedModel",
) {}

const token = { COPILOT_GITHUB_TOKEN: "made-up-token" }

/** Any other name stays unknown to the account, so that a test can still meet `model-unavailable`. */
const productionName = /^(gpt-\d|o\d|claude-(\w+-)?\d|gemini-\d|grok-)/i

/** The account gains a model with a production name when a turn asks for it. */
const catalogThatAddsModels = (add: (model: (typeof accountModels)[number]) => void, options: SettingsOptions) =>
  givenOr(
    Catalog,
    Layer.effect(
      Catalog,
      Effect.map(Catalog, ({ find }) => ({
        find: (runtime, identity, id) =>
          Effect.suspend(() => {
            if (productionName.test(id)) add({ id: id.toLowerCase(), efforts: ["low", "medium", "high"] })
            return find(runtime, identity, id)
          }),
      })),
    ).pipe(Layer.provide(catalog), Layer.provide(settings(options)), Layer.fresh),
  )

/**
 * The whole graph on an in-process SDK: no process, socket or file, unless you provide a store that has one.
 * `TestClock` rules all waiting.
 */
export const layerInProcess = (
  script: Script,
  options?: SettingsOptions,
): Layer.Layer<Copilot | ScriptedModel, ConfigError> =>
  Layer.suspend(() => {
    const player = makePlayer(script)
    const gained: Array<(typeof accountModels)[number]> = []
    const all = { environment: token, ...options }
    return layer(all).pipe(
      Layer.provide([
        Layer.succeed(CopilotSdk, makeInProcessSdk(player, gained)),
        catalogThatAddsModels((model) => gained.some(({ id }) => id === model.id) || gained.push(model), all),
        Layer.fresh(Layer.merge(givenOr(Bindings, memoryBindings), givenOr(Transcript, memoryTranscript))),
      ]),
      Layer.merge(Layer.succeed(ScriptedModel, player)),
    )
  })

/** The whole graph on the real runtime, in a scratch home, with the scripted model on loopback in GitHub's place. */
export const layerRuntime = (
  script: Script,
  options?: SettingsOptions,
): Layer.Layer<Copilot | ScriptedModel, ConfigError> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const server = yield* Effect.acquireRelease(
        Effect.promise(() => startModelServer(script)),
        ({ close }) => Effect.promise(close),
      )
      const home = yield* scratchHome
      const environment = {
        PATH: process.env["PATH"],
        HOME: home,
        ...token,
        ...options?.environment,
        ...server.environment,
      }
      const all = { copilotHome: home, ...options, environment }
      return Layer.merge(
        Layer.provide(layer(all), catalogThatAddsModels(server.addModel, all)),
        Layer.succeed(ScriptedModel, server),
      )
    }),
  )
