import * as fc from "fast-check"
import { attachModelProviderRequestTransport } from "openclaw/plugin-sdk/agent-harness-runtime"
import { upsertAuthProfile } from "openclaw/plugin-sdk/provider-auth"
import { afterAll, expect, it, vi } from "vitest"
import { tokenVariables } from "../../src/domain/account/Identity.ts"
import { createCopilotAgentHarness } from "../../src/openclaw/index.ts"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { draws } from "../support/draws.js"
import { agentDirOf, calls, turnInFullChat } from "./calls.js"

const github = "github-copilot"
const providers = [github, "alpha", "beta"]
const servers = Object.fromEntries(
  await Promise.all(providers.map(async (provider) => [provider, await startModelServer(["ok"])])),
)
afterAll(() => Promise.all(Object.values(servers).map((server) => server.close())))
Object.assign(process.env, servers[github].environment)

/** A secret's text says whose it is. */
const secret = (provider, kind) => `made-up.${provider}.${kind}`
const secretsIn = (seen) => [...new Set(JSON.stringify(seen).match(/made-up\.[\w-]+\.\w+/g))].toSorted()

const profileOf = (provider) =>
  provider === github
    ? { type: "token", provider, token: secret(provider, "profile") }
    : { type: "api_key", provider, key: secret(provider, "profile") }

/** One agent has a profile for each provider, and the other has none. */
for (const provider of providers)
  upsertAuthProfile({ profileId: `${provider}:p`, credential: profileOf(provider), agentDir: agentDirOf("stocked") })

const entryOf = (provider, { key, authHeader, requestAuth }) => ({
  baseUrl: `${servers[provider].url}/v1`,
  api: provider === "alpha" ? "anthropic-messages" : "openai-completions",
  models: [{ id: "scripted", name: "scripted" }],
  headers: { "x-own": secret(provider, "header") },
  authHeader,
  ...(key && { apiKey: secret(provider, "key") }),
  request: {
    allowPrivateNetwork: true,
    headers: { "x-request": secret(provider, "request") },
    ...(requestAuth && { auth: { mode: "header", headerName: "x-auth", value: secret(provider, "auth") } }),
  },
})

/** The model as the host resolves it: with the key in a header under `authHeader`, and `request` out of sight. */
const hostModel = (provider, entry, key) => {
  const model = { provider, id: "scripted", cost: {} }
  if (!entry) return model
  const { api, baseUrl, authHeader, request } = entry
  const headers = { ...entry.headers, ...(authHeader && key && { Authorization: `Bearer ${key}` }) }
  return attachModelProviderRequestTransport({ ...model, api, baseUrl, authHeader, headers }, request)
}

const spellings = { plain: (id) => id, capitals: (id) => id.toUpperCase(), spaced: (id) => ` ${id} ` }
const anyProvider = fc.constantFrom(...providers)
const anySettings = fc.record({ key: fc.boolean(), authHeader: fc.boolean(), requestAuth: fc.boolean() })

const anyCase = fc.record({
  chosen: anyProvider,
  named: anyProvider,
  how: fc.constantFrom("setting", "setting as a string", "caller", "caller's copy", "no override"),
  spelling: fc.constantFrom(...Object.keys(spellings)),
  alpha: anySettings,
  beta: anySettings,
  profiles: fc.boolean(),
  /** A chat can be left with the profile of the provider that it was on before. */
  profile: fc.constantFrom("chosen", "named", "none"),
  keyResolved: fc.boolean(),
  variable: fc.constantFrom(...tokenVariables),
  method: fc.constantFrom(...Object.keys(calls), "memory flush"),
})

/** What the host and the operator would pass in this case, and who must then get which secrets. */
const arrange = (drawn) => {
  const { chosen, named, how, method, profiles } = drawn
  const entries = { alpha: entryOf("alpha", drawn.alpha), beta: entryOf("beta", drawn.beta) }
  const owner = profiles ? drawn[drawn.profile] : undefined
  const hostsKey = owner ? secret(owner, "profile") : entries[chosen]?.apiKey
  const resolvedApiKey = drawn.keyResolved ? hostsKey : undefined
  const model = hostModel(chosen, entries[chosen], owner && owner !== chosen ? undefined : hostsKey)

  const provider = spellings[drawn.spelling](named)
  const isTurn = method === "turn" || method === "memory flush"
  const byCaller = isTurn && { caller: { provider, id: "scripted" }, "caller's copy": { ...model, provider } }[how]
  const setting = { setting: { provider, id: "scripted" }, "setting as a string": `${provider}/scripted` }[how]
  // A string names a model, never a provider. The setting is for turns, and a title keeps the host's model.
  const target = byCaller || (how === "setting" && method !== "title") ? named : chosen

  // GitHub has no model by the name of another provider.
  const isUnknown = how === "setting as a string" && method !== "title" && chosen === github && named !== github

  const entry = entries[target]
  const fallback = entry ? entry.apiKey : secret(github, "variable")
  // Where the host has chosen this provider and named no profile, that stands.
  const key = profiles && (owner || target !== chosen) ? secret(target, "profile") : fallback
  return {
    target,
    pluginConfig: setting && { model: setting },
    refusal: isUnknown && (isTurn ? /account cannot run that model/ : /model-unavailable/),
    expected: secretsIn([key, entry?.headers, entry?.request]),
    given: {
      agentId: profiles ? "stocked" : "bare",
      config: { models: { providers: entries } },
      provider: chosen,
      model: byCaller || model,
      unresolved: !drawn.keyResolved,
      resolvedApiKey,
      authProfileId: owner && `${owner}:p`,
      // The host narrows the store to the profile that it names.
      authProfileStore: { version: 1, profiles: owner ? { [`${owner}:p`]: profileOf(owner) } : {} },
    },
  }
}

const check = async (drawn) => {
  const { target, pluginConfig, refusal, expected, given } = arrange(drawn)
  for (const name of tokenVariables) vi.stubEnv(name, name === drawn.variable ? secret(github, "variable") : undefined)
  for (const { log, requests } of Object.values(servers)) log.length = requests.length = 0

  const harness = createCopilotAgentHarness({ pluginConfig })
  try {
    const answer = await (calls[drawn.method] ?? turnInFullChat)(harness, given).catch((error) => error.message)
    if (target === github) await harness.loadModelCatalog({ ...given, agentDir: agentDirOf(given.agentId) })

    for (const [provider, { log, requests }] of Object.entries(servers)) {
      const foreign = secretsIn([log, requests]).filter((text) => !text.startsWith(secret(provider, "")))
      expect(foreign, `sent to ${provider}`).toEqual([])
    }
    expect(answer).toMatch(refusal || /^ok$/)
    if (refusal) return
    const { requests } = servers[target]
    if (drawn.method === "memory flush") expect(requests[0].last).toContain("FLUSH")
    expect(requests.length).toBeGreaterThan(0)
    for (const { headers } of requests) expect(secretsIn(headers)).toEqual(expected)
  } finally {
    await harness.dispose()
  }
}

const settings = { key: true, authHeader: true, requestAuth: true }
const usual = { how: "setting", spelling: "plain", alpha: settings, beta: settings, variable: "GH_TOKEN" }

/** So that few draws are enough: each method once, each direction, and each refusal. */
const examples = [
  { chosen: "alpha", named: "beta", method: "turn" },
  { chosen: github, named: "beta", method: "compaction" },
  { chosen: "alpha", named: github, method: "finalizing", spelling: "capitals" },
  { chosen: "beta", named: "alpha", method: "memory flush", how: "caller's copy" },
  { chosen: "beta", named: github, method: "title", profile: "named" },
  { chosen: github, named: "alpha", method: "turn", how: "setting as a string" },
  { chosen: github, named: "alpha", method: "turn", how: "setting as a string", profile: "named" },
  { chosen: github, named: "beta", method: "compaction", how: "setting as a string" },
].map((example) => [{ ...usual, profiles: true, profile: "chosen", keyResolved: false, ...example }])

it("a credential reaches its own provider and no other, whatever is overridden and whichever method is called", () =>
  fc.assert(fc.asyncProperty(anyCase, check), {
    examples,
    numRuns: draws(11, 40),
    endOnFailure: true,
  }))
