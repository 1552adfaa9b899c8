// `npm run start:cluster [folder]`: the example's two runners and its client, with a scripted model.
// The runner that has the turn is killed in mid-reply.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { startModelServer } from "../src/testing/modelServer.ts"
import { freePort, root, scratch } from "../test/support/system.js"

const examples = process.argv[2] ?? join(root, "examples/cluster")
const home = scratch("demo")
const model = await startModelServer([
  { toolCalls: [{ name: "book", arguments: { city: "Oslo" } }] },
  { text: ["Your ", "hotel ", "is "], pauseMillis: 100, ending: "hang" },
  { text: ["I ", "have ", "booked ", "your ", "hotel ", "in ", "Oslo."], pauseMillis: 100 },
])

const shared = { ...model.environment, COPILOT_EFFECT_CLUSTER_SECRET: randomUUID() }

const start = (file, more) => {
  const env = { PATH: process.env.PATH, HOME: home, DATABASE: join(home, "chats.db"), ...shared, ...more }
  const child = spawn(process.execPath, [join(examples, file)], { env, stdio: ["ignore", "pipe", "inherit"] })
  return { child, exited: once(child, "exit") }
}

const runners = []
const booking = Promise.withResolvers()
for (const name of ["Runner 1", "Runner 2"]) {
  const runner = { name, ...start("runner.ts", { PORT: await freePort(), TOKEN_ann: "made-up" }) }
  const lines = createInterface(runner.child.stdout)
  lines.on("line", (line) => {
    console.log(`${name}: ${line.replace(/^\[.*?\] /, "")}`)
    if (line.startsWith("Booked")) booking.resolve(runner)
  })
  runners.push(runner)
  await Promise.race([once(lines, "line"), runner.exited])
}

const client = start("client.ts")
let [shown, killing] = ["", undefined]
client.child.stdout.on("data", (text) => {
  process.stdout.write(text)
  shown += text
  if (shown.endsWith("is "))
    killing ??= booking.promise.then(({ name, child }) => {
      console.log(`\n${name} is killed.`)
      child.kill("SIGKILL")
    })
})

;[process.exitCode] = await client.exited
for (const { child } of runners) child.kill("SIGTERM")
await Promise.all([...runners.map(({ exited }) => exited), model.close()])
rmSync(home, { recursive: true, force: true, maxRetries: 3 })
