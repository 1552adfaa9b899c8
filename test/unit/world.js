import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layer, layers } from "../../src/index.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { makeInProcessSdk } from "../../src/testing/inProcessSdk.ts"
import { makePlayer } from "../../src/testing/Script.ts"
import { observe } from "../support/observed.js"

/** A test body on the whole graph, with the in-process SDK. `replace` takes the place of any of our own layers. */
export const inWorld =
  ({ script = ["ok"], settings, before, replace = Layer.empty }, body) =>
  () => {
    const model = makePlayer(script)
    const sdk = observe(makeInProcessSdk(model), before)
    const defaults = Layer.mergeAll(
      Layer.succeed(CopilotSdk, sdk.service),
      layers.memoryBindings,
      layers.memoryTranscript,
    )
    const graph = layer({ environment: { COPILOT_GITHUB_TOKEN: "made-up" }, ...settings }).pipe(
      Layer.provide(Layer.provideMerge(replace, defaults)),
    )
    return Effect.gen(() => body({ model, sdk, last: () => model.requests.at(-1) })).pipe(Effect.provide(graph))
  }
