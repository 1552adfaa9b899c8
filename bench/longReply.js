import * as Effect from "effect/Effect"
import { attempt } from "../src/index.ts"
import { heapInUse, report, timed } from "./measure.js"
import { replyOf } from "./model.js"
import { library } from "./sides.js"

const megabytesInUse = async () => ((await heapInUse()) + process.memoryUsage().arrayBuffers) / 1e6

export const longReply = async (model) => {
  await using ours = library(model)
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
