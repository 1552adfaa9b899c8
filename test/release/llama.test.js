// A real llama.cpp server behind a real gateway. Each wire has a server of its own, so that none warms another's cache.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { llamaServer } from "../../scripts/llama.js"
import { packPlugin } from "../../scripts/pack.js"
import { prose } from "../support/script.js"
import { freePort, until } from "../support/system.js"
import { useFreshHome } from "./fresh.js"
import { tinyModel } from "./tinyModel.js"

const apis = ["openai-completions", "openai-responses", "anthropic-messages"]
const fresh = useFreshHome()
const servers = {}

const startServer = async (file) => {
  const port = await freePort()
  const args = ["--model", file, "--host", "127.0.0.1", "--port", port, "--parallel", 1, "--metrics", "--offline"]
  const child = spawn(llamaServer, args, { stdio: "ignore" })
  const get = (path) => fetch(`http://127.0.0.1:${port}/${path}`)
  await until(() => {
    expect(child.exitCode).toBeNull()
    return get("health").then(
      ({ ok }) => ok,
      () => false,
    )
  })
  const metric = async (name) =>
    Number(new RegExp(`^llamacpp:${name} (.*)`, "m").exec(await (await get("metrics")).text())[1])
  return {
    url: `http://127.0.0.1:${port}/v1`,
    /** The tokens of prompts that it has had to work through, and the length of its longest request. */
    count: async () => ({ read: await metric("prompt_tokens_total"), longest: await metric("n_tokens_max") }),
    stop: () => child.kill() && once(child, "exit"),
  }
}

const say = async (api, text) => {
  const chat = await fresh.client.chat({ model: `${api}/tiny`, key: `agent:main:${api}` })
  expect(await chat.send(text)).toMatchObject({ state: "final", text: "ok" })
}

beforeAll(async () => {
  const file = join(fresh.home, "tiny.gguf")
  writeFileSync(file, tinyModel())
  for (const api of apis) servers[api] = await startServer(file)

  await fresh.openclaw.install(`npm-pack:${packPlugin(fresh.home)}`)
  const providers = apis.map((api) => [
    api,
    {
      api,
      baseUrl: servers[api].url,
      apiKey: "made-up",
      request: { allowPrivateNetwork: true },
      agentRuntime: { id: "copilot" },
      timeoutSeconds: 300,
      models: [{ id: "tiny", name: "tiny", contextWindow: 131_072 }],
    },
  ])
  const { plugins } = fresh.openclaw.readConfig()
  fresh.openclaw.configure({
    plugins,
    models: { providers: Object.fromEntries(providers) },
    agents: { defaults: { model: `${apis[0]}/tiny`, modelPolicy: { allow: [] } } },
    tools: { profile: "minimal" },
  })

  await fresh.start()
  // Most of a request is then history, so a miss from the first message on would show.
  for (const api of apis) for (const seed of [1, 2, 3]) await say(api, prose(800, seed))
  await fresh.stop()
  await fresh.start()
})
afterAll(() => Promise.all(Object.values(servers).map(({ stop }) => stop())))

it.each(apis)("on %s, the server has over 95% of the turn after a restart in its cache", async (api) => {
  const before = await servers[api].count()
  await say(api, "And now?")
  const { read, longest } = await servers[api].count()
  const share = 1 - (read - before.read) / longest
  console.log(`${api}: ${(100 * share).toFixed(1)}% of ${longest} tokens were cached.`)
  expect(longest).toBeGreaterThan(before.longest)
  expect(share).toBeGreaterThan(0.95)
})
