// The host tests that start more of OpenClaw: its built-in runtime, and its command line.
import { describe, expect, it } from "vitest"
import { secrets } from "../host/config.js"
import { useOwnLab } from "../host/lab.js"
import { channels, duringATurn } from "../host/parity/channels.js"
import { checkWhole } from "../host/parity/checkWhole.js"
import { checkAgainstBuiltin } from "../host/parity/compare.js"
import { continuity } from "../host/parity/continuity.js"
import { capabilities } from "../host/parity/harness.js"
import { always, finished, jobThatFails, recovery } from "../host/parity/recovery.js"
import { safeguards } from "../host/parity/safeguards.js"
import { told } from "../host/parity/told.js"
import { tools } from "../host/parity/tools.js"
import { call, conversationIn, hiddenCall } from "../support/script.js"
import { until } from "../support/system.js"

const lab = await useOwnLab()

describe("parity, with the built-in runtime", () =>
  checkAgainstBuiltin(lab, [told, tools, channels, duringATurn, continuity, safeguards, recovery, capabilities].flat()))

describe("compared whole with the built-in runtime", () => checkWhole(lab))

describe("OpenClaw's own assistant, with the default model on this plugin", () => {
  it.each(["main", "second"])(
    "passes the test of its model that onboarding makes, for the agent %s",
    async (agentId) => {
      lab.play(["OK"])
      expect(await lab.client.request("openclaw.setup.verify", { agentId })).toMatchObject({ ok: true })
    },
  )

  it("has its one tool, and remembers the chat", async () => {
    const ask = async (message) => (await lab.client.request("openclaw.chat", { sessionId: "chat", message })).reply
    lab.play(["OK"])
    expect(await ask("I am fond of apples")).toBe("OK")
    lab.play([call("openclaw", { action: "status" }), "All is well."])
    expect(await ask("Tell me how things stand")).toBe("All is well.")
    expect(lab.last().tools).toEqual(["openclaw"])
    expect(conversationIn(lab.last())).toMatch(/apples[^]*how things stand[^]*Gateway/i)
  })
})

it("OpenClaw reviews a long turn for a skill to learn", async () => {
  const chat = await lab.chat({ model: "ours-completions/m" })
  lab.play([...Array.from({ length: 10 }, (_, at) => hiddenCall("lab_echo", { text: `step ${at}` })), "Done."])
  await chat.send("a long job")
  lab.play(["NO_REPLY"])
  expect(conversationIn(await until(() => lab.last(), 300_000))).toMatch(/echo: step 9[^]*skill/i)
})

describe("a job that has run a tool finishes, and runs it once", () => {
  it("after server errors that outlast the runtime's own retries, with no fallback", async () => {
    const outage = (_request, failures) => (failures < 8 ? { error: { status: 500, retryAfterSeconds: 1 } } : undefined)
    expect(await jobThatFails(lab, { model: "ours-completions/m" }, outage)).toEqual(finished("m"))
  })

  it("after a silent model, on the fallback", async () => {
    const job = { model: "ours-completions/m", fallbacks: ["ours-responses/other"] }
    expect(await jobThatFails(lab, job, always({ ending: "hang" }))).toEqual(finished("other"))
  })

  it("when it began on the built-in runtime, and the fallback has to wait", async () => {
    const job = { model: "builtin-anthropic/m", fallbacks: ["ours-responses/other"] }
    // The built-in runtime gives a job to the fallback only from an attempt in which no tool ran.
    const errors = [
      { status: 500 },
      { status: 404, message: "The model does not exist" },
      { status: 429, retryAfterSeconds: 3 },
    ]
    const inTurn = (_request, failures) => errors[failures] && { error: errors[failures] }
    expect(await jobThatFails(lab, job, inTurn)).toEqual(finished("other"))
    expect(lab.last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"])
  })
})

describe("openclaw copilot doctor", () => {
  it("names the versions, the winning credential and each route, and fails on a refused one", async () => {
    const { code, stdout } = await lab.openclaw.run(["copilot", "doctor", "--agent", " Second ", "--json"])
    const checks = Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.name, check]))
    expect(code).toBe(1)
    expect(checks).toMatchObject({
      plugin: { detail: expect.stringContaining("openclaw-copilot-effect") },
      sdk: { detail: "@github/copilot-sdk 1.0.15" },
      runtime: { ok: true, detail: expect.stringMatching(/^\d+\.\d+\.\d+/) },
      auth: { detail: "the token of github-copilot:second" },
      "model github-copilot/auto": { ok: true },
      "model guarded/m": { fix: expect.stringContaining("request.allowPrivateNetwork") },
      "model alien/m": { fix: expect.stringContaining("google-generative-ai") },
    })
    expect(Object.values(checks).filter(({ ok, name }) => !ok && !/guarded|alien/.test(name))).toEqual([])
    expect(stdout).not.toMatch(new RegExp(Object.values(secrets).join("|")))
  })
})
