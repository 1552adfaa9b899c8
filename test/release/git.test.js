import { globSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { packPlugin } from "../../scripts/pack.js"
import { runtimesUnder } from "../support/linux.js"
import { logIn } from "../support/login.js"
import { snapshotRepository } from "../support/package.js"
import { call } from "../support/script.js"
import { root } from "../support/system.js"
import { useFreshHome } from "./fresh.js"

const network = { HTTPS_PROXY: "http://127.0.0.1:9", NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: "/dev/null" }
const fresh = useFreshHome({ ...network, STORED_TOKEN: "made-up-referenced-token" })

const sdk = () => join(globSync(join(fresh.openclaw.state, "git/*/repo"))[0], "node_modules/@github")
const fallback = join(fresh.home, ".openclaw/npm-runtime/copilot")

describe("installed from git, with no build, the plugin", () => {
  it("without the SDK lets OpenClaw start, and gives one error with the command to reinstall", async () => {
    await fresh.openclaw.install(`git:${await snapshotRepository(fresh.home)}`)
    renameSync(sdk(), join(fresh.home, "sdk"))
    await fresh.start()
    expect((await fresh.chat.send("hello")).error).toMatch(
      /COPILOT_SDK_MISSING.*openclaw plugins install.*--accept-capabilities/,
    )
  })

  it("finds the SDK in OpenClaw's folder with no restart, and tells someone with no credential what to run", async () => {
    mkdirSync(fallback, { recursive: true })
    symlinkSync(join(root, "node_modules"), join(fallback, "node_modules"))
    expect((await fresh.chat.send("hello")).error).toContain("openclaw models auth login --provider github-copilot")
  })

  it("serves someone who is logged in under the agent's home, and passes on the network settings", async () => {
    logIn(join(fresh.openclaw.state, "agents/main/agent/copilot"), "made-up-login-token")
    fresh.model.play([call("read", { path: "note.txt" }), "It says hello."])
    expect((await fresh.chat.send("read the note")).text).toBe("It says hello.")
    expect(fresh.last().headers.authorization).toBe("Bearer made-up-login-token")
    expect(runtimesUnder(fresh.home)[0].env).toMatchObject(network)
  })

  it("can be reloaded", () => fresh.survives(fresh.reload))

  it("runs under agent --local, on an enterprise host and a profile that holds its token by reference", async () => {
    await fresh.stop()
    rmSync(join(fallback, "node_modules"))
    renameSync(join(fresh.home, "sdk"), sdk())
    fresh.openclaw.storeProfile("main", { tokenRef: { source: "env", provider: "default", id: "STORED_TOKEN" } })
    fresh.model.play(() => `Hello from ${runtimesUnder(fresh.home)[0].env.COPILOT_GH_HOST}.`)
    const { output } = await fresh.sayLocally("hello", { COPILOT_GITHUB_DOMAIN: "acme.ghe.com" })
    expect(output).toContain("Hello from acme.ghe.com.")
    expect(fresh.last().headers.authorization).toBe("Bearer made-up-referenced-token")
    expect(runtimesUnder(fresh.home)).toEqual([])
  })

  it("gives way to copilot-plugin.tgz mid-conversation", async () => {
    await fresh.start()
    await fresh.survives(() => fresh.openclaw.install(`npm-pack:${packPlugin(fresh.home)}`))
  })
})
