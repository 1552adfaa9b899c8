import { execFileSync } from "node:child_process"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { packPlugin } from "../scripts/pack.js"
import { connect } from "../test/support/client.js"
import { openclawAt } from "../test/support/openclaw.js"
import { run } from "../test/support/package.js"
import { prose } from "../test/support/script.js"
import { freePort, root, scratch } from "../test/support/system.js"
import { alternate, report, timed } from "./measure.js"

const seconds = async (work) => {
  const start = performance.now()
  await work()
  return (performance.now() - start) / 1000
}

const writeEmptyPlugin = (directory) => {
  mkdirSync(directory, { recursive: true })
  const files = {
    "package.json": JSON.stringify({
      name: "empty",
      version: "1.0.0",
      type: "module",
      openclaw: { extensions: ["./index.js"] },
    }),
    "openclaw.plugin.json": JSON.stringify({
      id: "empty",
      activation: { onStartup: true },
      configSchema: { type: "object" },
    }),
    "index.js": `import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry"
      export default definePluginEntry({ id: "empty", name: "Empty", description: "Does nothing.", register() {} })`,
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text)
}

/** An OpenClaw with its usual workspace files and tools, and the same endpoint as a provider for each runtime. */
const install = async (model, source) => {
  const [home, port] = [scratch("bench"), await freePort()]
  const openclaw = openclawAt({ home, port, modelUrl: model.url })
  // The plugin goes in first, as in the README. With a model already routed to `copilot`, OpenClaw would first look for
  // its own plugin of that name on npm.
  openclaw.configure({})
  const tarball = await source(home)
  const installing = await seconds(() => openclaw.install(`npm-pack:${tarball}`))

  const provider = (id) => ({
    api: "openai-completions",
    baseUrl: `${model.url}/v1`,
    apiKey: "made-up",
    request: { allowPrivateNetwork: true },
    agentRuntime: { id },
    models: [{ id: "m", name: "m" }],
  })
  const { plugins } = openclaw.readConfig()
  const withBare = {
    ...plugins,
    load: { paths: [join(import.meta.dirname, "bare-plugin")] },
    entries: {
      ...plugins.entries,
      bare: { enabled: true, config: { model, bareSdkUrl: import.meta.resolve("./bareSdk.js") } },
    },
  }

  /** A gateway with a provider `on-<id>` for each of these runtimes. */
  const start = async (...runtimes) => {
    openclaw.configure({
      plugins: runtimes.includes("bare") ? withBare : plugins,
      models: { providers: Object.fromEntries(runtimes.map((id) => [`on-${id}`, provider(id)])) },
      agents: { defaults: { model: `on-${runtimes[0]}/m`, skipBootstrap: false } },
    })
    let gateway
    const starting = await seconds(async () => (gateway = await openclaw.start()))
    const client = await connect(port)
    return { starting, client, [Symbol.asyncDispose]: () => (client.close(), gateway.stop()) }
  }
  return { installing, start, [Symbol.dispose]: () => rmSync(home, { recursive: true, force: true }) }
}

const packEmpty = async (home) => {
  writeEmptyPlugin(join(home, "empty"))
  return join(home, (await run("npm", ["pack", "--silent", "./empty"], { cwd: home })).trim())
}

const chatOn = (client, runtime) => client.chat({ model: `on-${runtime}/m` })

/** OpenClaw goes on working after a turn's final text. Without a pause, the next side would be charged for that. */
const pauseMillis = 300

const greet = async (chat, prompt = "hello") => {
  await sleep(pauseMillis)
  return timed("ok", async () => (await chat.send(prompt)).text)
}

/** A chat of 200 turns. The first and the last are taken, and those between are written to its transcript. */
const longChatOn = async (client, runtime) => {
  const chat = await chatOn(client, runtime)
  await greet(chat)
  const { sessionId, messages } = await client.request("chat.history", { sessionKey: chat.key })
  const like = ({ __openclaw, idempotencyKey, ...message }, text) => ({ ...message, content: [{ type: "text", text }] })
  const turnOf = (_, turn) => [like(messages[0], prose(20, turn)), like(messages.at(-1), prose(60, turn))]
  const target = { sessionId, sessionKey: chat.key, agentId: "main" }
  await client.request("bare.fill", { ...target, messages: Array.from({ length: 198 }, turnOf).flat() })
  await greet(chat)
  return chat
}

const greetAfterStop = async (client, chat) => {
  const turn = chat.start("hang")
  await client.next(({ payload }) => payload?.runId === turn.runId && payload.stream === "assistant")
  await Promise.all([turn.abort(), turn.done])
  return greet(chat, "earlier=400")
}

export const gateway = async (model) => {
  using home = await install(model, packPlugin)
  await using running = await home.start("copilot", "openclaw", "bare")
  const { client } = running
  const race = async (runtimes, open, take, options) => {
    const sides = {}
    for (const runtime of runtimes) {
      const chat = await open(client, runtime)
      sides[runtime] = () => take(chat)
    }
    return alternate(sides, options)
  }

  const warm = await race(["copilot", "openclaw", "bare"], chatOn, greet, { rounds: 40, warmUp: 8 })
  report("Gateway turn, warm", warm.copilot, ["built-in", warm.openclaw], { atMost: 0.85 })
  report("The same on a bare harness", warm.bare, ["built-in", warm.openclaw])
  const long = {}
  const keptChatOn = async (_, runtime) => (long[runtime] ??= await longChatOn(client, runtime))
  const unstopped = await race(["copilot", "openclaw"], keptChatOn, (chat) => greet(chat, "earlier=400"), {
    rounds: 10,
  })
  report("Gateway turn, warm, in a chat of 200 turns", unstopped.copilot, ["built-in", unstopped.openclaw])
  const stopped = await race(["copilot", "openclaw"], keptChatOn, (chat) => greetAfterStop(client, chat), {
    rounds: 15,
  })
  report("Gateway turn after a stop, in a chat of 200 turns", stopped.copilot, ["built-in", stopped.openclaw], {
    atMost: 1,
  })
}

/** Installs the plugin into a new OpenClaw, starts its gateway, and takes one turn. */
export const installation = async (model) => {
  const sample = (runtime, source) => async () => {
    using home = await install(model, source)
    await using running = await home.start(runtime)
    return { ...home, ...running, turn: await greet(await chatOn(running.client, runtime)) }
  }
  const samples = await alternate(
    { ours: sample("copilot", packPlugin), empty: sample("openclaw", packEmpty) },
    { rounds: 3, warmUp: 0 },
  )
  const of = (side, key) => samples[side].map((each) => each[key])
  report("Plugin install", of("ours", "installing"), ["empty plugin", of("empty", "installing")], {
    atMost: 1.5,
    unit: "s",
  })
  report("Gateway start", of("ours", "starting"), ["empty plugin", of("empty", "starting")], { atMost: 1.2, unit: "s" })
  report("Gateway turn, the first", of("ours", "turn"), ["built-in", of("empty", "turn")], { atMost: 1 })
}

/** Importing the entry and calling `register`, in a new process each time. */
export const registration = async () => {
  const empty = join(root, ".cache/empty-plugin")
  writeEmptyPlugin(empty)
  const register = (entry) => () => {
    const program = `
      const start = performance.now()
      const { default: plugin } = await import(process.argv[1])
      plugin.register({ config: {}, registerCli() {}, registerCommand() {}, registerAgentHarness() {}, lifecycle: {} })
      console.log(performance.now() - start)`
    return Number(execFileSync(process.execPath, ["--input-type=module", "--eval", program, entry]))
  }
  const times = await alternate(
    { ours: register(join(root, "dist/openclaw/entry.js")), empty: register(join(empty, "index.js")) },
    { rounds: 40 },
  )
  report("Plugin registration", times.ours, ["empty plugin", times.empty], { atMost: 1.2 })
}
