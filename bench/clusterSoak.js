// `npm run soak:cluster [turns]`: turns on three runners and PostgreSQL, while runners come and go.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { randomInt } from "node:crypto"
import { readdirSync } from "node:fs"
import { setImmediate, setTimeout as sleep } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import { startModelServer } from "../src/testing/modelServer.ts"
import { shownBy, startCluster } from "../test/support/cluster.js"
import { startPostgres } from "../test/support/postgres.js"
import { readOrEmpty, until } from "../test/support/system.js"

const [turnsEach, atOnce, takeoverSeconds, hungAfterSeconds] = [10, 30, 9, 180]
const turns = Number(process.argv[2] ?? 3000)
if (!Number.isInteger(turns / turnsEach) || turns < 100) throw new Error("Give a number of turns from 100 up, in tens.")

const counts = { lost: 0, hung: 0, doubled: 0, reordered: 0, garbled: 0, "tools run twice": 0, "processes left": 0 }
const seen = { killed: 0, frozen: 0, stopped: 0, added: 0, "database restarts": 0, corrected: 0, "tools cut off": 0 }
const fault = (kind, detail) => (counts[kind]++, console.log(`${kind}: ${detail}`))

const promptOf = (chat, turn) => `Turn ${turn} of chat ${chat}.`
const promptsUpTo = (chat, count) => Array.from({ length: count }, (_, turn) => promptOf(chat, turn))

/** Compares the prompts of a transcript, or of a request, with those that were sent. */
const checkPrompts = (found, expected, where) => {
  if (isDeepStrictEqual(found, expected)) return
  const kind = new Set(found).size < found.length ? "doubled" : found.length < expected.length ? "lost" : "reordered"
  fault(kind, `${where} has ${found.join(" ")}`)
}

// A call's id names its turn, so a call that is made again counts too. No two replies are alike, as with a real model.
const model = await startModelServer(({ messages }) => {
  model.requests.length = model.log.length = 0
  const prompts = messages.filter(({ role }) => role === "user").map(({ text }) => text.split("\n").at(-1))
  const [turn, chat] = prompts.at(-1).match(/\d+/g).map(Number)
  checkPrompts(prompts, promptsUpTo(chat, turn + 1), "a request to the model")
  if (messages.at(-1).role === "tool")
    return { text: [`Reply ${randomInt(1e6)} `, "to ", promptOf(chat, turn)], pauseMillis: 40 }
  const calls = Array.from({ length: 1 + (turn % 2) }, (_, index) => `call-${chat}-${turn}-${index}`)
  return { toolCalls: calls.map((id) => ({ id, name: "work", arguments: { millis: randomInt(200) } })) }
})

const postgres = await startPostgres()
const onLog = (port, text) => process.env.SOAK_LOG && process.stdout.write(`${port} ${text}`)
const cluster = await startCluster(postgres.url, model, { takeoverSeconds, waitSeconds: 150, onLog })
await Promise.all([cluster.addRunner(), cluster.addRunner(), cluster.addRunner()])
await cluster.settled()

const replies = new Map()
let [done, slowest] = [0, 0]

const requestOf = (chat, turn) => ({
  conversation: `chat ${chat}`,
  user: `user${chat % 7}`,
  turnId: `${turn}`,
  prompt: promptOf(chat, turn),
})

const follow = async (request) => {
  const start = performance.now()
  const collecting = Effect.timeoutOption(Stream.runCollect(cluster.client.stream(request)), hungAfterSeconds * 1000)
  const outcome = await cluster.run(Effect.exit(collecting))
  done++
  slowest = Math.max(slowest, performance.now() - start)
  if (outcome._tag === "Failure") return fault("lost", `${request.prompt} ${Cause.pretty(outcome.cause)}`)
  if (outcome.value._tag === "None") return fault("hung", request.prompt)

  const events = outcome.value.value
  const { text } = events.at(-1).result
  replies.set(request.prompt, text)
  const tally = (tag) => events.filter(({ _tag }) => _tag === tag).length
  seen.corrected += Math.min(1, tally("TextReplaced"))
  if (!isDeepStrictEqual(shownBy(events), ["", text, ""]) || tally("ToolFinished") !== 1 + (request.turnId % 2))
    fault("garbled", `${request.prompt} ${JSON.stringify(events)}`)
}

/** Every third chat sends two prompts without waiting for the first reply. */
const takeTwoTurns = async (chat, first) => {
  const requests = [requestOf(chat, first), requestOf(chat, first + 1)]
  if (chat % 3 === 0)
    for (const request of requests)
      await cluster
        .run(cluster.client.send(request))
        .catch((error) => fault("lost", `${request.prompt} ${String(error)}`))
  for (const request of requests) await follow(request)
}

const chats = Array.from({ length: turns / turnsEach }, (_, chat) => chat)
const load = async () => {
  for (let first = 0; first < turnsEach; first += 2)
    await Effect.runPromise(
      Effect.forEach(chats, (chat) => Effect.promise(() => takeTwoTurns(chat, first)), { concurrency: atOnce }),
    )
}

const anyRunner = () => cluster.live()[randomInt(cluster.live().length)]
const add = async () => (await cluster.addRunner(), seen.added++)
const replace = async (signal) => {
  const { child, exited } = anyRunner()
  child.kill(signal)
  const gone = await Promise.race([exited, sleep(60_000, undefined, { ref: false })])
  if (!gone && child.kill("SIGKILL")) fault("hung", "a runner that was asked to stop")
  await add()
}
const mishaps = {
  killed: () => replace("SIGKILL"),
  stopped: () => replace("SIGTERM"),
  // It wakes when others have taken its conversations and gone on with them.
  frozen: async () => {
    const { child } = anyRunner()
    child.kill("SIGSTOP")
    await sleep((takeoverSeconds + randomInt(1, 8)) * 1000)
    child.kill("SIGCONT")
  },
  "database restarts": async () => {
    await postgres.stop()
    await sleep(randomInt(4000))
    await postgres.start()
  },
}
const round = ["killed", "frozen", "stopped"]
const plan = [...round, ...round, "database restarts", ...round, ...round]

const trouble = async () => {
  for (const [index, name] of plan.entries()) {
    await until(() => done >= ((index + 1) * turns) / (plan.length + 2), Infinity)
    console.log(`After ${done} turns: ${name}`)
    await mishaps[name]()
    seen[name]++
  }
}

const start = performance.now()
await Promise.all([load(), trouble()])
const seconds = (performance.now() - start) / 1000

for (const chat of chats) {
  const { entries, pending } = await cluster.run(
    cluster.client.history({ conversation: `chat ${chat}`, limit: Infinity }),
  )
  const rows = entries.map(({ row }) => row)
  const prompts = promptsUpTo(chat, turnsEach)
  checkPrompts(
    rows.filter(({ role }) => role === "user").map(({ text }) => text),
    prompts,
    `the transcript of chat ${chat}`,
  )
  seen["tools cut off"] += rows.filter(({ isError }) => isError).length

  const found = rows.map(({ role, text }) => (role === "tool" ? role : text))
  const expected = prompts.flatMap((prompt, turn) => [
    prompt,
    "",
    ...Array(1 + (turn % 2)).fill("tool"),
    replies.get(prompt),
  ])
  if (isDeepStrictEqual(found, expected) && pending.length === 0) continue
  const kind = found.length > expected.length ? "doubled" : found.length < expected.length ? "lost" : "reordered"
  fault(kind, `chat ${chat} has the rows ${JSON.stringify(found)}`)
}

const toolRuns = Map.groupBy(cluster.toolRuns(), ({ id }) => id)
for (const [id, runs] of toolRuns) if (runs.length > 1) fault("tools run twice", id)

await cluster.close()
await Promise.all([postgres.close(), model.close()])
const leftOver = () =>
  readdirSync("/proc").filter((pid) => {
    const names = readOrEmpty(`/proc/${pid}/cmdline`) + readOrEmpty(`/proc/${pid}/environ`)
    return /^\d+$/.test(pid) && [cluster.folder, postgres.folder].some((folder) => names.includes(folder))
  })
await until(() => leftOver().length === 0, 10_000).catch(() =>
  leftOver().forEach((pid) => fault("processes left", pid)),
)

await sleep(5000)
await setImmediate()
if (process.getActiveResourcesInfo().includes("Timeout"))
  fault("processes left", "the closed client would keep this one alive")

const listed = (numbers) =>
  Object.entries(numbers)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ")
console.log(
  `In ${Math.round(seconds)} s, with ${toolRuns.size} tool calls: ${listed(seen)}. The slowest turn took ${Math.round(slowest / 1000)} s.`,
)
console.log(`${done} turns in ${chats.length} conversations: ${listed(counts)}`)
process.exit(Object.values(counts).some(Boolean) ? 1 : 0)
