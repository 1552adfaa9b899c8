// Where a warm turn's CPU time goes. The totals are the system's, and a sampling profiler shares out our process's.
import { Session } from "node:inspector/promises"
import { cpuOf, runtimesUnder } from "../test/support/linux.js"
import { bareSdk } from "./bareSdk.js"
import { timed } from "./measure.js"
import { library } from "./sides.js"

/** A sample counts for the innermost of its frames that is a part's. */
const parts = {
  "the lock and the stores": /src\/(conversation|domain\/history|layers\/(files|Bindings|FileTranscript))/,
  "the wire and HTTP":
    /src\/(domain\/wire|layers\/(wire|ByokProxy))|undici|node:_http|webstreams|copilotRequestHandler/,
  "the session and its events": /src\/(domain\/runtime|layers\/(sdk|sessions|Sessions))/,
  "the rest of the attempt": /\/src\/.*\.ts$/,
  "Effect's fibers and scopes": /node_modules\/effect\/dist\/internal\/effect\.js#runLoop$/,
  "the SDK's JSON-RPC": /copilot-sdk|vscode-jsonrpc/,
}
const others = "Node: sockets, V8's threads and garbage collection"

const partOf = ({ url, functionName }) =>
  Object.keys(parts).find((name) => parts[name].test(url) || parts[name].test(`${url}#${functionName}`))

/** The milliseconds that a profile has spent in each part. */
const millisByPart = ({ nodes, samples, timeDeltas }) => {
  const byId = new Map(nodes.map((node) => [node.id, node]))
  const label = (node, outer) => {
    node.part = partOf(node.callFrame) ?? outer
    for (const id of node.children ?? []) label(byId.get(id), node.part)
  }
  label(nodes[0], undefined)
  const millis = {}
  for (const [at, id] of samples.entries()) {
    const { part = others, callFrame } = byId.get(id)
    if (callFrame.functionName !== "(idle)") millis[part] = (millis[part] ?? 0) + timeDeltas[at] / 1000
  }
  return millis
}

const profiled = async (work) => {
  const session = new Session()
  session.connect()
  await session.post("Profiler.enable")
  await session.post("Profiler.setSamplingInterval", { interval: 200 })
  await session.post("Profiler.start")
  await work()
  const { profile } = await session.post("Profiler.stop")
  session.disconnect()
  return profile
}

const [chats, turnsEach] = [10, 15]

const measure = async (side, options) => {
  const pass = async () => {
    const says = await Promise.all(Array.from({ length: chats }, () => side.open(options)))
    for (const say of says) await say("hello")
    return async () => {
      for (let turn = 0; turn < turnsEach; turn++) for (const say of says) await timed("ok", () => say("hello"))
    }
  }
  // V8 needs a few hundred turns to compile it all, and the runtime must not be replaced in mid-count.
  await (
    await pass()
  )()

  const work = await pass()
  const [{ pid }] = runtimesUnder(side.home)
  const [before, runtimeBefore] = [process.cpuUsage(), cpuOf(pid).own]
  await work()
  const [{ user, system }, runtime] = [process.cpuUsage(before), cpuOf(pid).own - runtimeBefore]
  const total = (user + system) / 1000

  const sampled = millisByPart(await profiled(await pass()))
  const scale = total / Object.values(sampled).reduce((sum, millis) => sum + millis)
  const shares = [...Object.keys(parts), others].map((part) => [part, (sampled[part] ?? 0) * scale])
  return [["the Copilot runtime", runtime], ["our process", total], ...shares]
}

export const cpu = async (model) => {
  const sides = {
    subscription: [() => library(model)],
    floor: [() => bareSdk(model, { passesOn: true })],
    BYOK: [() => library(model), { byok: true }],
    "direct floor": [() => bareSdk(model), { byok: true }],
  }
  const columns = []
  for (const [open, options] of Object.values(sides)) {
    await using side = open()
    columns.push(await measure(side, options))
  }
  console.log(`| CPU time of a turn, in ms | ${Object.keys(sides).join(" | ")} | |`)
  for (const [at, [part]] of columns[0].entries())
    console.log(`| ${part} | ${columns.map((rows) => (rows[at][1] / chats / turnsEach).toFixed(2)).join(" | ")} | |`)
}
