import { randomUUID } from "node:crypto"
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, beforeEach, expect } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { runtimesUnder } from "../support/linux.js"
import { openclawAt } from "../support/openclaw.js"
import { conversationIn } from "../support/script.js"
import { freePort, scratch, until } from "../support/system.js"

/** An empty OpenClaw home with `auto` routed to the plugin. The tests of a file are steps in its life. */
export const useFreshHome = (env, { accountModels, preloads } = {}) => {
  const fresh = { home: scratch("install") }
  let loggedBeforeStart = 0

  beforeAll(async () => {
    fresh.model = await startModelServer(["ok"], 0, accountModels)
    fresh.port = await freePort()
    fresh.openclaw = openclawAt({ home: fresh.home, port: fresh.port, modelUrl: fresh.model.url, env, preloads })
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
    loggedBeforeStart = fresh.openclaw.log().length
    fresh.gateway = await fresh.openclaw.start()
    fresh.client = await connect(fresh.port)
    fresh.chat = await fresh.client.chat({ key: "agent:main:main" })
  }
  fresh.stop = async (signal) => {
    fresh.client?.close()
    await fresh.gateway?.stop(signal)
  }
  fresh.reload = () => fresh.client.whenIdle("plugins.reload", { plugins: [{ pluginId: "copilot" }] })
  fresh.setEnabled = (enabled) => fresh.client.whenIdle("plugins.setEnabled", { pluginId: "copilot", enabled })
  /** The lines in which the running gateway says that an instance of the plugin took too long to go. */
  fresh.slowRetirements = () =>
    fresh.openclaw
      .log()
      .slice(loggedBeforeStart)
      .match(/^.*(forced retirement|cleanup (timed out|failed)).*$/gm) ?? []

  /** Does `replace` to a plugin that has a runtime going. That runtime must stop, and the chat go on with a new one. */
  fresh.survives = async (replace) => {
    const word = randomUUID()
    fresh.model.play(["ok"])
    await fresh.chat.send(word)
    const before = runtimesUnder(fresh.home).map(({ pid }) => pid)
    expect(before).not.toEqual([])
    await replace()
    await until(() => !runtimesUnder(fresh.home).some(({ pid }) => before.includes(pid)))
    expect((await fresh.chat.send("again")).text).toBe("ok")
    expect(conversationIn(fresh.last())).toContain(word)
    expect(fresh.slowRetirements()).toEqual([])
  }
  fresh.sayLocally = (message, more) =>
    fresh.openclaw.run(["agent", "--local", "--agent", "main", "--message", message], { env: more })
  return fresh
}
