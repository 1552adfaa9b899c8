import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layer, layers } from "../../src/index.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { makeInProcessSdk } from "../../src/testing/inProcessSdk.ts"
import { makePlayer } from "../../src/testing/Script.ts"
import { quietly } from "../support/core.js"
import { checkSameConversation, conversations, endings } from "../support/sameConversation.js"

it.live("a rebuilt session sends the messages that the live one did", () =>
  Effect.gen(function* () {
    const drawn = conversations(Number(process.env.SEED ?? 1), 100, 5)
    expect(new Set(drawn.flat().map(({ ending }) => ending))).toEqual(new Set(endings))
    const model = makePlayer([])
    const stores = yield* Layer.build(Layer.merge(layers.memoryBindings, layers.memoryTranscript))
    const given = Layer.merge(Layer.succeedContext(stores), Layer.succeed(CopilotSdk, makeInProcessSdk(model)))
    const app = Effect.provide(Layer.provide(layer({ environment: { COPILOT_GITHUB_TOKEN: "made-up" } }), given))
    for (const [index, turns] of drawn.entries()) {
      yield* checkSameConversation(turns, { model, app, input: { conversation: `c${index}` } })
    }
  }).pipe(quietly),
)
