import { spawn } from "node:child_process"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { legacyConfigRules, normalizeCompatibilityConfig } from "../../doctor-contract-api.js"
import { configJsonSchema, decodeConfig } from "../../src/openclaw/config.ts"
import {
  createCopilotAgentHarness,
  probeCopilotAuthShape,
  probeCopilotCliVersion,
  probeCopilotHomeWritable,
} from "../../src/openclaw/index.ts"

const harness = createCopilotAgentHarness()
const manifest = JSON.parse(readFileSync(new URL("../../openclaw.plugin.json", import.meta.url), "utf8"))

describe("the harness", () => {
  const route = { api: "openai-completions", baseUrl: "https://a.example/v1" }
  const ask = (change) =>
    harness.supports({ provider: "mine", requestedRuntime: "copilot", modelProvider: route, ...change })

  it("declares what it is, and leaves side questions to the host", () => {
    expect(harness).toMatchObject({ id: manifest.id, authBootstrap: "harness", conversationToolPolicySupport: "exact" })
    expect(manifest.id).toBe("copilot")
    expect(harness).not.toHaveProperty("runSideQuestion")
  })

  it.each([
    { provider: " GitHub-Copilot ", providerOwnerStatus: "owned", modelProvider: undefined },
    ...["openai-responses", "openai-completions", "ollama", "azure-openai-responses", "anthropic-messages"].map(
      (api) => ({ modelProvider: { ...route, api } }),
    ),
    { modelProvider: { ...route, request: { proxy: { mode: "env-proxy" }, tls: { ca: "made-up" } } } },
  ])("supports %j", (change) => expect(ask(change).supported).toBe(true))

  it.each([
    ["opt-in", { provider: "github-copilot", requestedRuntime: "auto" }],
    [
      "another plugin (openai)",
      { provider: "openai", providerOwnerStatus: "owned", providerOwnerPluginIds: ["openai"] },
    ],
    ["no baseUrl", { modelProvider: { ...route, baseUrl: " " } }],
    ["Use one of", { modelProvider: { ...route, api: "google-generative-ai" } }],
  ])("refuses with the reason: %s", (reason, change) =>
    expect(ask(change)).toEqual({ supported: false, reason: expect.stringContaining(reason) }),
  )
})

describe("the manifest", () => {
  it("has the config's own schema", () => expect(manifest.configSchema).toEqual(configJsonSchema()))

  it("and the config both refuse an unknown key", () => {
    expect(manifest.configSchema.additionalProperties).toBe(false)
    expect(decodeConfig({ stallTimeout: 1 }).failure).toContain("stallTimeout: Expected no excess property")
  })

  it("has the doctor contract, which changes nothing", () => {
    const cfg = { agents: {} }
    expect([legacyConfigRules, normalizeCompatibilityConfig({ cfg })]).toEqual([[], { config: cfg, changes: [] }])
    expect(manifest.sessionRouteStateOwners).toMatchObject([
      {
        providerIds: ["github-copilot"],
        runtimeIds: ["copilot"],
        cliSessionKeys: ["copilot"],
        authProfilePrefixes: ["github-copilot:"],
      },
    ])
  })
})

describe("the probes", () => {
  const shell = (command) => () => spawn("sh", ["-c", command])
  const refuse = () => {
    throw new Error("not allowed")
  }

  it.each([
    [{ ok: true, version: "1.2.3" }, shell("echo 1.2.3")],
    [{ reason: "non-zero-exit", details: { rawError: "broken" } }, shell("echo broken >&2; exit 3")],
    [{ reason: "empty-version" }, shell("true")],
    [{ reason: "spawn-failed" }, refuse],
    [{ reason: "spawn-error" }, () => spawn("/no/such/program")],
    [{ reason: "probe-timeout" }, shell("exec sleep 60"), 10],
  ])("report the runtime's version as %j", async (outcome, spawnFn, timeoutMs = 20_000) => {
    expect(await probeCopilotCliVersion({ spawnFn, timeoutMs })).toMatchObject(outcome)
  })

  it("write and remove a marker in the home, or say why they cannot", async () => {
    const files = new Set()
    const fsApi = {
      mkdir: async () => undefined,
      writeFile: async (path) => files.add(path),
      rm: async (path) => expect(files.delete(path)).toBe(true),
    }
    expect(await probeCopilotHomeWritable("/home", { fsApi })).toEqual({ ok: true, copilotHome: "/home" })
    expect(files.size).toBe(0)
    expect(await probeCopilotHomeWritable("/home", { fsApi: { ...fsApi, writeFile: refuse } })).toEqual({
      ok: false,
      reason: "copilothome-not-writable",
      details: { rawError: "not allowed" },
    })
  })

  it.each([
    [{ useLoggedInUser: true }, { ok: true }],
    [{ gitHubToken: "t" }, { ok: true }],
    [{ profileId: "p", profileVersion: "1" }, { ok: true }],
    [{ profileId: "p", gitHubToken: " " }, { reason: "no-auth-source" }],
  ])("judge the auth input %j", (input, outcome) => expect(probeCopilotAuthShape(input)).toMatchObject(outcome))
})
