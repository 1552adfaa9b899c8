import { describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { layerInProcess, layerRuntime, ScriptedModel } from "../../src/testing/index.ts"
import { loggingTo } from "./core.js"

/** Runs a suite on the real runtime and on its in-process double, so that the double cannot drift. */
export const onBoth = (suite) =>
  describe.each([
    ["the real runtime", layerRuntime],
    ["the in-process SDK", layerInProcess],
  ])("on %s", (_, makeLayer) => {
    const test = (name, script, body, settings) =>
      it.live(name, () => {
        const log = []
        return Effect.flatMap(ScriptedModel, (model) =>
          Effect.gen(() => body({ model, log, last: () => model.requests.at(-1) })),
        ).pipe(Effect.provide(makeLayer(script, settings)), loggingTo(log))
      })
    suite(test, makeLayer)
  })
