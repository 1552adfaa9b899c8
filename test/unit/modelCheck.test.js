import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layers } from "../../src/index.ts"
import { makeInProcessSdk } from "../../src/testing/inProcessSdk.ts"
import { makePlayer } from "../../src/testing/Script.ts"
import { actionNames, check, sequences } from "../support/modelCheck.js"
import { observe } from "../support/observed.js"

it.scoped("whatever happens, the model knows each surviving message once and in order, and no removed one", () =>
  Effect.gen(function* () {
    const drawn = sequences(Number(process.env.SEED ?? 1), 150, 12)
    expect(new Set(drawn.flat())).toEqual(new Set(actionNames))
    for (const names of drawn) {
      const model = makePlayer([])
      const stores = yield* Layer.build(Layer.merge(layers.memoryBindings, layers.memoryTranscript))
      yield* check(names, { model, stores, sdk: observe(makeInProcessSdk(model)), settings: { environment: {} } })
    }
  }),
)
