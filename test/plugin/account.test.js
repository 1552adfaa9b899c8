// What the plugin makes of GitHub's real plans and models, and of an enterprise's profile.
import { upsertAuthProfile } from "openclaw/plugin-sdk/provider-auth"
import { readSessionTranscriptEvents } from "openclaw/plugin-sdk/session-transcript-runtime"
import { describe, expect, it, vi } from "vitest"
import { tiered } from "../support/account.js"
import { runtimesUnder } from "../support/linux.js"
import { call } from "../support/script.js"
import { until } from "../support/system.js"
import { agentDirOf, calls, on, paramsOf, startSubscriber as start } from "./calls.js"

const config = { agents: { defaults: { model: "github-copilot/auto" } } }
const resetsAt = new Date("2031-03-17")
const asOwner = { config, sessionKey: "agent:main:main", channel: "lab", senderIsOwner: true }
const ownersTurn = { trigger: "user", senderIsOwner: true, chatType: "direct", messageProvider: "webchat" }

describe("a seat in an organization's pool", () => {
  const pooled = ["Account: 2,645 credits used", "No budget of its own, resets 17 Mar 2031"]
  const budget = [
    "Account: 2,645 of 15,000 credits used (17%)",
    "Left of its own budget: 12,355 credits, resets 17 Mar 2031",
  ]
  const [open, empty] = ["it may go on", "it cannot go on, because the pool is empty"]

  it.each([
    ["open", Infinity, pooled, open],
    ["empty", Infinity, pooled, empty],
    ["open", 15_000, budget, open],
    ["empty", 15_000, budget, empty],
  ])(
    "that is %s, with a budget of %d, is shown as such, and keeps its reserve",
    async (pool, allowed, lines, state) => {
      const { answerCommand, harness } = await start({ reservePercent: 10 }, { pool, allowed, used: 2645, resetsAt })
      const { text } = await answerCommand(asOwner)
      const pace =
        allowed === Infinity ? [] : [expect.stringMatching(/^(At this pace it runs out on |The allowance is used up)/)]
      const ending = [...lines, `A seat in its organization's pool: ${state}`, ...pace]
      expect(text.split("\n").slice(-ending.length)).toEqual(ending)
      const job = await calls.turn(harness, on("thrifty", { trigger: "cron" })).catch(({ message }) => message)
      expect(job).toMatch(pool === "open" ? /^ok$/ : /background turn did not run/)
    },
  )

  const noticesAfterTurn = async (harness, agentId) => {
    const params = await paramsOf(on("thrifty", { ...ownersTurn, agentId }))
    const error = await harness.runAttempt(params).catch((thrown) => thrown)
    const texts = async () =>
      (await readSessionTranscriptEvents(params)).map(({ message }) => message?.content[0]?.text)
    return { error, notice: await until(async () => (await texts()).find((text) => text?.startsWith("Copilot:"))) }
  }

  it("has its owner warned at 80% of its own budget", async () => {
    const { harness } = await start({}, { pool: "open", allowed: 15_000, used: 12_500 })
    expect((await noticesAfterTurn(harness, "budgeted")).notice).toMatch(/^Copilot: 80%[^]*of its own budget/)
  })

  it("has its owner told when the pool is empty, and who can help", async () => {
    const { harness } = await start({}, { pool: "empty", allowed: Infinity, used: 8190 })
    const { error, notice } = await noticesAfterTurn(harness, "stopped")
    expect(notice).toMatch(/8,190 credits used[^]*the pool is empty/)
    expect(error.userMessage).toContain("ask the organization's owner")
  })

  it("has a runaway turn ended at the cap", async () => {
    const { harness, server } = await start({ maxCreditsPerTurn: 10 }, { pool: "open", allowed: Infinity })
    server.play([{ ...call("read"), credits: 6 }])
    await expect(calls.turn(harness, on("thrifty"))).rejects.toThrow("maxCreditsPerTurn")
  })
})

it.each([
  ["credits", false],
  ["premium-requests", true],
])("a used-up plan of %s is pointed to a model that costs nothing: %s", async (unit, advised) => {
  const { harness } = await start({}, { unit, used: 1500 })
  const { userMessage } = await calls.turn(harness, on("thrifty", { senderIsOwner: true })).catch((error) => error)
  expect([userMessage.includes("used up"), userMessage.includes("costs nothing")]).toEqual([true, advised])
})

it.each([
  [undefined, 20_000, ["Up to 20k tokens", 'Up to 93.6k with contextTier "long_context"']],
  ["long_context", 93_600, ["Up to 93.6k tokens, by contextTier", "Past 20k"]],
])(
  "with contextTier %s, the prices, the picker and a turn have a limit of %d",
  async (contextTier, limit, [first, second]) => {
    const { answerCommand, harness, server } = await start(contextTier && { contextTier })
    server.addModel(tiered)
    const { text } = await answerCommand({ ...asOwner, args: "models" })
    expect(text).toContain("auto: billed as the model that it picks, less 10% on a paid plan")
    expect(text).toContain(
      [
        `${tiered.id}: in 500, cached 50, cache write 625, out 2,500`,
        first,
        `${second}: in 1,000, cached 100, cache write 1,250, out 3,750`,
      ].join("\n"),
    )
    const rows = await harness.loadModelCatalog({ config, agentId: "main", agentDir: agentDirOf("main") })
    expect(rows.find(({ id }) => id === tiered.id).contextTokens).toBe(limit)

    const sessionKey = `agent:main:tier-${limit}`
    await calls.turn(harness, on(tiered.id, { sessionKey }))
    expect((await answerCommand({ ...asOwner, sessionKey })).text).toContain(` of ${limit / 1000}k tokens`)
  },
)

it.each(Object.keys(calls))("on the Free plan, auto serves for a %s", async (name) => {
  const { harness } = await start({}, { free: true, allowed: 200 })
  expect(await calls[name](harness, on("auto"))).toContain("ok")
})

it("an owner in a group is not told which models the account has", async () => {
  const { harness } = await start({})
  const turn = calls.turn(harness, on("gpt-4.1", { senderIsOwner: true, chatType: "group" }))
  expect(await turn.catch(({ userMessage }) => userMessage)).not.toContain("thrifty")
})

describe("an oauth profile of an enterprise", () => {
  const prefix = "openclaw-github-copilot-oauth:v1:"
  const keyFor = (githubDomain) => prefix + JSON.stringify({ token: "made-up-oauth", githubDomain })
  const withDomain = (githubDomain) => ({ models: { providers: { "github-copilot": { params: { githubDomain } } } } })

  /** The token that the model was sent, and the host that the runtime was given. */
  const sentBy = async ({ harness, server }, given) => {
    await calls.turn(harness, on("thrifty", { authProfileId: "github-copilot:work", ...given }))
    const [{ env }] = runtimesUnder(agentDirOf(given.agentId ?? "main"))
    return [server.requests.at(-1).headers.authorization, env.COPILOT_GH_HOST]
  }

  it("is read through OpenClaw's own lookup", async () => {
    const token = "made-up-oauth"
    upsertAuthProfile({
      profileId: "github-copilot:work",
      credential: {
        type: "oauth",
        provider: "github-copilot",
        access: token,
        refresh: token,
        expires: 8e15,
        enterpriseUrl: "https://Acme.ghe.com/",
      },
      agentDir: agentDirOf("enterprise"),
    })
    expect(await sentBy(await start({}), { agentId: "enterprise" })).toEqual(["Bearer made-up-oauth", "acme.ghe.com"])
  })

  it.each([
    ["", "acme.ghe.com", "acme.ghe.com"],
    ["", "github.com", undefined],
    [" First.GHE.com ", "acme.ghe.com", "first.ghe.com"],
  ])("ranks below the variable %j, and above the config: %s", async (variable, ofProfile, host) => {
    const plugin = await start({})
    vi.stubEnv("COPILOT_GITHUB_DOMAIN", variable)
    const given = { resolvedApiKey: keyFor(ofProfile), config: withDomain("config.ghe.com") }
    expect(await sentBy(plugin, given)).toEqual(["Bearer made-up-oauth", host])
  })

  it("of github.com is not sent to the host that is set for gh", async () => {
    vi.stubEnv("GH_HOST", "other.ghe.com")
    const given = { resolvedApiKey: "made-up-oauth" }
    expect(await sentBy(await start({}), given)).toEqual(["Bearer made-up-oauth", "github.com"])
  })

  it("does not lend its domain to another token", async () => {
    const given = {
      resolvedApiKey: keyFor("acme.ghe.com"),
      gitHubToken: "made-up-given",
      profileId: "p",
      profileVersion: "1",
    }
    expect(await sentBy(await start({}), given)).toEqual(["Bearer made-up-given", undefined])
  })

  it.each([
    ...["example.test", "acme.ghe.com.example.test", "a.b.ghe.com", "example.test/x.ghe.com"].map((domain) => [
      { resolvedApiKey: keyFor(domain) },
      /not sent to .* Sign in again/,
    ]),
    [{ resolvedApiKey: `${prefix}{"token":"made-up-oauth"` }, /has no usable token/],
    [{ resolvedApiKey: "made-up-oauth", config: withDomain("example.test") }, /Correct models.providers/],
  ])("is refused before anything is sent: %j", async (given, cause) => {
    const plugin = await start({})
    const { message } = await sentBy(plugin, given).catch((error) => error)
    expect([message, plugin.server.log]).toEqual([expect.stringMatching(cause), []])
    expect(message).not.toContain("made-up")
  })
})
