// `npm run soak`: many turns through the real runtime, with a fault in one turn of ten.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Logger from "effect/Logger"
import { globSync, readdirSync, rmSync, truncateSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { attempt, layer } from "../src/index.ts"
import { startModelServer } from "../src/testing/modelServer.ts"
import { plainTool, rowsOf, user } from "../test/support/core.js"
import { call, conversationIn, occurrences } from "../test/support/script.js"
import { runtimesUnder, scratch, until } from "../test/support/system.js"
import { heapInUse } from "./measure.js"

const [turns, conversations, baselineTurn] = [1000, 50, 200]
const descriptors = () => readdirSync("/proc/self/fd").length

const home = scratch("soak")
const model = await startModelServer([])
const descriptorsAtStart =
  (await fetch(model.url, { headers: { connection: "close" } }), await sleep(100), descriptors())
const environment = { PATH: process.env.PATH, HOME: home, ...model.environment }
const killRuntimes = Effect.sync(() => runtimesUnder(home).map(({ pid }) => process.kill(pid, "SIGKILL")))
const requests = (count) => Effect.promise(() => until(() => model.requests.length >= count))

let token = "token"
let toolRuns = 0
const tools = [plainTool("work", () => Effect.sync(() => `run ${++toolRuns}`))]
const hang = { ending: "hang" }

/** Each has the script for its turn, and may strike before it or during it. `answers` says whether a reply is still due. */
const faults = {
  "runtime killed before any output": {
    script: (reply) => [hang, reply],
    during: () => Effect.zipRight(requests(1), killRuntimes),
    answers: true,
  },
  "runtime killed after a tool": {
    script: () => [call("work"), hang],
    during: () => Effect.zipRight(requests(2), killRuntimes),
  },
  aborted: { script: () => [hang], during: (turn) => Effect.zipRight(requests(1), Fiber.interrupt(turn)) },
  "model silent": { script: () => [hang] },
  "request refused": { script: () => [{ error: { status: 400 } }] },
  "stream cut": { script: (reply) => [{ text: reply, ending: "cut" }, reply], answers: true },
  "token rotated": { before: () => (token += "x"), answers: true },
  "bindings damaged": {
    before: () => globSync(join(home, "bindings/*.json")).map((path) => truncateSync(path, 20)),
    answers: true,
  },
}

const counts = { lost: 0, hung: 0, duplicated: 0 }
const said = Array.from({ length: conversations }, () => [])
const heap = {}

const countMistakes = (text, words) => {
  counts.lost += words.filter((word) => !text.includes(word)).length
  counts.duplicated += words.filter((word) => occurrences(text, word) > 1).length
}

const takeTurn = Effect.fnUntraced(function* (n) {
  // The offset moves the faults from conversation to conversation.
  const which = (n + Math.floor(n / conversations)) % conversations
  const fault = n % 10 === 0 ? Object.values(faults)[(n / 10) % Object.keys(faults).length] : { answers: true }
  const [prompt, reply] = [`ask${n}x`, `reply${n}x`]
  const script = fault.script?.(reply) ?? (n % 3 === 0 ? [call("work"), reply] : [reply])
  const runsBefore = toolRuns
  model.requests.length = model.log.length = 0
  model.play(script)
  fault.before?.()

  const turn = yield* Effect.fork(attempt({ conversation: `c${which}`, prompt, tools, credential: user(token) }))
  const exit = yield* Effect.zipRight(fault.during?.(turn) ?? Effect.void, Fiber.await(turn)).pipe(
    Effect.timeoutOption("30 seconds"),
  )
  if (exit._tag === "None") counts.hung++
  else if (fault.answers && exit.value.value?.text !== reply) counts.lost++
  if (toolRuns - runsBefore > 1) counts.duplicated++

  said[which].push(prompt)
  countMistakes(model.requests[0] ? conversationIn(model.requests[0]) : "", said[which])
  if (fault.answers) said[which].push(reply)
})

const soak = Effect.gen(function* () {
  for (let n = 1; n <= turns; n++) {
    yield* takeTurn(n)
    if (n === baselineTurn || n === turns) heap[n] = yield* Effect.promise(heapInUse)
    if (n % 100 === 0) console.log(`${n} turns`)
  }
  for (const [which, words] of said.entries()) countMistakes((yield* rowsOf(`c${which}`)).join(), words)
})

const settings = { copilotHome: home, environment, stallTimeoutSeconds: 3 }
await Effect.runPromise(soak.pipe(Effect.provide(layer(settings)), Effect.provide(Logger.remove(Logger.defaultLogger))))
await sleep(1000)
const left = { "processes left": runtimesUnder(home).length, "descriptors left": descriptors() - descriptorsAtStart }
await model.close()
rmSync(home, { recursive: true })

const growth = heap[turns] / heap[baselineTurn]
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`
console.log(
  `\n${turns} turns over ${conversations} conversations. Faults, in rotation: ${Object.keys(faults).join("; ")}.`,
)
console.table({ ...counts, ...left })
console.log(
  `Heap: ${megabytes(heap[baselineTurn])} after turn ${baselineTurn}, ${megabytes(heap[turns])} after turn ${turns} (× ${growth.toFixed(2)})`,
)
if (Object.values({ ...counts, ...left }).some((count) => count > 0) || growth > 1.1) process.exitCode = 1
