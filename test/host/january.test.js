// A gateway in which the plugin meets the stand-in for OpenClaw's January release.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { call, conversationIn, toolResultsIn } from "../support/script.js"
import { filesHolding, until } from "../support/system.js"
import { secrets } from "./config.js"
import { useOwnLab } from "./lab.js"
import { checkOurs } from "./parity/compare.js"
import { safeguards } from "./parity/safeguards.js"

const lab = await useOwnLab({ january: true })

it("a turn calls a tool through the tool search's new name, and the plugin lacks nothing", async () => {
  lab.play([call("dispatch_action", { id: "lab_echo", args: { text: "hi" } }), "Done."])
  expect((await (await lab.chat()).send("echo")).text).toBe("Done.")
  expect(lab.last().tools).not.toContain("tool_call")
  expect(toolResultsIn(lab.last())[0]).toContain("echo: hi")
  expect(lab.openclaw.log()).not.toContain("lacks")
})

checkOurs(
  lab,
  safeguards.filter(({ name }) => /masked|another project|toolExecutionAllow/.test(name)),
)

it("source code reaches the model as it is", async () => {
  const source = "const token = getToken(user)\nconst DB_PASSWORD = process.env.DB_PASSWORD"
  writeFileSync(join(lab.openclaw.workspace, "login.js"), source)
  lab.play([call("read", { path: "login.js" }), "Done."])
  await (await lab.chat()).send("read it")
  expect(toolResultsIn(lab.last())).toEqual([source])
})

it("/copilot knows the owner, and asks about the agent's own profile", async () => {
  lab.model.bill({ unit: "credits", allowed: 1500, used: 300 })
  const room = await lab.room({ agent: "second", model: "github-copilot/auto" })
  lab.play([{ text: "ok", credits: 2 }])
  await room.say("hello")
  expect(lab.last().headers.authorization).toBe(`Bearer ${secrets.profileToken}`)
  expect(await room.ask("/copilot")).toMatch(/^Last turn: 2 credits[^]*Account: 302 of 1,500/)
  expect(await room.ask("/copilot", { sender: "stranger" })).not.toContain("Account")
})

it("a reset starts the chat afresh, and deletes its summary", async () => {
  const chat = await lab.chat()
  const holdingSummary = () => filesHolding(join(lab.openclaw.state, "agents/main/agent/copilot"), "OLD-SUMMARY")
  await chat.send("OLD-WORDS")
  lab.play(["OLD-SUMMARY"])
  await lab.client.whenIdle("sessions.compact", { key: chat.key })
  expect(holdingSummary()).not.toEqual([])

  await lab.client.whenIdle("sessions.reset", { key: chat.key })
  await until(() => holdingSummary().length === 0)
  lab.play(["ok"])
  await chat.send("hello")
  expect(conversationIn(lab.last())).not.toContain("OLD-")
})
