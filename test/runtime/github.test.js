// What GitHub says of a token, an account or a client, and the network on the way there.
import { it, onTestFinished } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { execFileSync } from "node:child_process"
import { copyFileSync, mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { afterAll, describe, expect } from "vitest"
import { proxyFor } from "../../src/domain/account/proxy.ts"
import { attempt, layer, models } from "../../src/index.ts"
import { user } from "../support/core.js"
import { makeCertificates, startProxy, startTlsFront } from "../support/network.js"
import { freePort, scratch } from "../support/system.js"
import { over, says, status, subscription, useRudeServer } from "./rude.js"
import { makeWorld, waitFor } from "./world.js"

const test = useRudeServer({
  shareRuntime: true,
  models: [
    { id: "gpt-4.1", wire: "completions" },
    { id: "gpt-4o", wire: "completions", model_picker_enabled: false },
  ],
})
const once = over("completions", subscription)

describe("GitHub's refusal", () => {
  const classic =
    "checking third-party user token: bad request: Personal Access Tokens are not supported for this endpoint"
  const cases = {
    "of a classic token": [
      status(400, classic),
      "auth",
      /not supported for this endpoint.*fine-grained.*Copilot Requests/,
    ],
    "by a policy": [
      status(403, "unauthorized: not authorized to use this Copilot feature"),
      "auth",
      /owner of the organization.*Copilot CLI/,
    ],
    "for want of a payer": [
      status(402, { error: { code: "billing_not_configured", message: "Choose one." } }),
      "quota",
      /Choose one.*who pays/,
    ],
    "of an old client": [status(466, ""), "rejected", /466.*Update openclaw-copilot-effect/],
  }
  const expectAdvice = (error, [, reason, advice]) => {
    expect([error.reason, error.message]).toEqual([reason, expect.stringMatching(advice)])
    expect(error.message).not.toMatch(/[{}]/)
  }
  let accounts = 0
  const refusedAt = (refusedTokens, where, refuse) => {
    const token = `made-up-${++accounts}`
    refusedTokens.set(token, (response, path) => path === where && refuse(response))
    return user(token)
  }

  for (const [what, expected] of Object.entries(cases)) {
    test(`${what} says what to do, in a model call`, subscription, function* (open) {
      const chat = open(expected[0])
      expectAdvice(yield* Effect.flip(chat.say()), expected)
      expect(chat.requests).toHaveLength(1)
    })

    for (const [where, model] of [
      ["/models", "completions"],
      ["/auto", "auto"],
    ]) {
      test(`${what} says what to do, at ${where}`, once, function* (open, { refusedTokens }) {
        const credential = refusedAt(refusedTokens, where, expected[0])
        expectAdvice(yield* Effect.flip(open().say("go", { model, credential })), expected)
        expect((yield* open(says("ok")).say()).text).toBe("ok")
      })
    }
  }

  test("of the list names the policy, whatever its words", once, function* (_, { refusedTokens }) {
    const credential = refusedAt(refusedTokens, "/models", status(403, { message: "Forbidden" }))
    expectAdvice(yield* Effect.flip(models({ credential })), cases["by a policy"])
  })
})

test("a model that GitHub lists and the runtime does not is refused with the cause", once, function* (open) {
  const refusal = (model) => Effect.map(Effect.flip(open().say("go", { model })), ({ detail }) => detail)
  expect(yield* refusal("GPT-4.1")).toContain('GitHub lists "gpt-4.1", but the Copilot runtime has retired that model')
  expect(yield* refusal("gpt-0")).toContain("has no model")
})

test("an abort closes the request, before its first byte or after", subscription, function* (open) {
  for (const begin of [() => undefined, (response) => response.writeHead(200).write(": ping\n\n")]) {
    const responses = []
    const turn = yield* Effect.forkChild(open((response) => (begin(response), responses.push(response))).say())
    yield* waitFor(() => responses.length > 0)
    yield* Fiber.interrupt(turn)
    yield* waitFor(() => responses[0].destroyed)
  }
})

test("the token follows no redirect", subscription, function* (open) {
  const chat = open((response, { url }) => response.writeHead(307, { location: url }).end())
  expect([(yield* Effect.flip(chat.say())).message, chat.requests.length]).toEqual([
    expect.stringContaining("redirect"),
    1,
  ])
})

describe("behind a company's proxy and CA", () => {
  const folder = scratch("network")
  afterAll(() => rmSync(folder, { recursive: true }))
  const certificates = makeCertificates(folder, "company")
  const hashed = join(folder, "hashed")
  mkdirSync(hashed)
  copyFileSync(certificates.caFile, join(hashed, "company.pem"))
  execFileSync("openssl", ["rehash", hashed])
  const password = "made-up p@ss/word"

  /** `settingsFor` is given the proxy's address without a login, and with one. */
  const inCompany = (settingsFor, body) => () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const front = yield* Effect.promise(() => startTlsFront(world.model.url, certificates))
      const proxy = yield* Effect.promise(() => startProxy([front.port], `ann:${password}`))
      onTestFinished(() => [front.close(), proxy.close()])
      const url = `https://localhost:${front.port}`
      const bare = proxy.url.slice("http://".length)
      const given = yield* Effect.promise(async () =>
        settingsFor({ bare, withLogin: `http://ann:${encodeURIComponent(password)}@${bare}` }),
      )
      const environment = {
        ...world.options.environment,
        COPILOT_API_URL: url,
        COPILOT_DEBUG_GITHUB_API_URL: url,
        ...given,
      }
      const turn = attempt({ prompt: "go", model: "scripted" })
      yield* Effect.provide(
        Effect.gen(() => body({ turn, proxy, front, ...world })),
        layer({ ...world.options, environment }),
      )
    }).pipe(Effect.scoped)

  const trusted = { NODE_EXTRA_CA_CERTS: certificates.caFile }

  for (const [name, settingsFor] of Object.entries({
    "HTTPS_PROXY and NODE_EXTRA_CA_CERTS": ({ withLogin }) => ({ HTTPS_PROXY: withLogin, ...trusted }),
    "https_proxy with no scheme, and SSL_CERT_FILE": ({ withLogin }) => ({
      https_proxy: ` ${withLogin.slice(7)}/ `,
      SSL_CERT_FILE: certificates.caFile,
    }),
    "HTTP_PROXY and SSL_CERT_DIR": ({ withLogin }) => ({ HTTP_PROXY: withLogin, SSL_CERT_DIR: hashed }),
    ALL_PROXY: ({ withLogin }) => ({ ALL_PROXY: withLogin, ...trusted }),
  })) {
    it.live(
      `a turn passes with ${name}`,
      inCompany(settingsFor, function* ({ turn, last, proxy, front }) {
        expect((yield* turn).text).toBe("ok")
        expect([last().headers.authorization, front.connections()]).toEqual(["Bearer made-up", proxy.asked.length])
        expect(last().headers["proxy-authorization"]).toBeUndefined()
      }),
    )
  }

  it.live(
    "a host in NO_PROXY is reached directly",
    inCompany(
      ({ withLogin }) => ({ HTTPS_PROXY: withLogin, NO_PROXY: "a, LocalHost", ...trusted }),
      function* ({ turn, proxy }) {
        expect([(yield* turn).text, proxy.asked]).toEqual(["ok", []])
      },
    ),
  )

  for (const [what, settingsFor, words] of [
    [
      "a CA that is not trusted",
      ({ withLogin }) => ({ HTTPS_PROXY: withLogin }),
      /certificate is not trusted.*NODE_EXTRA_CA_CERTS/,
    ],
    [
      "a CA's file that is missing",
      ({ withLogin }) => ({ HTTPS_PROXY: withLogin, NODE_EXTRA_CA_CERTS: join(folder, "no") }),
      /NODE_EXTRA_CA_CERTS does not name a readable/,
    ],
    [
      "a wrong password",
      ({ bare }) => ({ HTTPS_PROXY: `http://ann:made-up-wrong@${bare}`, ...trusted }),
      /proxy 127.* did not accept the login.*HTTPS_PROXY/,
    ],
    [
      "a proxy that is down",
      async () => ({ HTTPS_PROXY: `http://ann:made-up-wrong@127.0.0.1:${await freePort()}` }),
      /through the proxy.*ECONNREFUSED.*HTTPS_PROXY/,
    ],
  ]) {
    it.live(
      `${what} is named, without the password`,
      inCompany(settingsFor, function* ({ turn, model }) {
        const { message } = yield* Effect.flip(turn)
        expect(message).toMatch(words)
        expect([message, model.log]).toEqual([expect.not.stringContaining("made-up"), []])
      }),
    )
  }
})

it.each([
  ["*", true],
  ["githubcopilot.com", true],
  ["x,.GitHubCopilot.com", true],
  ["*.githubcopilot.com:443", true],
  ["githubcopilot.com:8443", false],
  ["copilot.com, ,", false],
])("NO_PROXY=%s exempts GitHub's API: %s", (list, isExempt) => {
  const chosen = proxyFor(new URL("https://api.githubcopilot.com/models"), { HTTPS_PROXY: "proxy:1", NO_PROXY: list })
  expect(chosen.success?.host).toBe(isExempt ? undefined : "proxy:1")
})
