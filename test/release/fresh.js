import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, beforeEach } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { openclawAt } from "../support/openclaw.js"
import { freePort, scratch, until } from "../support/system.js"

/** The host refuses a plugin operation during another, and gives one up if deleting its copy of the plugin is slow. */
const mayRetry = (error) => error.retryable || error.message.includes("cleanup timed out: plugin copilot resources")

/** An empty OpenClaw home with the README's config. The tests of a file are steps in its life. */
export const useFreshHome = (env) => {
  const fresh = { home: scratch("install") }

  beforeAll(async () => {
    fresh.model = await startModelServer(["ok"])
    fresh.port = await freePort()
    fresh.openclaw = openclawAt({ home: fresh.home, port: fresh.port, modelUrl: fresh.model.url, env })
    const models = { "github-copilot/auto": { agentRuntime: { id: "copilot" } } }
    fresh.openclaw.configure({ agents: { defaults: { model: "github-copilot/auto", models } } })
    writeFileSync(join(fresh.openclaw.workspace, "note.txt"), "The note says hello.")
  })
  beforeEach(({ onTestFailed }) => onTestFailed(fresh.openclaw.explain))
  afterAll(async () => {
    await fresh.stop()
    await fresh.model.close()
    rmSync(fresh.home, { recursive: true, force: true })
  })

  fresh.last = () => fresh.model.requests.at(-1)
  fresh.start = async () => {
    fresh.gateway = await fresh.openclaw.start()
    fresh.client = await connect(fresh.port)
    fresh.chat = await fresh.client.chat({ key: "agent:main:main" })
  }
  fresh.stop = async (signal) => {
    fresh.client?.close()
    await fresh.gateway?.stop(signal)
  }
  const operate = (method, params) =>
    until(() => fresh.client.request(method, params).catch((error) => !mayRetry(error) && Promise.reject(error)))
  fresh.reload = () => operate("plugins.reload", { plugins: [{ pluginId: "copilot" }] })
  fresh.setEnabled = (enabled) => operate("plugins.setEnabled", { pluginId: "copilot", enabled })
  fresh.sayLocally = (message, more) =>
    fresh.openclaw.run(["agent", "--local", "--agent", "main", "--message", message], { env: more })
  return fresh
}
