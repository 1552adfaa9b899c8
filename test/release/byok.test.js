// BYOK in a gateway of its own: one that has a proxy in its environment, and then the plugin's `model` setting.
import { rmSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest"
import { packPlugin } from "../../scripts/pack.js"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { listen, makeCertificates, publicName, startProxy, startTlsFront } from "../support/network.js"
import { openclawAt } from "../support/openclaw.js"
import { isSummaryRequest, prose } from "../support/script.js"
import { freePort, scratch, until } from "../support/system.js"

const home = scratch("byok")
const [port, servicePort] = [await freePort(), await freePort()]
const [model, elsewhere] = [await startModelServer(["ok"]), await startModelServer(["ok"])]

// The gateway trusts the first CA by its environment, and the second only where a provider names it.
const [trusted, company] = ["trusted", "company"].map((name) => makeCertificates(home, name))
const front = await startTlsFront(model.url, trusted)
const companyFront = await startTlsFront(model.url, company)
const mutualFront = await startTlsFront(model.url, company, { mutual: true })
const [envProxy, ownProxy, nextProxy] = await Promise.all(
  [front, companyFront, companyFront].map((to) => startProxy([to.port])),
)

const redirecting = await listen(
  createServer(({ url }, response) => response.writeHead(307, { location: local(model.url) + url }).end()),
)

const openclaw = openclawAt({
  home,
  port,
  modelUrl: model.url,
  env: {
    HTTPS_PROXY: envProxy.url,
    HTTP_PROXY: envProxy.url,
    NO_PROXY: "localhost",
    NODE_EXTRA_CA_CERTS: trusted.caFile,
    CLIENT_KEY: company.key,
    SECOND_HEADER: "made-up-second-header",
  },
})

const stallSeconds = 5
const slowMillis = (stallSeconds + 2) * 1000
const local = (url) => url.replace("127.0.0.1", "localhost")
const allowPrivateNetwork = true

const settingsWith = (proxy) => ({
  public: { baseUrl: `https://${publicName}:${front.port}/v1`, request: undefined },
  exempt: { baseUrl: `https://localhost:${front.port}/v1` },
  proxied: {
    baseUrl: `https://localhost:${companyFront.port}/v1`,
    request: { allowPrivateNetwork, proxy: { mode: "explicit-proxy", url: proxy.url, tls: { ca: company.ca } } },
  },
  mutual: {
    baseUrl: `https://localhost:${mutualFront.port}/v1`,
    request: {
      allowPrivateNetwork,
      tls: { ca: company.ca, cert: company.cert, key: { source: "env", provider: "default", id: "CLIENT_KEY" } },
    },
  },
  moved: { baseUrl: `http://localhost:${redirecting.port}/v1` },
  patient: { timeoutSeconds: 60 },
  hasty: { timeoutSeconds: 2 },
  service: {
    baseUrl: `http://localhost:${servicePort}/v1`,
    localService: {
      command: process.execPath,
      args: [join(import.meta.dirname, "localService.js"), servicePort, new URL(model.url).port, slowMillis].map(
        String,
      ),

      healthUrl: `http://localhost:${servicePort}/models`,
      idleStopMs: 500,
    },
  },
})

const provider = (runtime, settings) => ({
  baseUrl: `${local(model.url)}/v1`,
  api: "openai-completions",
  apiKey: "made-up-key",
  request: { allowPrivateNetwork },
  agentRuntime: { id: runtime },
  models: [{ id: "m", name: "m" }],
  ...settings,
})

const configure = ({ proxy = ownProxy, override } = {}) => {
  const pairs = Object.entries({ ours: "copilot", builtin: "openclaw" }).flatMap(([side, runtime]) =>
    Object.entries(settingsWith(proxy)).map(([name, settings]) => [`${side}-${name}`, provider(runtime, settings)]),
  )
  const first = provider("copilot", {
    apiKey: undefined,
    authHeader: true,
    headers: { "x-own": "made-up-first-header" },
  })
  const second = provider("copilot", {
    baseUrl: `${local(elsewhere.url)}/v1`,
    apiKey: "made-up-second-key",
    request: { allowPrivateNetwork, headers: { "x-own": { source: "env", provider: "default", id: "SECOND_HEADER" } } },
  })
  openclaw.configure({
    models: { providers: { ...Object.fromEntries(pairs), first, second } },
    agents: {
      defaults: {
        model: "ours-exempt/m",
        models: { "github-copilot/auto": { agentRuntime: { id: "copilot" } } },
        modelPolicy: { allow: [] },
      },
    },
    plugins: {
      entries: { copilot: { enabled: true, config: { stallTimeoutSeconds: stallSeconds, model: override } } },
    },
  })
}

let gateway, client
const boot = async () => {
  gateway = await openclaw.start()
  client = await connect(port)
}
const shutDown = async () => {
  client?.close()
  await gateway?.stop()
}

beforeAll(async () => {
  openclaw.configure({})
  await openclaw.install(`npm-pack:${packPlugin(home)}`)
  configure()
  await openclaw.storeProfile("main", { token: "made-up-github-token" })
  await openclaw.must(["models", "auth", "paste-token", "--provider", "first", "--profile-id", "first:main"], {
    input: "made-up-first-token\n",
  })
  await boot()
})
beforeEach(({ onTestFailed }) => {
  onTestFailed(openclaw.explain)
  for (const server of [model, elsewhere]) {
    server.play(["ok"])
    server.requests.length = server.log.length = 0
  }
  for (const proxy of [envProxy, ownProxy, nextProxy]) proxy.asked.length = 0
})
afterAll(async () => {
  await shutDown()
  for (const server of [front, companyFront, mutualFront, envProxy, ownProxy, nextProxy, redirecting, model, elsewhere])
    await server.close()
  rmSync(home, { recursive: true, force: true })
})

const ask = async (ref) => (await client.chat({ model: ref })).send("hello")
/** The host asks the environment's proxy for other things too. */
const tunnelsOf = ({ asked }) => [...new Set(asked.filter((target) => /^(localhost|127|models\.example)/.test(target)))]

describe.each(["builtin", "ours"])("on the runtime %s", (side) => {
  it.each([
    ["HTTPS_PROXY carries the request", "public", [[`${publicName}:${front.port}`], []]],
    ["NO_PROXY exempts a host", "exempt", [[], []]],
    ["request.proxy carries the request", "proxied", [[], [`localhost:${companyFront.port}`]]],
    ["request.tls gives the CA and the client's certificate", "mutual", [[], []]],
  ])("%s", async (_, name, tunnels) => {
    expect((await ask(`${side}-${name}/m`)).text).toBe("ok")
    expect([envProxy, ownProxy].map(tunnelsOf)).toEqual(tunnels)
  })

  it(`a redirect is ${side === "ours" ? "refused" : "followed"}`, async () => {
    await ask(`${side}-moved/m`)
    expect(model.log.length > 0).toBe(side === "builtin")
  })

  it("a long timeoutSeconds lets a slow model answer", async () => {
    model.play([{ text: "At last.", pauseMillis: slowMillis }])
    expect((await ask(`${side}-patient/m`)).text).toBe("At last.")
    expect(model.requests).toHaveLength(1)
  })

  it("a short timeoutSeconds hangs up on a model that would have answered", async () => {
    model.play([{ text: "Too late.", pauseMillis: (stallSeconds - 1) * 1000 }])
    const run = (await client.chat({ model: `${side}-hasty/m` })).start("hello")
    const outcome = await Promise.race([run.done, until(() => model.requests[0]?.signal.aborted)])
    await run.abort()
    expect(outcome.text).not.toBe("Too late.")
    expect(model.requests[0].signal.aborted).toBe(true)
  })

  it("a localService that is slow to start is waited for, and stopped when idle", async () => {
    expect((await ask(`${side}-service/m`)).text).toBe("ok")
    expect(openclaw.log().split(`starting ${side}-service local service`)).toHaveLength(2)
    await until(() =>
      fetch(`http://127.0.0.1:${servicePort}/models`).then(
        () => false,
        () => true,
      ),
    )
  })
})

const compactAfterTurns = async (chat) => {
  for (const seed of [1, 2]) expect((await chat.send(prose(200, seed))).text).toBe("ok")
  expect(await client.whenIdle("sessions.compact", { key: chat.key })).toMatchObject({ ok: true, compacted: true })
}

it.each([
  ["HTTPS_PROXY", "public", `${publicName}:${front.port}`],
  ["request.tls, whose key is a secret reference", "mutual", `localhost:${mutualFront.port}`],
])("a title and a summary go by %s too", async (_, name, host) => {
  // The host asks for a title only for a chat of the dashboard.
  const key = `agent:main:dashboard:${name}`
  await compactAfterTurns(await client.chat({ model: `ours-${name}/m`, key, labelled: false }))
  await until(() => model.requests.some((request) => request.tools.length === 0 && !isSummaryRequest(request)))
  expect(model.requests.filter(isSummaryRequest)).toHaveLength(1)
  expect(new Set(model.requests.map(({ headers }) => headers.host))).toEqual(new Set([host]))
})

it("a longer timeoutSeconds lets a slow model write its summary", async () => {
  model.play((request) => (isSummaryRequest(request) ? { text: "A summary.", pauseMillis: slowMillis } : "ok"))
  await compactAfterTurns(await client.chat({ model: "ours-patient/m" }))
})

it("a changed request.proxy takes effect in a chat that is under way", async () => {
  const chat = await client.chat({ model: "ours-proxied/m" })
  await chat.send("hello")
  configure({ proxy: nextProxy })
  await until(async () => (await chat.send("again")).text === "ok" && nextProxy.asked.length > 0)
  ownProxy.asked.length = 0
  expect((await chat.send("once more")).text).toBe("ok")
  expect(ownProxy.asked).toEqual([])
})

it("the doctor passes these providers", async () => {
  const { stdout } = await openclaw.run(["copilot", "doctor", "--json"])
  const routes = JSON.parse(stdout).checks.filter(({ name }) => name.startsWith("model ours-"))
  expect(routes.map(({ ok }) => ok)).toEqual(Object.keys(settingsWith(ownProxy)).map(() => true))
})

describe("when the plugin's model setting names another provider", () => {
  beforeAll(async () => {
    await shutDown()
    configure({ override: { provider: " Second ", id: "m" } })
    await boot()
  })

  it("the doctor asks for no GitHub credential, though a subscription model is routed to the plugin", async () => {
    const { stdout } = await openclaw.run(["copilot", "doctor", "--json"])
    expect(JSON.parse(stdout).checks.find(({ name }) => name === "auth").detail).toContain("BYOK needs no")
  })

  it.each(["first/m", "github-copilot/auto"])(
    "the turns and the summary of a chat on %s, which has an auth profile, carry the other's credentials alone",
    async (ref) => {
      await compactAfterTurns(await client.chat({ model: ref }))
      expect(elsewhere.requests).toHaveLength(3)
      for (const { headers } of elsewhere.requests)
        expect(headers).toMatchObject({ authorization: "Bearer made-up-second-key", "x-own": "made-up-second-header" })
      expect(JSON.stringify(elsewhere.log)).not.toMatch(/made-up-(first|github)/)
      expect(JSON.stringify(model.log)).not.toContain("made-up-second")
    },
  )
})
