import { describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { layerInProcess, layerRuntime, ScriptedModel } from "../../src/testing/index.ts"
import { onRuntime } from "../runtime/world.js"
import { onStillClock } from "./clock.js"
import { loggingTo } from "./core.js"

const onLayer =
  (makeLayer) =>
  ({ script, settings, stillClock }, body) =>
  () => {
    const log = []
    const test = Effect.flatMap(ScriptedModel, (model) =>
      Effect.gen(() => body({ model, log, last: () => model.requests.at(-1) })),
    ).pipe(Effect.provide(makeLayer(script, settings)), loggingTo(log))
    return stillClock ? onStillClock(test) : test
  }

/**
 * Runs a suite on the real runtime and on its in-process double, so that the double cannot drift.
 * Unless the runtime is `shared`, each test gets `layerRuntime`, whose account has any model with a production name.
 */
export const onBoth = (suite, { shared = true } = {}) =>
  describe.each([
    ["the real runtime", shared ? onRuntime : onLayer(layerRuntime), layerRuntime],
    ["the in-process SDK", onLayer(layerInProcess), layerInProcess],
  ])("on %s", (_, on, makeLayer) => {
    const test = (name, script, body, { stillClock, ...settings } = {}) =>
      it.live(name, on({ script, settings, stillClock }, body))
    suite(test, makeLayer)
  })
