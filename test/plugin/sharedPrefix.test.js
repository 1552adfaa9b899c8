// When a heartbeat is shown its chat's tools and instructions, and when it is not.
import { randomBytes, randomUUID } from "node:crypto"
import { join } from "node:path"
import { readSessionTranscriptEvents } from "openclaw/plugin-sdk/session-transcript-runtime"
import { describe, expect, it } from "vitest"
import { onEachWire } from "../support/account.js"
import { call, toolResultsIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { agentDirOf, on, paramsOf, startSubscriber } from "./calls.js"

const config = { commands: { ownerAllowFrom: ["lab:owner"] } }

/** An agent's main chat. Each run names the tools that the host builds for it. */
const startChat = async () => {
  const [{ harness, server }, agentId, ran] = [await startSubscriber({}), `a${randomUUID().slice(0, 8)}`, []]
  const chat = await paramsOf(on("thrifty", { agentId, config, sessionKey: `agent:${agentId}:main` }))
  const tool = (name) => ({
    name,
    label: name,
    description: `Does ${name}.`,
    parameters: { type: "object", properties: {} },
    execute: async () => (ran.push(name), { content: [{ type: "text", text: "done" }] }),
  })
  const run = async (names, more) => {
    const hostCapabilities = { ...chat.hostCapabilities, createToolSurface: () => names.map(tool) }
    const { terminal } = await harness.runAttempt({ ...chat, runId: randomUUID(), hostCapabilities, ...more })
    expect(terminal).toEqual({ kind: "ok" })
    return server.requests.at(-1)
  }
  return {
    server,
    ran,
    onDisk: (text) => filesHolding(join(agentDirOf(agentId), "copilot"), text).length > 0,
    turn: (names, more) => run(names, { trigger: "user", senderIsOwner: true, ...more }),
    heartbeat: (names, more) => run(names, { trigger: "heartbeat", ...more }),
  }
}

it("a heartbeat is shown the owner's tools, is told which it lacks, and can call only its own", async () => {
  const { turn, heartbeat, server, ran } = await startChat()
  const chat = await turn(["look", "wipe"], { extraSystemPrompt: "OF-THE-CHAT" })
  server.play([call("wipe"), call("look"), "ok"])
  const beat = await heartbeat(["look"], { extraSystemPrompt: "OF-THE-BEAT" })
  expect([beat.body.tools, beat.system]).toEqual([chat.body.tools, chat.system])
  expect(JSON.stringify(beat.body.messages.at(-1))).toMatch(/OF-THE-BEAT.*cannot call these tools: wipe/)
  expect([toolResultsIn(beat)[0], ran]).toEqual([expect.stringContaining("wipe cannot be called"), ["look"]])
})

it("a guest is never shown the owner's prefix, nor a heartbeat that can do more the guest's", async () => {
  const { turn, heartbeat } = await startChat()
  await turn(["look", "wipe"], { extraSystemPrompt: "FOR-THE-OWNER" })
  const guest = await turn(["look"], { senderIsOwner: false, extraSystemPrompt: "FOR-THE-GUEST" })
  expect([guest.tools.includes("wipe"), guest.system.includes("FOR-THE-OWNER")]).toEqual([false, false])
  expect((await heartbeat(["look", "mend"])).system).not.toContain("FOR-THE-")
})

it.each([
  ["its tools are narrowed", {}, { toolsAllow: ["look"] }],
  ["the chat's were", { toolsAllow: ["wipe"] }, {}],
  ["it is light", {}, { bootstrapContextMode: "lightweight" }],
  ["it runs on another model", {}, { modelId: "gratis", ...on("gratis") }],
])("a heartbeat gets its own prefix if %s", async (_, ofChat, ofBeat) => {
  const { turn, heartbeat } = await startChat()
  await turn(["look", "wipe"], ofChat)
  expect((await heartbeat(["look"], ofBeat)).tools).not.toContain("wipe")
})

it.each([
  ["a direct chat", "PLAIN-1", {}, true],
  ["instructions that the host would mask", "Bearer made0up0made0up0made0up0made0up", {}, false],
  ["a group", "PLAIN-1", { chatType: "group" }, false],
])("the prefix of %s, with %s and %j, is on disk: %s", async (_, extraSystemPrompt, more, isStored) => {
  const { turn, heartbeat, onDisk } = await startChat()
  await turn(["look"], { extraSystemPrompt, ...more })
  expect(onDisk(extraSystemPrompt)).toBe(isStored)
  expect((await heartbeat(["look"])).system).toContain(extraSystemPrompt)
})

/** OpenAI's starts like this, and the host's redactor takes that for a key. */
const ciphertext = `gAAAAAB${randomBytes(900).toString("base64")}`

describe.each(onEachWire)("after a restart, %s", (model) => {
  it.each([
    ["is sent its encrypted reasoning again", "plain words", true],
    ["is not if the host has masked its reasoning", "Bearer made0up0made0up0made0up0made0up", false],
  ])("%s", async (_, reasoning, isKept) => {
    const [first, second] = [await startSubscriber({}), await startSubscriber({})]
    first.server.play([{ text: "ok", reasoning, opaqueReasoning: ciphertext }])
    second.server.play([{ text: "ok", reasoning, opaqueReasoning: ciphertext }])
    const params = await paramsOf(on(model, {}))
    await first.harness.runAttempt(params)
    await first.harness.dispose()
    await second.harness.runAttempt({ ...params, runId: "second", prompt: "again" })
    const [stored, sent] = [await readSessionTranscriptEvents(params), second.server.requests.at(-1).body]
    expect([JSON.stringify(stored).includes(reasoning), JSON.stringify(sent).includes(ciphertext)]).toEqual([
      isKept,
      isKept,
    ])
  })
})
