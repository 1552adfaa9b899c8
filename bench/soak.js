// `npm run soak [-- TURNS]`: many turns at once through the real runtime, with a fault in one turn of ten.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { randomUUID } from "node:crypto"
import { readdirSync, rmSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { attempt, layer } from "../src/index.ts"
import { layer as realSdk } from "../src/layers/CopilotSdk.ts"
import { fileOf } from "../src/layers/files/disk.ts"
import { CopilotSdk } from "../src/services/CopilotSdk.ts"
import { startModelServer } from "../src/testing/modelServer.ts"
import { plainTool, quietly, rowsOf, user, watchingLeases } from "../test/support/core.js"
import { residentKilobytes, runtimesUnder } from "../test/support/linux.js"
import { conversationIn } from "../test/support/script.js"
import { scratch } from "../test/support/system.js"
import { heapInUse } from "./measure.js"
import { faults, withTool } from "./soakFaults.js"

const turns = Number(process.argv[2] ?? 20_000)
if (!Number.isInteger(turns) || turns < 1) {
  console.error("Give the number of turns, such as: npm run soak -- 2000")
  process.exit(2)
}
const [atOnce, baselineTurn, allowedGrowth] = [50, 4000, 1.2]

const home = scratch("soak")
const accounts = Array.from({ length: 10 }, (_, n) => ({ token: `account${n}-0`, expendable: n < 2 }))
/** A chat's messages are numbered in order. `due` has those that the model must know. */
const chats = Array.from({ length: 500 }, (_, n) => ({ id: `c${n}`, account: accounts[n % 10], due: [] }))
const idle = [...chats]
const running = new Map()
const counts = { lost: 0, hung: 0, doubled: 0, reordered: 0, "wrong token": 0, failed: 0 }
let [kills, hit, mostRuntimes] = [0, 0, 0]

const numbersIn = (text) => [...text.matchAll(/word(\d+)x/g)].map(([, number]) => Number(number))

const countMistakes = (text, due) => {
  const found = numbersIn(text)
  const distinct = new Set(found)
  counts.lost += due.filter((number) => !distinct.has(number)).length
  counts.doubled += found.length - distinct.size
  counts.reordered += found.filter((number, at) => number < found[at - 1]).length
}

const model = await startModelServer((request) => {
  model.requests.length = model.log.length = 0
  const turn = running.get(numbersIn(request.messages.findLast(({ role }) => role === "user").text)[0])
  // A request may still be on its way when its turn has ended.
  if (!turn) return { error: { status: 400 } }
  countMistakes(conversationIn(request), turn.chat.due)
  if (request.headers.authorization !== `Bearer ${turn.token}`) counts["wrong token"]++
  turn.requests++
  return turn.script(turn, request)
})

const descriptors = () => readdirSync("/proc/self/fd").length
await fetch(model.url, { headers: { connection: "close" } })
await sleep(100)
const descriptorsAtStart = descriptors()

const runtimesOf = (token) => runtimesUnder(home).filter(({ env }) => Object.values(env).includes(token))

/** The real SDK. Each runtime has a mark in its environment, by which its process is found. */
const marks = new WeakMap()
const { start } = Effect.runSync(Effect.provide(CopilotSdk, realSdk))
const markingSdk = {
  start: (spec, mark = randomUUID()) =>
    start({ ...spec, environment: { ...spec.environment, SOAK_RUNTIME: mark } }).pipe(
      Effect.tap((runtime) => Effect.sync(() => marks.set(runtime, mark))),
    ),
}

const killRuntime = (turn) =>
  Effect.try(() => {
    turn.wasStruck = true
    const own = runtimesUnder(home).find(({ env }) => env.SOAK_RUNTIME === marks.get(turn.runtimes.at(-1)))
    if (own && process.kill(own.pid, "SIGKILL")) kills++
  }).pipe(Effect.ignore)

const outcomeOf = (exit) => {
  if (Exit.isSuccess(exit)) return exit.value.text
  if (Exit.hasInterrupts(exit)) return "interrupted"
  const error = Cause.squash(exit.cause)
  return error.reason ?? error._tag ?? String(error)
}

const takeTurn = Effect.fnUntraced(function* (n) {
  const fault = n % 10 === 0 ? Object.values(faults)[(n / 10) % Object.keys(faults).length] : {}
  const suitable = idle.filter(({ account }) => account.expendable || !fault.costsRuntime)
  const [chat] = idle.splice(idle.indexOf(suitable[Math.floor(Math.random() * suitable.length)]), 1)
  fault.before?.({
    rotateToken: () => (chat.account.token = chat.account.token.replace(/\d+$/, n)),
    damageBinding: () => writeFileSync(fileOf({ id: chat.id, home }, "bindings", "json"), '{"version":1,"ses'),
  })

  const [asked, replied] = [2 * n, 2 * n + 1]
  const reply = `word${replied}x`
  const script = fault.script ?? (n % 3 === 0 ? withTool : () => reply)
  const { promise: reached, resolve: reach } = Promise.withResolvers()
  const turn = { chat, script, reply, reach, token: chat.account.token, requests: 0, toolRuns: 0, runtimes: [] }
  running.set(asked, turn)

  const work = () => Effect.suspend(() => (turn.toolRuns++, Effect.as(fault.work?.(turn) ?? Effect.void, "worked")))
  const tools = [plainTool("work", work)]
  const input = {
    conversation: chat.id,
    model: "scripted",
    prompt: `word${asked}x`,
    tools,
    credential: user(turn.token),
  }
  const fiber = yield* attempt({ ...input, ...fault.input?.(turn) }).pipe(
    watchingLeases((runtime) => turn.runtimes.push(runtime)),
    Effect.forkChild,
  )
  const strike = Effect.andThen(
    Effect.promise(() => reached),
    fault.strike?.({ fiber, killRuntime: killRuntime(turn) }) ?? Effect.void,
  )
  const ended = Effect.raceFirst(Fiber.await(fiber), Effect.andThen(strike, Effect.never))
  const outcome = yield* Effect.timeoutOrElse(Effect.map(ended, outcomeOf), {
    duration: "2 minutes",
    orElse: () => Effect.succeed("hung"),
  })
  running.delete(asked)

  if (outcome === "hung") counts.hung++
  else if (outcome !== (fault.ends ?? reply))
    console.log(`Turn ${n} ended as ${outcome}, which is failure ${++counts.failed}.`)
  if (!turn.wasStruck && turn.runtimes.length > 1) hit++
  mostRuntimes = Math.max(mostRuntimes, turn.runtimes.length)
  if (turn.toolRuns > 1) counts.doubled++
  if (turn.requests > 0) chat.due.push(asked)
  if (outcome === reply) chat.due.push(replied)
  idle.push(chat)
  if (n % 1000 === 0) console.log(`${n} turns in ${Math.round(process.uptime())} s`)
})

const residentBytes = (runtimes) => runtimes.reduce((sum, { pid }) => sum + 1024 * residentKilobytes(pid), 0)

/** Takes the turns up to `last`, and measures when all have ended, and a stopped hook has returned. */
const soakUpTo = Effect.fnUntraced(function* (first, last) {
  let next = first
  const worker = Effect.whileLoop({ while: () => next <= last, body: () => takeTurn(next++), step: () => {} })
  yield* Effect.replicateEffect(worker, atOnce, { concurrency: "unbounded" })
  yield* Effect.sleep("13 seconds")
  const steady = accounts.filter(({ expendable }) => !expendable)
  return {
    "our heap": yield* Effect.promise(heapInUse),
    "all runtimes": residentBytes(runtimesUnder(home)),
    "the steady accounts' runtimes": residentBytes(steady.flatMap(({ token }) => runtimesOf(token))),
  }
})

const soak = Effect.gen(function* () {
  const baseline = turns > baselineTurn ? yield* soakUpTo(1, baselineTurn) : undefined
  const end = yield* soakUpTo(baseline ? baselineTurn + 1 : 1, turns)
  for (const { id, due } of chats) countMistakes((yield* rowsOf(id)).join(), due)
  return { baseline, end }
})

const environment = { PATH: process.env.PATH, HOME: home, ...model.environment }
// A silent turn keeps its runtime busy for 30 seconds, while its token may be rotated several times. Without room for
// those runtimes, the pool would close the steady accounts' ones before they wear out, and so hide their growth.
const settings = { copilotHome: home, environment, stallTimeoutSeconds: 30, maxRuntimes: 2 * accounts.length }
const { baseline, end } = await Effect.runPromise(
  soak.pipe(Effect.provide(layer(settings)), Effect.provideService(CopilotSdk, markingSdk), quietly),
)
await sleep(1000)
const left = {
  "processes left": runtimesUnder(home).length,
  "descriptors left": descriptors() - descriptorsAtStart,
  "locks left": readdirSync(`${home}/bindings`).filter((name) => !name.endsWith(".json")).length,
}
await model.close()
rmSync(home, { recursive: true })

console.log(
  `\n${turns} turns, ${atOnce} at a time, over ${chats.length} conversations and ${accounts.length} accounts.`,
)
console.log(`Faults, in rotation: ${Object.keys(faults).join("; ")}.`)
console.log(`${kills} runtimes were killed, under ${hit} other turns too. No turn needed more than ${mostRuntimes}.`)
console.table({ ...counts, ...left })
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`
const growths = Object.entries(baseline ?? {}).map(([name, before]) => {
  const growth = end[name] / before
  console.log(
    `${name}: ${megabytes(before)} at turn ${baselineTurn}, ${megabytes(end[name])} at the end (× ${growth.toFixed(2)})`,
  )
  return growth
})
if (!baseline) console.log(`Memory is compared only in a soak of over ${baselineTurn} turns.`)
const faulty = Object.values({ ...counts, ...left }).some((count) => count > 0)
if (faulty || growths.some((growth) => growth > allowedGrowth)) process.exitCode = 1
setTimeout(() => {
  console.error(`The process cannot exit, because of: ${process.getActiveResourcesInfo().join(", ")}.`)
  process.exit(1)
}, 60_000).unref()
