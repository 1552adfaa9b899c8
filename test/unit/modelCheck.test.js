import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layers } from "../../src/index.ts"
import { makeInProcessSdk } from "../../src/testing/inProcessSdk.ts"
import { makePlayer } from "../../src/testing/Script.ts"
import { draws } from "../support/draws.js"
import { actionNames, check, sequences } from "../support/modelCheck.js"
import { observe } from "../support/observed.js"

const seed = Number(process.env.SEED ?? 1)

const checkInProcess = Effect.fnUntraced(function* (plays, caps) {
  const model = makePlayer([])
  const stores = yield* Layer.build(Layer.merge(layers.memoryBindings, layers.memoryTranscript))
  const sdk = observe(makeInProcessSdk(model))
  return yield* check(plays, { model, stores, sdk, settings: { environment: {}, ...caps } })
}, Effect.scoped)

it.effect("whatever happens, the model knows each surviving message once and in order, and no removed one", () =>
  Effect.gen(function* () {
    const drawn = sequences(seed, draws(50, 150), 12)
    expect(new Set(drawn.flat())).toEqual(new Set(actionNames))
    for (const names of drawn) expect((yield* checkInProcess([names])).hit).toBe(0)
  }),
)

it.effect("among other chats and under small caps too, where every turn ends and a blameless one succeeds", () =>
  Effect.gen(function* () {
    const drawn = sequences(seed, draws(60, 160), 8)
    const total = { blameless: 0, hit: 0 }
    for (let round = 0; drawn.length > 0; round++) {
      const caps = { maxRuntimes: 1 + (round % 2), maxLiveSessions: 1 + (round % 3) }
      const counts = yield* checkInProcess(drawn.splice(0, 4), caps)
      for (const kind of Object.keys(total)) total[kind] += counts[kind]
    }
    // A turn whose layer closed may fail, so the check would say little if most were.
    expect(total.hit).toBeGreaterThan(0)
    expect(total.blameless).toBeGreaterThan(2 * total.hit)
  }),
)
