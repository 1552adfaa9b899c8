import { globSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { describe, expect, it } from "vitest"
import { packPlugin, readManifest } from "../../scripts/pack.js"
import { runtimesUnder } from "../support/linux.js"
import { run, snapshotRepository } from "../support/package.js"
import { call, conversationIn } from "../support/script.js"
import { root, until } from "../support/system.js"
import { useFreshHome } from "./fresh.js"

const fresh = useFreshHome({ COPILOT_GITHUB_TOKEN: "made-up-token" })
const noRuntimeIsLeft = () => until(() => runtimesUnder(fresh.home).length === 0)
const settings = () => {
  const { models, plugins } = fresh.openclaw.readConfig()
  return { providers: models.providers, ours: plugins?.entries?.copilot?.config }
}
const kept = {
  providers: { "github-copilot": { agentRuntime: { id: "copilot" } } },
  ours: { stallTimeoutSeconds: 120 },
}
let tarball

/** A recursive `readdirSync` would follow the links between the copied packages. */
const filesIn = (directory) =>
  readdirSync(directory, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(join(directory, entry.name)) : entry.isFile() ? entry.name : [],
  )

describe("installed from copilot-plugin.tgz, the plugin", () => {
  it("runs a turn with a tool under agent --local, and leaves no process", async () => {
    const clone = fileURLToPath(await snapshotRepository(fresh.home))
    await run("npm", ["run", "pack:plugin"], { cwd: clone, env: { ...process.env, npm_config_offline: "true" } })
    tarball = `npm-pack:${join(clone, "copilot-plugin.tgz")}`
    await fresh.openclaw.install(tarball)
    fresh.model.play([call("read", { path: "note.txt" }), "It says hello."])
    expect((await fresh.sayLocally("apple")).stdout).toContain("It says hello.")
    expect(fresh.last().last).toBe("The note says hello.")
    expect(runtimesUnder(fresh.home)).toEqual([])
  })

  it("passes its doctor", async () => {
    expect((await fresh.openclaw.must(["copilot", "doctor"])).stdout).toContain(
      "ok   auth: the token of env:COPILOT_GITHUB_TOKEN",
    )
  })

  it("fills the picker once the README's commands route the provider to it, in a gateway that is running", async () => {
    const config = fresh.openclaw.readConfig()
    delete config.agents.defaults.model
    delete config.agents.defaults.models
    fresh.openclaw.writeConfig(config)
    await fresh.start()
    const picker = async () =>
      (await fresh.client.request("models.list", { view: "all", refresh: true })).models.map(({ id }) => id)
    expect(await picker()).not.toContain("scripted")
    for (const [, words] of readFileSync(join(root, "README.md"), "utf8").matchAll(/^openclaw (config set .+)$/gm))
      await fresh.openclaw.must(words.replaceAll("'", "").split(" "))
    await expect.poll(picker, { timeout: 300_000, interval: 1000 }).toContain("scripted")
  })

  it("goes on with that conversation in the gateway", async () => {
    fresh.model.play(["long ".repeat(2000)])
    await fresh.chat.send("banana")
    expect(fresh.last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant", "user"])
    expect(conversationIn(fresh.last())).toMatch(/apple[^]*The note says hello[^]*banana/)
  })

  it("is copied by the host in at most 1,500 files", () => {
    const copies = globSync(join(fresh.openclaw.state, "tmp/plugin-captures/*/captures/openclaw-plugin-build-*"))
    const sizes = copies.map((copy) => globSync(join(copy, "package-*")).flatMap((part) => filesIn(part)).length)
    // The SDK and its runtime alone are over a hundred, so the copies that were counted are the right ones.
    expect(Math.max(...sizes)).toBeGreaterThan(100)
    expect(Math.max(...sizes)).toBeLessThanOrEqual(1500)
  })

  it("has an unknown config key refused by its name", async () => {
    const { hash: baseHash } = await fresh.client.request("config.get")
    const raw = JSON.stringify({ plugins: { entries: { copilot: { config: { stallTimeout: 120 } } } } })
    await expect(fresh.client.request("config.patch", { raw, baseHash })).rejects.toThrow("stallTimeout")
  })

  it("leaves no runtime after kill -9, and can compact and go on after the restart", async () => {
    expect(runtimesUnder(fresh.home)).not.toEqual([])
    await fresh.stop("SIGKILL")
    await noRuntimeIsLeft()
    const config = fresh.openclaw.readConfig()
    config.plugins.entries.copilot.config = kept.ours
    fresh.openclaw.writeConfig(config)
    await fresh.start()
    fresh.model.play(["SUMMARY: apple, banana", "ok"])
    const { result } = await fresh.client.whenIdle("sessions.compact", { key: fresh.chat.key })
    expect(result.tokensAfter).toBeLessThan(result.tokensBefore)
    await fresh.chat.send("cherry")
    expect(conversationIn(fresh.last())).toMatch(/SUMMARY: apple, banana[^]*cherry/)
  })

  it("can be reloaded five times", async () => {
    for (let reloads = 0; reloads < 5; reloads++) await fresh.survives(fresh.reload)
  })

  it("can be updated in the running gateway", async () => {
    const update = packPlugin(fresh.home, { ...readManifest(), version: "99.0.0" })
    await fresh.survives(() => fresh.openclaw.install(`npm-pack:${update}`))
    const { plugins } = await fresh.client.request("plugins.list")
    expect(plugins.find(({ id }) => id === "copilot").version).toBe("99.0.0")
  })

  it("stops its runtimes when it is disabled", async () => {
    expect(runtimesUnder(fresh.home)).not.toEqual([])
    await fresh.setEnabled(false)
    await noRuntimeIsLeft()
    await fresh.setEnabled(true)
  })

  it("gives way to another plugin with its id mid-conversation, and takes over again", async () => {
    const standIn = (
      await run("npm", ["pack", "--silent", join(import.meta.dirname, "stand-in")], { cwd: fresh.home })
    ).trim()
    await fresh.chat.send("elder")
    await fresh.openclaw.install(`npm-pack:${join(fresh.home, standIn)}`)
    await noRuntimeIsLeft()
    await fresh.chat.send("fig")
    await until(async () => (await fresh.chat.rows()).includes("assistant: The stand-in answered."))
    expect(settings()).toEqual(kept)
    // The next instance to go is the stand-in's, which the log also calls `copilot`.
    expect(fresh.slowRetirements()).toEqual([])

    await fresh.openclaw.install(tarball)
    expect((await fresh.chat.send("grape")).text).toBe("ok")
    expect(conversationIn(fresh.last())).toMatch(/elder[^]*fig[^]*The stand-in answered[^]*grape/)
    expect(settings()).toEqual(kept)
    await fresh.stop()
    expect(runtimesUnder(fresh.home)).toEqual([])
  })

  it("can be uninstalled, which keeps the models' settings", async () => {
    await fresh.openclaw.must(["plugins", "uninstall", "copilot", "--force"])
    expect(settings()).toEqual({ ...kept, ours: undefined })
  })
})
