import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { call, conversationIn, isSummaryRequest, occurrences } from "../../support/script.js"
import { filesHolding, until } from "../../support/system.js"
import { sonnet } from "../config.js"
import { ours, useLab } from "../lab.js"

const lab = useLab()
const home = join(lab.openclaw.state, "agents/main/agent/copilot")
const builtin = "builtin-completions/m"
const known = () => conversationIn(lab.last())

describe("the model still knows the conversation", () => {
  it("after turns on the built-in runtime, before ours and in between", async () => {
    const chat = await lab.chat({ model: builtin })
    lab.play([call("read", { path: "note.txt" }), "ok"])
    await chat.send("apple")
    await chat.use(ours)
    await chat.send("banana")
    expect(known()).toMatch(/apple[^]*The note says[^]*banana/)

    await chat.use(builtin)
    await chat.send("cherry")
    expect(known()).toMatch(/apple[^]*banana[^]*cherry/)
    await chat.use(ours)
    await chat.send("damson")
    expect(
      lab
        .last()
        .messages.slice(0, 4)
        .map(({ role }) => role),
    ).toEqual(["user", "assistant", "tool", "assistant"])
    expect(["apple", "banana", "cherry", "damson"].map((word) => occurrences(known(), word))).toEqual([1, 1, 1, 1])
  })

  it("after a command, whose answer is not for the model", async () => {
    const chat = await lab.chat({ model: ours })
    await chat.send("apple")
    expect((await chat.send("/status")).text).toContain("Context:")
    await chat.send("banana")
    expect(await lab.rebuilds(chat)).toEqual([])
    expect(known()).not.toContain("Context:")
  })

  it("after a change from a subscription to an endpoint", async () => {
    const chat = await lab.chat()
    await chat.send("apple")
    await chat.use("ours-anthropic/m")
    await chat.send("banana")
    expect(await lab.rebuilds(chat)).toEqual([
      expect.stringContaining("the model, the account or the endpoint changed"),
    ])
    expect(known()).toContain("apple")
    expect(lab.model.requests).toHaveLength(2)
  })

  it("after /compact, which reports the tokens before and after", async () => {
    const chat = await lab.chat({ model: ours })
    lab.play(["long ".repeat(3000), "SUMMARY: apple", "ok"])
    await chat.send("apple")
    const { compacted, result } = await lab.client.whenIdle("sessions.compact", { key: chat.key })
    expect(compacted).toBe(true)
    expect(result.tokensAfter).toBeLessThan(result.tokensBefore)
    await chat.send("banana")
    expect(known()).toContain("SUMMARY: apple")
    expect(known()).not.toContain("long long")
    expect((await chat.rows()).slice(-2)).toEqual(["user: banana", "assistant: ok"])
  })

  it("after the host compacted it on the built-in runtime", async () => {
    const chat = await lab.chat({ model: builtin })
    lab.play(["long ".repeat(12_000)])
    for (const word of ["apple", "banana", "cherry"]) await chat.send(word)
    lab.play(["HOST-SUMMARY: apple"])
    expect((await lab.client.whenIdle("sessions.compact", { key: chat.key })).compacted).toBe(true)
    await chat.use(ours)
    lab.play(["ok"])
    await chat.send("damson")
    expect(known()).toContain("HOST-SUMMARY: apple")
  })

  it("past its context window: one compaction for the crossing, after the memory flush", async () => {
    const chat = await lab.chat({ model: "ours-completions/small" })
    const kindOf = ({ last }) =>
      /memory flush/i.test(last) ? "flush" : /<overview>|summar/i.test(last) ? "compaction" : "turn"
    lab.play((request) => {
      const usage = { input: Math.round(JSON.stringify(request.body).length / 4), output: 2500 }
      return {
        flush: "NO_REPLY",
        compaction: "SUMMARY: the first word was apple",
        turn: { text: "long ".repeat(5000), usage },
      }[kindOf(request)]
    })
    const kinds = () => lab.model.requests.map(kindOf)
    await chat.send("apple")
    for (let turn = 0; turn < 12 && !kinds().includes("compaction"); turn++) await chat.send(`turn ${turn}`)
    await chat.send("one more")
    expect(kinds().filter((kind) => kind !== "turn")).toEqual(["flush", "compaction"])
    expect((await chat.rows()).join()).not.toMatch(/memory flush/i)

    await chat.use(ours)
    await chat.send("what was the first word?")
    expect(known()).toContain("the first word was apple")
  })
})

it("the memory flush comes before compaction where the account's prompt limit is below OpenClaw's window", async () => {
  const chat = await lab.chat({ model: `github-copilot/${sonnet.id}` })
  const note = randomUUID()
  const kindOf = (request) =>
    isSummaryRequest(request) ? "compaction" : /memory flush/i.test(conversationIn(request)) ? "flush" : "turn"
  const sizes = [90_000, 110_000, 9000, 9000]
  lab.play((request) => {
    if (kindOf(request) === "turn") return { text: "ok", usage: { input: sizes.shift(), output: 5 } }
    if (kindOf(request) === "compaction") return "THE-SUMMARY"
    const [path] = request.last.match(/memory\/[\d-]+\.md/) ?? []
    return path && request.messages.at(-1).role === "user" ? call("write", { path, content: note }) : "NO_REPLY"
  })
  const turns = []
  for (const word of ["apple", "banana", "cherry", "damson"]) turns.push(await chat.send(word))

  expect(lab.model.requests.map(kindOf)).toEqual(["turn", "turn", "flush", "flush", "compaction", "turn", "turn"])
  const flush = lab.model.requests[2]
  expect(flush.last).toMatch(/can call only these tools: (read, write|write, read)\./)
  expect(conversationIn(flush)).toMatch(/apple[^]*banana/)
  expect(filesHolding(join(lab.openclaw.workspace, "memory"), note)).toHaveLength(1)
  expect(known()).toMatch(/THE-SUMMARY[^]*cherry[^]*damson/)
  expect(occurrences(known(), "cherry")).toBe(1)
  expect(JSON.stringify([turns, await chat.messages()])).not.toContain(note)
})

describe("what the user removed stays removed", () => {
  it.each(["/new", "/reset"])("after %s", async (command) => {
    const word = randomUUID()
    const chat = await lab.chat({ model: ours })
    await chat.send(word)
    await chat.send(command)
    await chat.send("banana")
    expect(known()).toContain("banana")
    expect(known()).not.toContain(word)
    expect(filesHolding(home, word)).toEqual([])
  })

  it("after a rewind, and after a switch back to the first branch", async () => {
    const chat = await lab.chat({ model: ours })
    await chat.send("apple")
    await chat.send("banana")
    const entryId = (await chat.messages())[2]["__openclaw"].id
    await lab.client.whenIdle("sessions.rewind", { sessionKey: chat.key, entryId })
    await chat.send("cherry")
    expect(known()).toContain("apple")
    expect(known()).not.toContain("banana")

    const { branches } = await lab.client.request("sessions.branches.list", { sessionKey: chat.key })
    await lab.client.whenIdle("sessions.branches.switch", {
      sessionKey: chat.key,
      leafEntryId: branches.find(({ active }) => !active).leafEntryId,
    })
    await chat.send("damson")
    expect(known()).toMatch(/apple[^]*banana/)
    expect(known()).not.toContain("cherry")
  })

  it("after the session is deleted", async () => {
    const word = randomUUID()
    const chat = await lab.chat()
    lab.play(["ok", word])
    await chat.send("apple")
    await lab.client.whenIdle("sessions.compact", { key: chat.key })
    expect(filesHolding(home, word)).toHaveLength(1)
    await lab.client.request("sessions.delete", { key: chat.key })
    expect(filesHolding(home, word)).toEqual([])
  })

  it("in an incognito chat, which goes on after a stop and a summary, and leaves nothing on disk", async () => {
    const { key } = await lab.client.request("sessions.create", {
      agentId: "main",
      incognito: true,
      label: randomUUID(),
    })
    const word = randomUUID()
    const chat = await lab.chat({ key })
    lab.play([`${word} reply`, { ending: "hang" }, "ok", `${word} digest`, "ok"])
    await chat.send(`${word} prompt`)
    const stopped = chat.start("stop this")
    await until(() => lab.model.requests.length === 2)
    expect(known()).toMatch(/prompt[^]*reply/)
    await Promise.all([stopped.abort(), stopped.done])
    await chat.send("again")
    expect((await lab.client.whenIdle("sessions.compact", { key })).compacted).toBe(true)
    expect(known()).toMatch(/prompt[^]*reply[^]*stop this/)
    expect((await chat.send("go on")).text).toBe("ok")
    expect(known()).toContain(`${word} digest`)
    expect(filesHolding(lab.home, word)).toEqual([])
  })
})
