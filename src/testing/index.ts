import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { layerMemory as memoryBindings } from "../layers/Bindings.ts"
import { type Copilot, layer } from "../layers/graph.ts"
import { layer as memoryTranscript } from "../layers/MemoryTranscript.ts"
import type { SettingsOptions } from "../layers/Settings.ts"
import { CopilotSdk } from "../services/CopilotSdk.ts"
import { makeInProcessSdk } from "./inProcessSdk.ts"
import { startModelServer } from "./modelServer.ts"
import { makePlayer, type Player, type Script } from "./Script.ts"

export { startModelServer } from "./modelServer.ts"
export type { ModelRequest, Script, ScriptedReply } from "./Script.ts"

/** The model of a test: the requests that it has had, and a way to give it another script. */
export class ScriptedModel extends Context.Tag("copilot/ScriptedModel")<
  ScriptedModel,
  Pick<Player, "requests" | "play">
>() {}

const token = { COPILOT_GITHUB_TOKEN: "made-up-token" }

/** The whole graph on an in-process SDK: no process, socket or file, and `TestClock` rules all waiting. */
export const layerInProcess = (
  script: Script,
  options?: SettingsOptions,
): Layer.Layer<Copilot | ScriptedModel, ConfigError> =>
  Layer.suspend(() => {
    const player = makePlayer(script)
    return layer({ environment: token, servers: [], ...options }).pipe(
      Layer.provide([
        Layer.succeed(CopilotSdk, makeInProcessSdk(player)),
        Layer.fresh(Layer.merge(memoryBindings, memoryTranscript)),
      ]),
      Layer.merge(Layer.succeed(ScriptedModel, player)),
    )
  })

/** The whole graph on the real runtime, in a scratch home, with the scripted model on loopback in GitHub's place. */
export const layerRuntime = (
  script: Script,
  options?: SettingsOptions,
): Layer.Layer<Copilot | ScriptedModel, ConfigError> =>
  Layer.unwrapScoped(
    Effect.gen(function* () {
      const server = yield* Effect.acquireRelease(
        Effect.promise(() => startModelServer(script)),
        ({ close }) => Effect.promise(close),
      )
      const home = yield* Effect.acquireRelease(
        Effect.promise(() => mkdtemp(join(tmpdir(), "copilot-test-"))),
        (path) => Effect.promise(() => rm(path, { recursive: true, force: true, maxRetries: 3 })),
      )
      const environment = {
        PATH: process.env["PATH"],
        HOME: home,
        ...token,
        ...options?.environment,
        ...server.environment,
      }
      return Layer.merge(
        layer({ copilotHome: home, servers: [], ...options, environment }),
        Layer.succeed(ScriptedModel, server),
      )
    }),
  )
