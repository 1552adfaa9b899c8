// A subscriber's first month, from the README's steps on. OpenClaw's own provider sees the scripted account too.
import { randomUUID } from "node:crypto"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { beforeEach, describe, expect, it } from "vitest"
import { withLabPlugin } from "../host/calls.js"
import { onEachWire, pricedModels, sumOf } from "../support/account.js"
import { png } from "../support/images.js"
import { typeInto } from "../support/linux.js"
import { snapshotRepository } from "../support/package.js"
import { call, conversationIn, hiddenCall, isSummaryRequest, prose } from "../support/script.js"
import { filesHolding, root, until } from "../support/system.js"
import { useFreshHome } from "./fresh.js"

const fresh = withLabPlugin(useFreshHome({}, { accountModels: pricedModels, preloads: ["github-stand-in.cjs"] }))
const ref = (id) => `github-copilot/${id}`
const read = call("read", { path: "note.txt" })
const ledger = () => join(fresh.openclaw.state, "agents/main/agent/copilot/usage")
const usage = async (...flags) => (await fresh.openclaw.must(["copilot", "usage", ...flags])).stdout
const sentTo = async (room) => (await fresh.notes(room)).filter(({ kind }) => kind === "sent").map(({ text }) => text)

const heartbeat = async () => {
  const ended = fresh.client.next(({ event }) => event === "heartbeat")
  await fresh.client.request("wake", { mode: "now", text: `Check ${randomUUID()}.` })
  return ended
}

const restart = async (change = () => undefined) => {
  await fresh.stop()
  const config = fresh.openclaw.readConfig()
  change(config)
  fresh.openclaw.writeConfig(config)
  await fresh.start()
}

beforeEach(() => {
  fresh.model.requests.length = 0
  fresh.model.play(["ok"])
})

describe("after the README's steps", () => {
  it("typed as they stand, /model stays on the plugin", async () => {
    fresh.model.bill({ unit: "credits", allowed: 1500 })
    fresh.openclaw.configure({})
    const [, steps] = /```sh\n([^]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))
    await typeInto(fresh.openclaw, steps, fileURLToPath(await snapshotRepository(fresh.home)))
    expect(readFileSync(join(fresh.home, "openclaw.log"), "utf8").match(/.{0,30} hook failed/g)).toBeNull()

    await restart((config) => {
      config.agents.defaults.heartbeat = { every: "24h", target: "lab", to: "pulse" }
      config.channels = { lab: { enabled: true } }
      config.commands = { ownerAllowFrom: ["lab:owner"] }
      config.plugins.load = { paths: [join(root, "test/host/lab-plugin")] }
      config.plugins.entries.lab = { enabled: true, hooks: { allowConversationAccess: true } }
    })
    const room = await fresh.room({})
    expect(await room.ask("hello")).toBe("ok")
    for (const model of onEachWire) {
      await room.say(`/model ${ref(model)}`)
      expect(await room.ask("hello")).toBe("ok")
      expect(fresh.last()).toMatchObject({ model, headers: { authorization: "Bearer made-up-device-token" } })
      expect(await room.ask("/copilot")).toContain(`Model: ${model}\n`)
    }
    expect(fresh.model.requests.map(({ url }) => url).slice(1)).toEqual([
      "/chat/completions",
      "/responses",
      "/v1/messages",
    ])
  })

  it("the picker offers just the models that a turn takes, and a wrong pick costs the others nothing", async () => {
    const picker = async () => (await fresh.client.request("models.list", { refresh: true })).models.map(({ id }) => id)
    const usable = ["auto", "gratis", "scripted", "scripted-reasoning", ...onEachWire].toSorted()
    await expect.poll(async () => (await picker()).toSorted(), { timeout: 300_000, interval: 500 }).toEqual(usable)
    // Without the plugin's own row for it, the host would offer this one.
    expect(JSON.stringify(await fresh.client.request("models.list", { view: "all" }))).toContain("gpt-4.1")

    const room = await fresh.room({})
    for (const [model, answer] of [
      ["gpt-4.1", /lists "gpt-4.1", but the Copilot runtime has retired that model. The account has: auto/],
      ["forbidden", /disabled by policy/],
      ["thrifty", /^ok$/],
    ]) {
      await room.say(`/model ${ref(model)}`)
      expect(await room.ask("hello")).toMatch(answer)
    }
  })

  it.each([
    ["auto", "high", "high"],
    ["auto", "off", "low"],
    ["gpt-5.4", "off", "none"],
    ["gpt-5.4", "xhigh", "xhigh"],
    ["claude-opus-4.6", "off", "low"],
    ["claude-opus-4.6", "max", "max"],
    ["scripted-reasoning", "off", "low"],
  ])("%s with /think %s is sent the effort %s", async (model, level, effort) => {
    fresh.model.chooseForAuto("gpt-5.4")
    const room = await fresh.room({ model: ref(model) })
    await room.say(`/think ${level}`)
    await room.say("hello")
    const { reasoning_effort, reasoning, output_config } = fresh.last().body
    expect(reasoning_effort ?? reasoning?.effort ?? output_config?.effort).toBe(effort)
  })

  it("auto is sent an image itself", async () => {
    const { mimeType, data } = png()
    await (await fresh.client.chat()).send("look", { attachments: [{ type: "image", mimeType, content: data }] })
    expect(fresh.model.requests.map(({ messages }) => messages.at(-1).images)).toEqual([1])
  })
})

/** Turns of every kind, with a stop, a failure and a retry, while a second process runs the doctor's turns. */
const mixedDay = async () => {
  const { model, client } = fresh
  const tries = { retried: 0 }
  model.play((request) => {
    const [said, afterTool] = [conversationIn(request), request.messages.at(-1).role === "tool"]
    if (isSummaryRequest(request) || request.tools.length === 0) return "In short"
    if (request.tools.includes("word"))
      return request.messages.find(({ role }) => role === "tool")?.text ?? call("word")
    if (request.tools.includes("1st_probe")) return call("1st_probe", { pair: ["a", 1] })
    if (said.includes("PRIVATE stop")) return afterTool ? { ending: "hang" } : read
    if (said.includes("PRIVATE fail")) return afterTool ? { error: { status: 400 } } : read
    if (said.includes("PRIVATE retry") && afterTool && tries.retried++ === 0)
      return { error: { status: 429, retryAfterSeconds: 20 } }
    if (said.includes("PRIVATE delegate") && !said.includes("Delegated") && !afterTool)
      return { text: "Delegated", ...hiddenCall("sessions_spawn", { task: "Count sheep." }) }
    return afterTool || said.includes("Delegated") ? prose(300) : read
  })
  const doctor = fresh.openclaw.must(["copilot", "doctor", "--turn"])

  const chats = await Promise.all(onEachWire.map((id) => fresh.client.chat({ model: ref(id) })))
  for (const prompt of ["PRIVATE one", "PRIVATE two"]) await Promise.all(chats.map((chat) => chat.send(prompt)))
  for (const { key } of chats) await client.whenIdle("sessions.compact", { key })

  const stopped = (await fresh.client.chat()).start("PRIVATE stop")
  await until(() => model.requests.filter((request) => conversationIn(request).includes("PRIVATE stop")).length === 2)
  await stopped.abort()
  expect((await (await fresh.client.chat()).send("PRIVATE fail")).state).toBe("error")
  expect((await (await fresh.client.chat()).send("PRIVATE retry")).state).toBe("final")
  await (
    await fresh.client.chat({ key: `agent:main:dashboard:${randomUUID()}`, labelled: false })
  ).send("PRIVATE title")
  const parent = await fresh.client.chat()
  await parent.send("PRIVATE delegate")
  await until(async () => (await parent.rows()).filter((row) => row.includes(prose(20))).length >= 2)
  await heartbeat()
  await fresh.runJob({ payload: { message: "PRIVATE job" } })
  await doctor
  return { parent }
}

describe.each([
  ["credits", "credits"],
  ["premium-requests", "premiumRequests"],
])("on a plan that bills %s", (unit, field) => {
  it("our totals after a mixed day and a restart equal the account's own", async () => {
    await fresh.stop()
    fresh.model.bill({ unit, allowed: 1500, used: 100 })
    const before = JSON.parse(await usage("--json"))
    await fresh.start()
    const { parent } = await mixedDay()
    const shown = (await parent.send("/copilot")).text
    expect(shown).toMatch(/Of that, sub-agents: \d/)
    await restart()
    expect((await (await fresh.client.chat({ key: parent.key })).send("/copilot")).text).toBe(shown)
    await (await fresh.client.chat()).send("PRIVATE after the restart")

    const { bills } = fresh.model
    const after = JSON.parse(await usage("--json"))
    const added = (pick) => pick(after)[field] - (pick(before)?.[field] ?? 0)
    expect(after.total.calls - before.total.calls).toBe(bills.length)
    expect(added(({ total }) => total)).toBeCloseTo(sumOf(bills), 8)
    for (const [id, own] of Map.groupBy(bills, (bill) => bill.model))
      expect(added(({ byModel }) => byModel.find(({ model }) => model === id))).toBeCloseTo(sumOf(own), 8)
    expect(after.account.allowance.used).toBeCloseTo(100 + sumOf(bills), 8)
    const kinds = ["chat", "compaction", "cron", "doctor", "heartbeat", "sub-agent", "title"]
    const callsOf = ({ byKind }, name) => byKind.find(({ kind }) => kind === name)?.calls ?? 0
    expect(kinds.filter((kind) => callsOf(after, kind) > callsOf(before, kind))).toEqual(kinds)
    expect(filesHolding(ledger(), "PRIVATE")).toEqual([])
  })
})

describe("with the guards set", () => {
  it("the owner is told once at 80% and once at 95%, also across a restart, and a stranger is not", async () => {
    const use = (used, more) => fresh.model.bill({ unit: "credits", allowed: 1500, used, ...more })
    use(1210)
    const setGuards = (config) => {
      config.plugins.entries.copilot.config = { maxCreditsPerTurn: 100, reservePercent: 10 }
      config.agents.defaults.model = { primary: ref("claude-opus-4.6"), fallbacks: [ref("gratis")] }
    }
    await restart(setGuards)
    const group = await fresh.room({ group: true })
    for (const text of ["one", "two"]) await group.say(text, { sender: "stranger" })
    await until(async () => (await sentTo("owner")).length > 0)
    expect(await sentTo("owner")).toEqual([expect.stringMatching(/^Copilot: 80% of the allowance is used/)])
    expect(await sentTo(group.room)).toEqual([])

    await restart()
    const chat = await fresh.client.chat()
    await chat.send("three")
    use(1430, { quotaInReplies: false })
    await chat.send("four")
    const warnings = async () => (await chat.rows()).filter((row) => row.includes("of the allowance"))
    await until(async () => (await warnings()).length > 0)
    await chat.send("five")
    expect(await warnings()).toEqual([expect.stringContaining("95% of the allowance")])
    expect(await sentTo("owner")).toEqual([])
    expect(conversationIn(fresh.last())).not.toContain("of the allowance")
  })

  it("below the reserve, background turns go to the fallback and people's do not", async () => {
    const modelsFor = async (used) => {
      fresh.model.bill({ unit: "credits", allowed: 1500, used })
      await heartbeat()
      await fresh.runJob({ payload: { message: "A job." } })
      await (await fresh.client.chat()).send("hello")
      return fresh.model.bills.map(({ model }) => model)
    }
    expect(await modelsFor(1000)).toEqual(Array(3).fill("claude-opus-4.6"))
    expect(await modelsFor(1360)).toEqual(["gratis", "gratis", "claude-opus-4.6"])
  })

  it("a runaway turn ends at the cap, says so, and goes to no fallback", async () => {
    fresh.model.bill({ unit: "credits", allowed: 1500 })
    fresh.model.play([{ ...call("exec", { command: "true" }), credits: 60 }])
    const room = await fresh.room({})
    expect(await room.ask("loop")).toMatch(/stopped at its cap.*after 120 credits.*maxCreditsPerTurn/)
    expect(await room.ask("/copilot")).toContain("Last turn: 120 credits")
    expect((await (await fresh.client.chat()).send("loop")).error).toContain("maxCreditsPerTurn")
    expect(fresh.model.requests.map(({ model }) => model)).toEqual(Array(4).fill("claude-opus-4.6"))

    await room.say("/new")
    expect(await room.ask("/copilot")).toContain("no turn on Copilot yet")
  })

  it("when the allowance is gone, a model that costs nothing keeps working", async () => {
    fresh.model.bill({ unit: "premium-requests", allowed: 1500, used: 1500 })
    expect((await (await fresh.client.chat()).send("hello")).text).toContain("ok")
    const room = await fresh.room({})
    await room.say(`/model ${ref("thrifty")}`)
    expect(await room.ask("hello")).toContain("allowance is used up")
    await room.say(`/model ${ref("gratis")}`)
    expect(await room.ask("hello")).toBe("ok")
    expect(fresh.model.bills.map(({ model }) => model)).toEqual(["gratis", "gratis"])
  })
})

describe("on the command line", () => {
  it("usage makes dear heartbeats plain, gives the day on which the allowance runs out, and skips a torn line", async () => {
    const day = 86_400_000
    const resetsAt = new Date(Math.floor(Date.now() / day + 20) * day)
    fresh.model.bill({ unit: "credits", allowed: 9000, used: 6000, resetsAt })
    writeFileSync(join(ledger(), `${new Date().toISOString().slice(0, 7)}.jsonl`), '\n{"v":1,"at":"20', { flag: "a" })
    fresh.model.play([{ text: "HEARTBEAT_OK", credits: 2000 }])
    await heartbeat()

    const report = await usage("--agent", " Main ")
    expect(report).toMatch(/^Account: 8,000 of 9,000 credits used \(88%\)$/m)
    expect(report).toMatch(/^At this pace it runs out on \d+ \w+ \d{4}\.$/m)
    expect(report).toMatch(/^Heartbeats on claude-opus-4.6 took 8\d% of that/m)
    expect(report).toMatch(/By kind of turn\n {2}heartbeat on claude-opus-4.6 +2,00\d[.\d]* +8\d% {2}█{20}\n/)
    expect(report).toMatch(/By model[^]*By day\n {2}\d{4}-\d\d-\d\d/)
    const unknown = await fresh.openclaw.run(["copilot", "usage", "--agent", "nobody"])
    expect(unknown).toMatchObject({ code: 1, output: expect.stringContaining("Pass one of: main") })
  })

  it("doctor --live checks the account and each routed model, and names no secret", async () => {
    fresh.model.bill({ unit: "credits", allowed: 1500, used: 300 })
    fresh.model.play(({ messages, tools: [tool], model }) =>
      model === "gpt-5.4" && messages[0].images > 8
        ? { error: { status: 400, message: "too many images: maximum allowed is 8" } }
        : (messages.find(({ role }) => role === "tool")?.text ??
          (tool ? call(tool, tool === "word" ? {} : { pair: ["a", 1] }) : "ok")),
    )
    const { stdout } = await fresh.openclaw.must(["copilot", "doctor", "--live", "--turn"])
    for (const line of [
      "token: GitHub accepts it",
      "plan: individual, billed in AI credits",
      "openclaw: has all that the plugin uses",
      "quota: 300 of 1,500 credits used",
      "account model claude-opus-4.6: in 500, cached 50, out 2,500",
      "account model gratis: free",
      "turn: claude-opus-4.6 called a tool",
      "rebuild: a new session knew the first turn",
      'schemas claude-opus-4.6: it took our form, and gave {"pair":["a",1]}',
      "images claude-opus-4.6: it took 11 of 11",
      "schemas gpt-5.4: it took our form",
      "images gpt-5.4: it took 8 of 11",
    ])
      expect(stdout).toContain(`ok   ${line}`)
    expect(stdout).toMatch(
      /ok {3}cache claude-opus-4.6: 9\d% of a second turn came from it; a mark for an hour is booked/,
    )
    expect(stdout).toMatch(/ok {3}cache gpt-5.4: 9\d% of a second turn came from it\n/)
    expect(stdout).toMatch(/ok {3}cost: [\d.]+ credits in 3 calls/)
    expect(stdout).not.toContain("made-up")
  })

  it("doctor fails on a profile that the host has disabled, and with --live on a model that the account lacks", async () => {
    // With a second account to try, the host is told of the billing failure, and disables the first for ten minutes.
    await fresh.stop()
    await fresh.openclaw.storeProfile("main", { token: "made-up-second-token" })
    await fresh.start()
    fresh.model.play([{ error: { status: 402, code: "quota_exceeded" } }, "ok"])
    await (await fresh.client.chat()).send("hello")
    expect(new Set(fresh.model.requests.map(({ headers }) => headers.authorization)).size).toBe(2)
    await fresh.stop()
    const config = fresh.openclaw.readConfig()
    config.agents.defaults.model.fallbacks = [ref("gpt-4.1"), ref("forbidden")]
    fresh.openclaw.writeConfig(config)

    const { code, stdout } = await fresh.openclaw.run(["copilot", "doctor", "--live"])
    expect(code).toBe(1)
    expect(stdout.match(/^FAIL.*/gm)).toEqual([
      expect.stringMatching(/profile github-copilot:\S+: OpenClaw has disabled it until/),
      'FAIL account model gpt-4.1: GitHub lists "gpt-4.1", but the Copilot runtime has retired that model',
      "FAIL account model forbidden: disabled by policy",
    ])
  })
})
