// The host tests that start more of OpenClaw: its built-in runtime, and its command line.
import { describe, expect, it } from "vitest"
import { secrets } from "../host/config.js"
import { useOwnLab } from "../host/lab.js"
import { channels, duringATurn } from "../host/parity/channels.js"
import { checkAgainstBuiltin } from "../host/parity/compare.js"
import { continuity } from "../host/parity/continuity.js"
import { capabilities } from "../host/parity/harness.js"
import { told } from "../host/parity/told.js"
import { tools } from "../host/parity/tools.js"

const lab = await useOwnLab()

describe("parity, with the built-in runtime", () =>
  checkAgainstBuiltin(lab, [told, tools, channels, duringATurn, continuity, capabilities].flat()))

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
