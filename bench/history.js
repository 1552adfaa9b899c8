// What a long conversation costs when its session has to be rebuilt.
import * as Effect from "effect/Effect"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { attempt, history, Transcript } from "../src/index.ts"
import { png } from "../test/support/images.js"
import { prose } from "../test/support/script.js"
import { bareSdk } from "./bareSdk.js"
import { alternate, report, timed } from "./measure.js"
import { library } from "./sides.js"

const turnOf = (turn, images) => [
  { role: "user", text: prose(20, turn), images },
  { role: "assistant", text: prose(60, turn), toolCalls: [] },
]

const fill = (side, id, turns, imagesOf = () => undefined) =>
  side.run(
    Effect.gen(function* () {
      for (let turn = 0; turn < turns; turn++) {
        const group = turnOf(turn, imagesOf(turn)).map((row, index) => ({
          key: `${turn}:${index}`,
          turnId: `${turn}`,
          row,
        }))
        yield* (yield* Transcript).append({ id, home: side.home }, group)
      }
    }),
  )

export const rebuild = async (model) => {
  await using ours = library(model)
  const sidesAt = async (turns) => {
    const conversation = `${turns} turns`
    await fill(ours, conversation, turns)
    const say = await ours.open({ conversation })
    await say("hello")
    const greet = () => timed("ok", () => say(`earlier=${2 * turns}`))
    return {
      [`warm ${turns}`]: greet,
      // A failed turn costs the session, as a stopped one does.
      [`rebuilt ${turns}`]: async () => (await say("fail").catch(() => undefined), greet()),
    }
  }
  await using floor = bareSdk(model, { passesOn: true })
  const earlier = Array.from({ length: 200 }, (_, turn) => turnOf(turn)).flat()
  const say = await floor.open({ earlier })
  const bare = {
    "bare warm": () => timed("ok", () => say("earlier=400")),
    "bare rebuilt": () => timed("ok", async () => (await floor.open({ earlier }))("earlier=400")),
  }
  const times = await alternate({ ...(await sidesAt(200)), ...(await sidesAt(600)), ...bare }, { rounds: 15 })
  report("Turn that rebuilds 200 earlier turns", times["rebuilt 200"], ["warm", times["warm 200"]], { atMost: 3.5 })
  report("The same on the bare SDK", times["bare rebuilt"], ["warm", times["bare warm"]])
  report("Turn that rebuilds 600", times["rebuilt 600"], ["200", times["rebuilt 200"]], { atMost: 3 })
}

/** Each call has a process's usual state: the file was read before, and so it has its index. */
export const longFiles = async (model) => {
  await using ours = library(model)
  const sidesAt = async (rows) => {
    const conversation = `${rows} rows`
    const turn = { conversation, turnId: "repeated", once: true, prompt: "hello", model: "scripted" }
    await ours.run(attempt(turn))
    await fill(ours, conversation, rows / 2 - 1)
    const page = (before) => ours.run(history({ conversation, before }))
    const first = await timed(100, async () => (await page()).entries.length)
    console.error(`The first page of ${rows} rows, which builds the index, took ${Math.round(first)} ms`)
    const before = (await ours.run(history({ conversation, limit: rows / 2 }))).next
    return {
      [`page ${rows}`]: () => timed(100, async () => (await page()).entries.length),
      [`older ${rows}`]: () => timed(100, async () => (await page(before)).entries.length),
      [`once ${rows}`]: () => timed("ok", async () => (await ours.run(attempt(turn))).text),
    }
  }
  const times = await alternate({ ...(await sidesAt(1000)), ...(await sidesAt(100_000)) }, { rounds: 200, warmUp: 50 })
  const measures = { page: "Newest page of history", older: "A page from its middle", once: "A repeated once" }
  for (const [side, name] of Object.entries(measures))
    report(`${name}, at 100,000 rows`, times[`${side} 100000`], ["1,000", times[`${side} 1000`]], { atMost: 1.5 })
}

/** Takes one turn in a process of its own, and gives that process's peak memory in MB. */
const peakOfTurn = async (home, conversation, environment) => {
  const program = `
    import * as Effect from "effect/Effect"
    import { attempt, layer } from "./src/index.ts"
    const [options, conversation] = JSON.parse(process.argv[1])
    const { text } = await Effect.runPromise(Effect.provide(attempt({ conversation, prompt: "hello" }), layer(options)))
    console.log(text === "ok" ? process.resourceUsage().maxRSS / 1000 : text)`
  const input = JSON.stringify([{ copilotHome: home, environment }, conversation])
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program, input])
  if (!Number(stdout)) throw new Error(`The turn failed: ${stdout}`)
  return Number(stdout)
}

export const largeTranscript = async (model) => {
  await using ours = library(model)
  const sides = {}
  for (const megabytes of [600, 100]) {
    await fill(ours, `${megabytes}`, megabytes / 2, (turn) => [png(turn, 1_500_000)])
    sides[megabytes] = () => peakOfTurn(ours.home, `${megabytes}`, ours.environment)
  }
  const peaks = await alternate(sides, { rounds: 3, warmUp: 0 })
  report("Peak memory on a 600 MB transcript", peaks[600], ["100 MB", peaks[100]], { atMost: 1.5, unit: "MB" })
}
