// `npm start`: one turn through a real OpenClaw and the real Copilot runtime, in a scratch home.
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { startModelServer } from "../src/testing/modelServer.ts"
import { connect } from "../test/support/client.js"
import { openclawAt } from "../test/support/openclaw.js"
import { freePort, scratch } from "../test/support/system.js"
import { packPlugin } from "./pack.js"

const step = async (what, work) => {
  process.stdout.write(`${what} `)
  const dots = setInterval(() => process.stdout.write("."), 2000)
  try {
    return await work()
  } finally {
    clearInterval(dots)
    console.log()
  }
}

const script = ({ messages, last }) =>
  messages.at(-1).role === "tool"
    ? { text: `Your list says: ${last}`.split(/(?= )/), pauseMillis: 150 }
    : { toolCalls: [{ name: "read", arguments: { path: "shopping.txt" } }] }

const prices = { input: 500, cachedInput: 50, cacheWrite: 625, output: 2500 }
const tiered = {
  id: "claude-opus-4.7",
  wire: "messages",
  prices,
  promptLimit: 200_000,
  longContext: { promptLimit: 936_000 },
}

const show = ({ event, payload: { stream, data } = {} }) => {
  if (event !== "agent") return
  if (stream === "tool" && data.phase === "start")
    process.stdout.write(`tool:  ${data.name} ${JSON.stringify(data.args)}\nagent: `)
  if (stream === "assistant") process.stdout.write(data.delta)
}

console.log("OpenClaw, this plugin and the Copilot runtime are real. The model is scripted, so no account is needed.\n")
await using cleanUp = new AsyncDisposableStack()
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => void cleanUp.disposeAsync().finally(() => process.exit(130)))

const home = cleanUp.adopt(scratch("demo"), (path) => rmSync(path, { recursive: true, force: true }))
const model = cleanUp.adopt(await startModelServer(script, 0, [tiered]), ({ close }) => close())
model.bill({ unit: "credits", pool: "open", allowed: Infinity, used: 8190 })
model.chooseForAuto(tiered.id)
const port = await freePort()
const openclaw = openclawAt({ home, port, modelUrl: model.url, env: { COPILOT_GITHUB_TOKEN: "made-up-token" } })
const models = { "github-copilot/auto": { agentRuntime: { id: "copilot" } } }
openclaw.configure({ agents: { defaults: { model: "github-copilot/auto", models } } })
writeFileSync(join(openclaw.workspace, "shopping.txt"), "apples, bread, coffee and a birthday card.")

await step("Installing the plugin into a scratch OpenClaw", () => openclaw.install(`npm-pack:${packPlugin(home)}`))
cleanUp.adopt(await step("Starting the gateway", openclaw.start), ({ stop }) => stop())
const client = cleanUp.adopt(await connect(port), ({ close }) => close())
const chat = await client.chat()
client.on(show)

const question = "What is on my shopping list?"
console.log(`\nyou:   ${question}`)
const { error } = await chat.send(question)
if (error) throw new Error(error)
const rows = (await chat.rows()).map((row) => `  ${row === "assistant:" ? "assistant: (calls the tool)" : row}`)
console.log(`\n\nOpenClaw's transcript now holds:\n${rows.join("\n")}`)
console.log(`\nyou:   /copilot\n${(await chat.send("/copilot")).text.replace(/^(?=.)/gm, "  ")}`)
