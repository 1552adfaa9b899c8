// A subscription in a gateway behind a company's proxy, which wants a password, and its CA.
import { rmSync } from "node:fs"
import { afterAll, expect, it } from "vitest"
import { packPlugin } from "../../scripts/pack.js"
import { makeCertificates, startProxy, startTlsFront } from "../support/network.js"
import { call } from "../support/script.js"
import { scratch } from "../support/system.js"
import { useFreshHome } from "./fresh.js"

const fresh = useFreshHome({ COPILOT_GITHUB_TOKEN: "made-up-token" })
const folder = scratch("company")
const certificates = makeCertificates(folder, "company")
let front, proxy

afterAll(() => {
  for (const server of [front, proxy]) server?.close()
  rmSync(folder, { recursive: true })
})

it("a CA that is not trusted is named in the chat and by the doctor", async () => {
  await fresh.openclaw.install(`npm-pack:${packPlugin(folder)}`)
  front = await startTlsFront(fresh.model.url, certificates)
  proxy = await startProxy([front.port], "ann:made-up p@ss")
  const github = `https://localhost:${front.port}`
  Object.assign(fresh.openclaw.env, {
    COPILOT_API_URL: github,
    COPILOT_DEBUG_GITHUB_API_URL: github,
    HTTPS_PROXY: proxy.url.replace("//", "//ann:made-up%20p%40ss@"),
  })
  await fresh.start()
  const cause = /certificate is not trusted[^]*NODE_EXTRA_CA_CERTS/
  expect((await fresh.chat.send("hello")).error).toMatch(cause)
  await fresh.stop()
  expect((await fresh.openclaw.run(["copilot", "doctor", "--live"])).stdout).toMatch(cause)
})

it("once it is trusted, a turn passes through the proxy", async () => {
  fresh.openclaw.env.NODE_EXTRA_CA_CERTS = certificates.caFile
  await fresh.start()
  fresh.model.play([call("read", { path: "note.txt" }), "It says hello."])
  expect((await fresh.chat.send("again")).text).toBe("It says hello.")
  expect([fresh.last().headers.authorization, front.connections()]).toEqual([
    "Bearer made-up-token",
    // The proxy turns away what OpenClaw itself asks of GitHub.
    proxy.asked.filter((target) => target.endsWith(`:${front.port}`)).length,
  ])
  expect(fresh.openclaw.log()).not.toContain("made-up")
})

it.each([
  [400, "Personal Access Tokens are not supported for this endpoint", /fine-grained/],
  [402, "billing_not_configured", /who pays/],
  [466, "Too old.", /Update openclaw-copilot-effect/],
])("the owner is told what to do about %i %s, and the next turn runs", async (status, message, advice) => {
  fresh.model.play([{ error: { status, message } }, "ok"])
  expect((await fresh.chat.send("hello")).error).toMatch(advice)
  expect((await fresh.chat.send("hello")).text).toBe("ok")
})
