import { execFileSync } from "node:child_process"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { packPlugin } from "../scripts/pack.js"
import { connect } from "../test/support/client.js"
import { openclawAt } from "../test/support/openclaw.js"
import { run } from "../test/support/package.js"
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
const install = async (model, runtimes, source) => {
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
  openclaw.configure({
    plugins: openclaw.readConfig().plugins,
    models: { providers: Object.fromEntries(runtimes.map((id) => [`on-${id}`, provider(id)])) },
    agents: { defaults: { model: `on-${runtimes[0]}/m`, skipBootstrap: false } },
  })

  const start = async () => {
    let gateway
    const starting = await seconds(async () => (gateway = await openclaw.start()))
    const client = await connect(port)
    const open = async (id) => {
      const chat = await client.chat({ model: `on-${id}/m` })
      return () => timed("ok", async () => (await chat.send("hello")).text)
    }
    return { starting, open, [Symbol.asyncDispose]: () => (client.close(), gateway.stop()) }
  }
  return { installing, start, [Symbol.dispose]: () => rmSync(home, { recursive: true, force: true }) }
}

const packEmpty = async (home) => {
  writeEmptyPlugin(join(home, "empty"))
  return join(home, (await run("npm", ["pack", "--silent", "./empty"], { cwd: home })).trim())
}

export const gateway = async (model) => {
  using ours = await install(model, ["copilot", "openclaw"], packPlugin)
  using plain = await install(model, ["openclaw"], packEmpty)
  {
    await using running = await ours.start()
    const warm = await alternate(
      { ours: await running.open("copilot"), builtin: await running.open("openclaw") },
      { rounds: 40, warmUp: 8 },
    )
    report("Gateway turn, warm", warm.ours, ["built-in", warm.builtin], { atMost: 0.8 })
  }

  // Only one turn is a gateway's first, so each sample needs a start of its own.
  const firstTurn = (home, id) => async () => {
    await using running = await home.start()
    return { starting: running.starting, turn: await (await running.open(id))() }
  }
  await firstTurn(plain, "openclaw")()
  const cold = await alternate(
    { ours: firstTurn(ours, "copilot"), builtin: firstTurn(plain, "openclaw") },
    { rounds: 5, warmUp: 0 },
  )
  const of = (side, key) => cold[side].map((sample) => sample[key])
  report("Gateway turn, the first", of("ours", "turn"), ["built-in", of("builtin", "turn")], { atMost: 1 })
  report("Gateway start", of("ours", "starting"), ["empty plugin", of("builtin", "starting")], {
    atMost: 1.2,
    unit: "s",
  })
}

/** `openclaw plugins install` from a tarball, into a new OpenClaw each time. */
export const installation = async (model) => {
  const installing = (runtime, source) => async () => {
    using home = await install(model, [runtime], source)
    return home.installing
  }
  const times = await alternate(
    { ours: installing("copilot", packPlugin), empty: installing("openclaw", packEmpty) },
    { rounds: 5, warmUp: 1 },
  )
  report("Plugin install", times.ours, ["empty plugin", times.empty], { atMost: 1.5, unit: "s" })
}

/** Importing the entry and calling `register`, in a new process each time. */
export const registration = async () => {
  const empty = join(root, ".cache/empty-plugin")
  writeEmptyPlugin(empty)
  const register = (entry) => () => {
    const program = `
      const start = performance.now()
      const { default: plugin } = await import(process.argv[1])
      plugin.register({ config: {}, registerCli() {}, registerAgentHarness() {}, lifecycle: {} })
      console.log(performance.now() - start)`
    return Number(execFileSync(process.execPath, ["--input-type=module", "--eval", program, entry]))
  }
  const times = await alternate(
    { ours: register(join(root, "dist/openclaw/entry.js")), empty: register(join(empty, "index.js")) },
    { rounds: 40 },
  )
  report("Plugin registration", times.ours, ["empty plugin", times.empty], { atMost: 1.2 })
}
