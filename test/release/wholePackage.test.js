import { describe, expect, it } from "vitest"
import { packPlugin } from "../../scripts/pack.js"
import { packWhole } from "../support/package.js"
import { call } from "../support/script.js"
import { useFreshHome } from "./fresh.js"

const fresh = useFreshHome({ COPILOT_GITHUB_TOKEN: "made-up-token" })

describe("installed from the tarball of npm pack, the plugin", () => {
  it("runs a turn with a tool", async () => {
    await fresh.openclaw.install(`npm-pack:${packWhole(fresh.home)}`)
    await fresh.start()
    fresh.model.play([call("read", { path: "note.txt" }), "It says hello."])
    expect((await fresh.chat.send("read the note")).text).toBe("It says hello.")
    expect(fresh.last().last).toBe("The note says hello.")
  })

  it("gives way to copilot-plugin.tgz mid-conversation", () =>
    fresh.survives(() => fresh.openclaw.install(`npm-pack:${packPlugin(fresh.home)}`)))
})
