import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { layers } from "../src/index.ts"
import { CopilotSdk } from "../src/services/CopilotSdk.ts"
import { makeInProcessSdk } from "../src/testing/inProcessSdk.ts"
import { makePlayer } from "../src/testing/Script.ts"
import { runtimesUnder } from "../test/support/linux.js"
import { until } from "../test/support/system.js"
import { bareSdk } from "./bareSdk.js"
import { alternate, heapInUse, median, report, timed } from "./measure.js"
import { replyOf } from "./model.js"
import { library } from "./sides.js"

/** Opens a conversation on each side, and has them take the same turn by turns. */
export const race = async (conversations, prompt, expected, rounds) => {
  const sides = {}
  for (const [name, opening] of Object.entries(conversations)) {
    const say = await opening()
    sides[name] = () => timed(expected, () => say(prompt))
  }
  return alternate(sides, { rounds, warmUp: 10 })
}

export const turns = async (model) => {
  await using ours = library(model)
  await using floor = bareSdk(model, { passesOn: true })
  await using direct = bareSdk(model)
  await using onDisk = bareSdk(model, { onDisk: true })
  await using fileless = library(model, Layer.merge(layers.memoryBindings, layers.memoryTranscript))
  const subscription = { ours: ours.open, floor: floor.open, direct: direct.open, fileless: fileless.open }
  const byok = Record.map({ ours, direct, fileless }, (side) => () => side.open({ byok: true }))

  // Warm means that V8 has compiled both sides, which takes a few hundred turns.
  for (const sides of [subscription, byok]) for (let pass = 0; pass < 5; pass++) await race(sides, "hello", "ok", 20)

  const plain = await race(subscription, "hello", "ok", 100)
  report("Library turn, plain", plain.ours, ["floor", plain.floor], { atMost: 1.2 })
  report("Library turn, plain", plain.ours, ["direct floor", plain.direct])
  report("The same with no files", plain.fileless, ["floor", plain.floor])
  const resumed = await race(
    { ours: ours.open, resuming: () => onDisk.open({ resumeEachTurn: true }) },
    "hello",
    "ok",
    40,
  )
  report("Library turn, plain", resumed.ours, ["resume each turn", resumed.resuming], { atMost: 0.5 })
  const tools = await race(subscription, "tools=5", "ok", 20)
  report("Library turn, five tool calls", tools.ours, ["floor", tools.floor], { atMost: 1.1 })
  report("Library turn, five tool calls", tools.ours, ["direct floor", tools.direct])
  const proxied = await race(byok, "hello", "ok", 100)
  report("Library turn, BYOK through the proxy", proxied.ours, ["direct floor", proxied.direct], { atMost: 1.3 })
  report("The same with no files", proxied.fileless, ["direct floor", proxied.direct])

  // A conversation for each reply, because a few of them would fill the context.
  const long = (side) => async () => {
    const say = await side.open()
    await say("hello")
    return timed(replyOf(10_000), () => say("deltas=10000"))
  }
  const streamed = await alternate({ ours: long(ours), floor: long(floor) }, { rounds: 6, warmUp: 1 })
  report("Reply of 10,000 deltas", streamed.ours, ["floor", streamed.floor], { atMost: 1.1 })
}

/** With the in-process SDK and the real files, all the time that a turn takes is ours. */
export const ownTime = async (model) => {
  const player = makePlayer(
    ({ last }) => ((player.requests.length = 0), Number(last) ? { text: Array(Number(last)).fill("word ") } : "ok"),
  )
  const inProcess = () => library(model, Layer.succeed(CopilotSdk, makeInProcessSdk(player)))
  const aged = async (side, count) => {
    for (let made = 1; made < count; made++) await (await side.open())("hello")
    const say = await side.open()
    for (let taken = 0; taken < count; taken++) await say("hello")
    return () => timed("ok", () => say("hello"))
  }
  await using large = inProcess()
  await using small = inProcess()
  const age = await alternate({ at500: await aged(large, 500), at50: await aged(small, 50) }, { rounds: 30 })
  report("Our own time at turn 500, with 500 conversations", age.at500, ["at 50 of each", age.at50], { atMost: 1.5 })

  const perThousand = (deltas) => async () =>
    ((await timed(replyOf(deltas), async () => (await small.open())(String(deltas)))) * 1000) / deltas
  const length = await alternate({ long: perThousand(40_000), short: perThousand(10_000) }, { rounds: 10 })
  report("Our own time per 1,000 deltas, in a reply of 40,000", length.long, ["of 10,000", length.short], {
    atMost: 1.15,
  })
}

export const crowd = async (model) => {
  await using ours = library(model)
  await using floor = bareSdk(model, { passesOn: true })
  await using direct = bareSdk(model)
  const greet = (conversations) => Promise.all(conversations.map((say) => timed("ok", () => say("hello"))))
  // The heap is read in steps, because what V8 frees of earlier work would spoil a single difference.
  const hundred = async (side) => {
    const conversations = []
    const kilobytesEach = []
    while (conversations.length < 100) {
      const before = await heapInUse()
      for (let opened = 0; opened < 10; opened++) conversations.push(await side.open())
      await greet(conversations.slice(-10))
      kilobytesEach.push(((await heapInUse()) - before) / 10 / 1000)
    }
    const runtimes = new Set()
    const round = async () => {
      const start = performance.now()
      await greet(conversations)
      const millis = performance.now() - start
      if (runtimesUnder(side.home).length === 1) return (runtimes.add(runtimesUnder(side.home)[0].pid), millis)
      // Otherwise the next side would be charged for the end of a runtime that we have replaced.
      await until(() => runtimesUnder(side.home).length === 1)
      return performance.now() - start
    }
    return { kilobytesEach, round, runtimes }
  }

  const crowds = { ours: await hundred(ours), floor: await hundred(floor), direct: await hundred(direct) }
  const rounds = await alternate(
    Record.map(crowds, ({ round }) => round),
    { rounds: 30 },
  )
  const rate = Record.map(rounds, (all) => [(all.length * 100_000) / all.reduce((sum, millis) => sum + millis)])
  const [measure, unit] = ["100 conversations, over 3,000 turns", "turns/s"]
  report(measure, rate.ours, ["floor", rate.floor], { atLeast: 0.75, unit })
  report(measure, rate.ours, ["direct floor", rate.direct], { unit })
  const usual = Record.map(rounds, (all) => [100_000 / median(all)])
  report("The same in the median round", usual.ours, ["floor", usual.floor], { unit })
  report("Their slowest round", [Math.max(...rounds.ours)], ["their median round", rounds.ours])
  report("Runtimes that served them in turn", [crowds.ours.runtimes.size], ["one", [1]], { atLeast: 2, unit: "" })
  report("Our heap for each idle conversation", crowds.ours.kilobytesEach, ["allowed", [100]], {
    atMost: 1,
    unit: "kB",
  })
}
