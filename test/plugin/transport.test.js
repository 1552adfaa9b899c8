import { createServer } from "node:http"
import { gzipSync } from "node:zlib"
import { afterAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest"
import { makeHarness } from "../../src/openclaw/harness.ts"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { listen, makeCertificates, startProxy, startTlsFront } from "../support/network.js"
import { eventsOf, frameOf } from "../support/wires.js"
import { calls } from "./calls.js"

const model = await startModelServer(["ok"])
const certificates = makeCertificates(process.env.HOME, "company")
const { ca, cert, key } = certificates
const front = await startTlsFront(model.url, certificates)
const mutualFront = await startTlsFront(model.url, certificates, { mutual: true })
const plainPort = Number(new URL(model.url).port)
const [proxy, otherProxy] = [await startProxy([front.port, plainPort]), await startProxy([front.port])]

const useEnvironment = (values) => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined)
  for (const [name, value] of Object.entries(values)) vi.stubEnv(name, value)
}

const acquireLocalService = vi.fn()
const { harness } = makeHarness({}, acquireLocalService)

afterAll(async () => {
  await harness.dispose()
  for (const server of [front, mutualFront, proxy, otherProxy, model]) await server.close()
})
beforeEach(() => {
  useEnvironment({})
  acquireLocalService.mockReset()
  model.play(["ok"])
  model.requests.length = proxy.asked.length = otherProxy.asked.length = 0
})

const on = ({ request, ...entry }) => ({
  model: { provider: "mine", id: "m", cost: {} },
  config: {
    models: {
      providers: {
        mine: {
          api: "openai-completions",
          baseUrl: `${model.url}/v1`,
          apiKey: "made-up-key",
          models: [],
          request: { allowPrivateNetwork: true, ...request },
          ...entry,
        },
      },
    },
  },
})
const secure = `127.0.0.1:${front.port}`
const through = ({ url }) =>
  on({ baseUrl: `https://${secure}/v1`, request: { proxy: { mode: "explicit-proxy", url, tls: { ca } } } })

describe.each(Object.entries(calls))("%s", (_, call) => {
  it("goes through request.proxy", async () => {
    expect(await call(harness, through(proxy))).toBe("ok")
    expect(proxy.asked).toEqual([secure])
  })

  it("holds the local service for as long as it calls the model", async () => {
    const steps = []
    acquireLocalService.mockImplementation(async ({ providerId }) => {
      steps.push(`start ${providerId}`)
      return { release: () => steps.push("release") }
    })
    model.play(() => (steps.push("call"), "ok"))
    await call(harness, on({ localService: { command: "/made-up" } }))
    expect(steps).toEqual(["start mine", "call", "release"])
  })
})

it.each(["turn", "compaction"])("a timeoutSeconds below stallTimeoutSeconds ends a silent %s", async (name) => {
  model.play(() => new Promise(() => undefined))
  await expect(calls[name](harness, on({ timeoutSeconds: 1 }))).rejects.toThrow(
    /sent nothing (for 1 seconds|within its timeoutSeconds)/,
  )
  expect(model.requests.length).toBeLessThan(2)
})

it("a reply that keeps coming may take longer than timeoutSeconds", async () => {
  // The limit goes by the date, which here moves only while the model writes.
  vi.useFakeTimers({ toFake: ["Date"] })
  onTestFinished(() => vi.useRealTimers())
  const beforeDelta = async () => vi.setSystemTime(Date.now() + 220)
  model.play([{ text: Array(20).fill("a"), beforeDelta, pauseMillis: 220 }])
  expect(await calls.turn(harness, on({ timeoutSeconds: 2 }))).toBe("a".repeat(20))
  expect(model.requests).toHaveLength(1)
})

it("request.tls gives the CA and the client's certificate", async () => {
  const given = on({ baseUrl: `https://127.0.0.1:${mutualFront.port}/v1`, request: { tls: { ca, cert, key } } })
  expect(await calls.turn(harness, given)).toBe("ok")
})

it("a changed proxy takes effect in a chat that is under way", async () => {
  const chat = { sessionId: "under-way", sessionKey: "agent:main:under-way" }
  for (const each of [proxy, otherProxy]) await calls.turn(harness, { ...through(each), ...chat })
  expect([proxy.asked, otherProxy.asked]).toEqual([[secure], [secure]])
})

it.each(["HTTP_PROXY", "http_proxy"])("the runtime's requests to the plugin stay out of %s", async (name) => {
  // The runtime takes its environment as it starts.
  const { harness: cold } = makeHarness({})
  onTestFinished(() => cold.dispose())
  useEnvironment({ [name]: proxy.url, NO_PROXY: "localhost" })
  expect(await calls.turn(cold, on({ baseUrl: `http://localhost:${plainPort}/v1` }))).toBe("ok")
  expect(proxy.asked).toEqual([])
})

it("the environment's proxy carries the request, unless NO_PROXY names the host", async () => {
  useEnvironment({ HTTP_PROXY: proxy.url, NO_PROXY: "localhost" })
  for (const host of ["localhost", "127.0.0.1"])
    expect(await calls.turn(harness, on({ baseUrl: `http://${host}:${plainPort}/v1` }))).toBe("ok")
  expect(proxy.asked).toEqual([`127.0.0.1:${plainPort}`])
})

it("a gzipped reply is read", async () => {
  const frames = eventsOf("completions", [{ text: "ok" }]).map(frameOf)
  const zipping = await listen(
    createServer((_, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(frames.join(""))),
    ),
  )
  onTestFinished(zipping.close)
  expect(await calls.turn(harness, on({ baseUrl: `http://127.0.0.1:${zipping.port}` }))).toBe("ok")
})

it.each(["101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket", "099 Odd"])(
  "the status %j fails one call, and not the gateway",
  async (line) => {
    let asked = 0
    const frames = eventsOf("completions", [{ text: "ok" }]).map(frameOf)
    const odd = await listen(
      createServer((_, response) =>
        asked++ === 0 ? response.socket.end(`HTTP/1.1 ${line}\r\n\r\n`) : response.end(frames.join("")),
      ),
    )
    onTestFinished(odd.close)
    expect([await calls.turn(harness, on({ baseUrl: `http://127.0.0.1:${odd.port}` })), asked]).toEqual(["ok", 2])
  },
)

it("a used-up quota that is told as a 429 reaches the host as one, after one request", async () => {
  model.play([{ error: { status: 429, code: "insufficient_quota", message: "All gone." } }])
  await expect(calls.turn(harness, on({}))).rejects.toMatchObject({
    status: 402,
    message: expect.stringContaining("All gone."),
  })
  expect(model.requests).toHaveLength(1)
})

it("what a model's compat rules out is not sent", async () => {
  const compat = { supportsUsageInStreaming: false, supportsReasoningEffort: false }
  for (const more of [{}, { compat }]) {
    const given = on({})
    await calls.turn(harness, { ...given, thinkLevel: "high", model: { ...given.model, reasoning: true, ...more } })
  }
  expect(model.requests.map(({ body }) => ["stream_options" in body, "reasoning_effort" in body])).toEqual([
    [true, true],
    [false, false],
  ])
})

it.each([302, 307])("a %i redirect is refused, and is followed nowhere", async (status) => {
  const asked = []
  const redirecting = await listen(
    createServer(({ url }, response) => {
      asked.push(url)
      response.writeHead(status, { location: status === 307 ? "/moved" : `${model.url}/elsewhere` }).end()
    }),
  )
  onTestFinished(redirecting.close)
  model.log.length = 0
  await expect(calls.turn(harness, on({ baseUrl: `http://127.0.0.1:${redirecting.port}` }))).rejects.toThrow(
    "answered with a redirect",
  )
  expect([asked, model.log]).toEqual([["/chat/completions"], []])
})

it.each([
  ["insecureSkipVerify", () => ({ request: { tls: { insecureSkipVerify: true } } })],
  ["only HTTPS", () => ({ request: { proxy: { mode: "explicit-proxy", url: proxy.url } } })],
  [
    "allowPrivateNetwork",
    () => ({
      baseUrl: `https://${secure}`,
      request: { allowPrivateNetwork: undefined, proxy: { mode: "explicit-proxy", url: proxy.url } },
    }),
  ],
  ["request.tls.ca", () => ({ request: { tls: { ca: { source: "env", provider: "default", id: "UNRESOLVED" } } } })],
  ["certificate", () => ({ baseUrl: `https://${secure}/v1` })],
])("a refusal says %s, and nothing is sent", async (words, entry) => {
  await expect(calls.turn(harness, on(entry()))).rejects.toThrow(words)
  expect([model.requests, proxy.asked]).toEqual([[], []])
})

it("a local service that does not start is named, without the key, in an error that lets a fallback take over", async () => {
  acquireLocalService.mockRejectedValue(new Error("it exited, and said made-up-key"))
  await expect(calls.turn(harness, on({ localService: { command: "/made-up" } }))).rejects.toMatchObject({
    status: 500,
    message: expect.stringContaining(
      "models.providers.mine.localService did not start: it exited, and said <redacted>",
    ),
  })
})
