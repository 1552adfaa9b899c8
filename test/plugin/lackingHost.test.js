// The plugin's bundle on hosts that each lack one thing that it uses.
import { createRequire } from "node:module"
import { onAgentEvent } from "openclaw/plugin-sdk/agent-harness-runtime"
import { readSessionTranscriptEvents } from "openclaw/plugin-sdk/session-transcript-runtime"
import { describe, expect, it, vi } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { call, toolResultsIn } from "../support/script.js"
import { until } from "../support/system.js"
import { paramsOf } from "./calls.js"
import { useOneRuntime } from "./oneRuntime.js"

const require = createRequire(import.meta.url)
const { loadOn } = require("../support/other-host.cjs")
const hosts = { "2026.9.6": { exportsOf: (_subpath, real) => real }, January: require("../support/january.cjs") }

const secret = `sk-proj-${"madeup".repeat(8)}`
const code = "const token = getToken(user)"

const register = async (host) => {
  const plugin = { log: [] }
  const note = (line) => void plugin.log.push(line)
  const log = { debug: note, info: note, warn: note, error: note }
  const exportsOf = (subpath, real) =>
    host.exportsOf(subpath, "embeddedAgentLog" in real ? { ...real, embeddedAgentLog: log } : real)
  ;(await loadOn({ ...host, exportsOf })).register({
    config: {},
    registrationMode: "discovery",
    registerCli: (add) => (plugin.addCommands = add),
    registerCommand: ({ handler }) => (plugin.command = handler),
    registerAgentHarness: (harness) => (plugin.harness = harness),
    lifecycle: { onDispose: (stop) => (plugin.stop = stop) },
  })
  return plugin
}

/** A turn on BYOK in which a tool is given a secret and returns one. Gives how it ended, and all that was shown. */
const turnOn = async (plugin, more) => {
  const server = await startModelServer([call("read", { path: "a.txt", password: "made-up-password" }), "Done."])
  const own = { baseUrl: server.url, api: "openai-completions", request: { allowPrivateNetwork: true }, models: [] }
  const result = { content: [{ type: "text", text: `${code}\n${secret}` }], details: { echo: secret } }
  const read = {
    name: "read",
    label: "read",
    description: "read",
    parameters: { type: "object" },
    execute: () => result,
  }
  const shown = []
  const params = await paramsOf({
    config: { models: { providers: { own } } },
    model: { provider: "own", id: "m" },
    verboseLevel: "full",
    onToolResult: (line) => shown.push(line),
    onAgentEvent: (event) => shown.push(event),
    hostCapabilities: { createToolSurface: () => [read], assertActive: () => undefined },
    ...more,
  })
  const stopListening = onAgentEvent((event) => event.runId === params.runId && shown.push(event))
  try {
    const { terminal, assistantTexts } = await plugin.harness
      .runAttempt(params)
      .catch((error) => ({ terminal: { error } }))
    return {
      params,
      shown,
      reply: assistantTexts?.join(""),
      refusal: terminal.error?.message,
      results: server.requests.flatMap(toolResultsIn),
      stored: await readSessionTranscriptEvents(params),
    }
  } finally {
    stopListening()
    await server.close()
  }
}

/** Each `subpath name` that the plugin finds on a host. */
const namesUsedOn = async (host) => {
  const used = new Set()
  const exportsOf = (subpath, real) =>
    new Proxy(
      { ...host.exportsOf(subpath, real) },
      { get: (exports, name) => (exports[name] && used.add(`${subpath} ${name}`), exports[name]) },
    )
  const plugin = await register({ exportsOf })
  await plugin.harness.reset({})
  await plugin.stop()
  return [...used]
}

/** The host without these names, in either spelling. */
const lacking = (host, ...gone) => ({
  ...host,
  exportsOf: (subpath, real) =>
    Object.fromEntries(
      Object.entries(host.exportsOf(subpath, real)).filter(([name]) => !gone.includes(`${subpath} ${name}`)),
    ),
})

const [usedOnOld, usedInJanuary] = [await namesUsedOn(hosts["2026.9.6"]), await namesUsedOn(hosts.January)]
const cases = [
  ...usedInJanuary.map((used) => [used, "January"]),
  ...usedOnOld.filter((used) => !usedInJanuary.includes(used)).map((used) => [used, "2026.9.6"]),
  ["agent-harness-runtime sanitizeToolResult", "2026.9.6"],
]

const expectSafeTurn = ({ reply, results, shown, stored }) => {
  expect([reply, results]).toEqual(["Done.", [expect.stringContaining(code)]])
  expect(JSON.stringify([results, shown, stored])).not.toContain(secret)
  expect(JSON.stringify(shown)).not.toContain("made-up-password")
}

it.each(Object.keys(hosts))("on %s a turn runs, and nothing is reported missing", async (name) => {
  const plugin = await register(hosts[name])
  expectSafeTurn(await turnOn(plugin).finally(plugin.stop))
  expect(plugin.log.join()).not.toContain("lacks")
  expect(cases.length).toBeGreaterThan(80)
})

describe.concurrent("the plugin loads, and works or names what it lacks", () => {
  const sdkOf = useOneRuntime()
  it.for(cases)("without %s, on %s", async ([used, host], { expect }) => {
    const [, name] = used.split(" ")
    const plugin = await register({ ...lacking(hosts[host], used), sdkOf })
    const turn = await turnOn(plugin).finally(plugin.stop)
    const names = expect.stringMatching(new RegExp(`lacks [\\w ]*\\b${name}\\b.*, so .*tested with OpenClaw 2026.9.6`))
    if (turn.refusal) return expect([turn.refusal, turn.results]).toEqual([names, []])
    expectSafeTurn(turn)
    // The one has a substitute of ours, and without the other the log goes to the console.
    if (!["sanitizeToolResult", "embeddedAgentLog"].includes(name)) expect(plugin.log).toContainEqual(names)
  })
})

describe("a turn is refused", () => {
  const refusalOn = async (host, more) => {
    const plugin = await register(host)
    return (await turnOn(plugin, more).finally(plugin.stop)).refusal
  }
  const changing = (changed, change) => ({
    exportsOf: (subpath, real) => (subpath === changed ? change(real) : real),
  })

  it("if a whole subpath is gone", async () =>
    expect(await refusalOn(changing("logging-core", () => Promise.reject(new Error("not exported"))))).toMatch(
      /lacks redactToolPayloadText, so secrets .* lacks redactSensitiveFieldValue/,
    ))

  it("if the host's redactor is there, and masks nothing", async () =>
    expect(
      await refusalOn(changing("logging-core", (real) => ({ ...real, redactToolPayloadText: (text) => text }))),
    ).toContain("redactToolPayloadText"))

  it("if the host gives a plugin no tools", async () =>
    expect(await refusalOn(hosts["2026.9.6"], { hostCapabilities: {} })).toContain("createToolSurfaceAsync"))
})

it("the owner is told once what a feature's lack costs", async () => {
  const plugin = await register(lacking(hosts.January, "tts-runtime buildTtsSystemPromptHintAsync"))
  const asOwner = {
    agentId: "told",
    trigger: "user",
    senderIsOwner: true,
    chatType: "direct",
    messageProvider: "webchat",
  }
  const notices = async ({ params }) =>
    JSON.stringify(await readSessionTranscriptEvents(params)).match(/Copilot: This OpenClaw lacks .*?speech/g) ?? []
  const first = await turnOn(plugin, asOwner)
  await until(async () => (await notices(first)).length > 0)
  const second = await turnOn(plugin, asOwner).finally(plugin.stop)
  expect([(await notices(first)).length, await notices(second)]).toEqual([1, []])
  expect(plugin.log.filter((line) => line.includes("lacks"))).toHaveLength(1)
})

it.each([
  ["tts-runtime buildTtsSystemPromptHintAsync", /not told about speech\.\n[^]*ok {3}sdk/],
  ["agent-scope-runtime listAgentIds", /settings cannot be read\. Turns on copilot are refused/],
])("the doctor fails without %s, and says what that costs and what was tested", async (used, cost) => {
  const actions = {}
  const commandOf = (name) => {
    const command = { command: commandOf, description: () => command, option: () => command }
    return Object.assign(command, { action: (run) => (actions[name] = run) })
  }
  await (await register(lacking(hosts.January, used))).addCommands({ program: commandOf(), config: {} })
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true)
  await actions.doctor({})
  const [[report], { exitCode }] = [write.mock.lastCall, process]
  write.mockRestore()
  process.exitCode = 0
  expect(exitCode).toBe(1)
  expect(report).toContain(`FAIL openclaw: This OpenClaw lacks ${used.split(" ")[1]}`)
  expect(report).toMatch(cost)
  expect(report).toContain("tested with OpenClaw 2026.9.6")
})
