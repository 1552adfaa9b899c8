import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { attempt } from "../src/index.ts"
import { layer as realSdk } from "../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../src/services/CopilotSdk.ts"
import { race } from "./library.js"
import { heapInUse, report, timed } from "./measure.js"
import { replyOf } from "./model.js"
import { library } from "./sides.js"

/** The runtime then calls the model itself. */
const withoutWire = Layer.effect(
  CopilotSdk,
  Effect.map(CopilotSdk, (sdk) => ({ start: (spec) => sdk.start({ ...spec, callsGitHub: false }) })),
).pipe(Layer.provide(realSdk))

const megabytesInUse = async () => ((await heapInUse()) + process.memoryUsage().arrayBuffers) / 1e6

export const wire = async (model) => {
  await using ours = library(model)
  await using direct = library(model, withoutWire)
  const both = { ours: ours.open, direct: direct.open }
  for (let pass = 0; pass < 10; pass++) await race(both, "hello", "ok", 20)
  const plain = await race(both, "hello", "ok", 100)
  report("Plain turn on a subscription", plain.ours, ["without the wire", plain.direct], { atMost: 1.2 })

  const readings = [[], []]
  for (let round = 0; round < 4; round++) {
    const marks = [10_000, 95_000].map((deltas) => replyOf(deltas).length)
    let [length, next] = [0, 0]
    const onEvent = ({ _tag, delta }) =>
      _tag === "TextDelta" && (length += delta.length) >= marks[next]
        ? Effect.promise(async () => readings[next++].push(await megabytesInUse()))
        : Effect.void
    const turn = attempt({ model: "scripted", prompt: "deltas=100000", onEvent })
    await timed(replyOf(100_000), async () => (await ours.run(turn)).text)
  }
  // The first reply fills the list of event ids, which has a fixed size.
  const [early, late] = readings.map((all) => all.slice(1))
  report("Our memory at delta 95,000 of 100,000", late, ["at delta 10,000", early], { atMost: 1.1, unit: "MB" })
}
