import { describe, expect, it } from "vitest"
import { call } from "../support/script.js"
import { secrets } from "./config.js"
import { useLab } from "./lab.js"

const lab = useLab()

describe("a subscription", () => {
  it("is charged one premium request for a turn with tool calls, and the cost is reported", async () => {
    lab.play([call("read", { path: "note.txt" }), call("read", { path: "note.txt" }), "done"])
    const { frames } = await (await lab.chat()).send("go")
    expect(lab.model.requests.map(({ headers }) => headers["x-initiator"])).toEqual(["user", "agent", "agent"])
    expect(frames.find(({ payload }) => payload.stream === "copilot.cost").payload.data).toMatchObject({ premiumRequests: 1, model: "scripted" })
  })

  it("gets the think level clamped to what the model offers", async () => {
    const effortOn = async (model, options) => {
      expect((await (await lab.chat({ model })).send("hello", options)).text).toBe("ok")
      return lab.last().body.reasoning_effort
    }
    expect([await effortOn("github-copilot/scripted-reasoning", { thinking: "high" }), await effortOn("github-copilot/scripted")]).toEqual(["high", undefined])
  })

  it("has its models in the picker", async () => {
    const ids = async () => (await lab.client.request("models.list", { agentId: "main", view: "all", refresh: true })).models.map(({ provider, id }) => `${provider}/${id}`)
    await expect.poll(ids, { timeout: 30_000 }).toContain("github-copilot/scripted-reasoning")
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
      "model proxied/m": { fix: expect.stringContaining("request.proxy") },
    })
    expect(Object.values(checks).filter(({ ok, name }) => !ok && !/guarded|proxied/.test(name))).toEqual([])
    expect(stdout).not.toMatch(new RegExp(Object.values(secrets).join("|")))
  })
})
