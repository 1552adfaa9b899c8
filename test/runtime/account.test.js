// The shapes in which GitHub really describes models and plans, on the real runtime.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { attempt, compact, models, quota } from "../../src/index.ts"
import { pricedModels, sumOf, tiered } from "../support/account.js"
import { plainTool, user } from "../support/core.js"
import { png } from "../support/images.js"
import { logIn } from "../support/login.js"
import { makeCertificates, startTlsFront } from "../support/network.js"
import { call, conversationIn, isSummaryRequest, prose } from "../support/script.js"
import { root } from "../support/system.js"
import { onOwnRuntime } from "./world.js"

const tools = [plainTool("work")]

/** A test on an account with this plan. `say` and `summarize` put each charge in `charges`. */
const onPlan = (plan, body, settings) =>
  onOwnRuntime({ models: [...pricedModels, tiered], settings }, function* (world) {
    world.model.bill({ unit: "credits", allowed: 1500, ...plan })
    world.model.play((request) => (isSummaryRequest(request) ? "THE-SUMMARY" : "ok"))
    const charges = []
    const onCharge = (charge) => Effect.sync(() => charges.push(charge))
    const say = (prompt, more) => attempt({ conversation: "c", prompt, onCharge, ...more })
    const summarize = (more) => compact({ conversation: "c", onCharge, ...more })
    const lookups = () => world.model.log.filter(({ url }) => url === "/copilot_internal/user")
    yield* body({ ...world, charges, say, summarize, lookups })
  })

describe("a model with two price tiers", () => {
  /** Each turn has about a quarter of the default tier's limit. */
  const longChat = (say, input) =>
    Effect.forEach([0, 1, 2, 3, 4, 5], (turn) => say(`TURN-${turn} ${prose(5000, turn)}`, input))
  const forgetful = ({ requests }) =>
    requests.filter((request) => !/TURN-0|THE-SUMMARY/.test(conversationIn(request))).length

  it.live(
    "is listed with the limit and the prices of each",
    onPlan({}, function* () {
      const { promptLimit, prices, longContext } = tiered
      expect((yield* models()).find(({ id }) => id === tiered.id)).toMatchObject({ promptLimit, prices, longContext })
    }),
  )

  it.live.each([tiered.id, "auto"])("has a long chat summarized within the default tier, as %s", (id) =>
    onPlan({}, function* ({ say, model, charges }) {
      model.chooseForAuto(tiered.id)
      yield* longChat(say, { model: id })
      expect(model.requests.some(isSummaryRequest)).toBe(true)
      expect(forgetful(model)).toBe(0)
      expect(charges.at(-1).promptLimit).toBe(tiered.promptLimit)
    })(),
  )

  it.live.each([tiered.id, "auto"])("keeps it whole with contextTier, and loses nothing when that goes, as %s", (id) =>
    onPlan({}, function* ({ say, model, charges, last }) {
      model.chooseForAuto(tiered.id)
      yield* longChat(say, { model: id, contextTier: "long_context" })
      expect(conversationIn(last()).match(/TURN-\d/g)).toHaveLength(6)
      expect(charges.at(-1).promptLimit).toBe(tiered.longContext.promptLimit)

      yield* say("And now?", { model: id })
      expect(conversationIn(last())).toContain("THE-SUMMARY")
      expect(forgetful(model)).toBe(0)
    })(),
  )
})

describe("a plan that has only auto", () => {
  const free = { free: true, allowed: 200, used: 18 }

  it.live(
    "runs turns with a tool and an image, summarizes them, and goes on",
    onPlan(free, function* ({ say, summarize, model, last }) {
      model.play([call("work"), "done", "THE-SUMMARY", "ok"])
      expect((yield* say("look", { tools, images: [png()] })).text).toBe("done")
      expect(last().messages[0].images).toBe(1)
      expect((yield* summarize()).summary).toContain("THE-SUMMARY")
      yield* say("again")
      expect(conversationIn(last())).toContain("THE-SUMMARY")
      expect((yield* quota()).allowance).toMatchObject({ allowed: 200, used: expect.closeTo(18 + sumOf(model.bills)) })
    }),
  )

  it.live(
    "has a long chat summarized by itself",
    onPlan(free, function* ({ say, model, last }) {
      model.chooseForAuto(tiered.id)
      for (const turn of [0, 1, 2, 3, 4, 5]) yield* say(`TURN-${turn} ${prose(5000, turn)}`)
      expect(conversationIn(last())).toContain("THE-SUMMARY")
    }),
  )

  it.live(
    "lists auto alone, and says so to a turn that names another model",
    onPlan(free, function* ({ say }) {
      expect(yield* models()).toMatchObject([{ id: "auto", vision: true }])
      expect((yield* Effect.flip(say("hi", { model: "thrifty" }))).message).toContain("The account has: auto")
    }),
  )
})

describe("a seat in an organization's pool", () => {
  const budget = { allowed: 15_000, used: 2645, left: 12_355 }

  it.live.each([
    [{ pool: "open", allowed: Infinity }, undefined, true],
    [{ pool: "empty", allowed: Infinity }, undefined, false],
    [{ pool: "open", allowed: 15_000 }, budget, true],
    [{ pool: "empty", allowed: 15_000 }, budget, false],
  ])("gives what it has used, its budget and whether it may go on: %j", ([plan, allowance, mayGoOn]) =>
    onPlan({ ...plan, used: 2645 }, function* ({ say }) {
      const account = yield* quota()
      expect([account.allowance, account.pool]).toEqual([allowance, { used: 2645, mayGoOn }])
      expect((yield* Effect.result(say("hi"))).failure?.reason).toBe(mayGoOn ? undefined : "quota")
    })(),
  )

  it.live(
    "is asked about with its own token, also that of a login",
    onPlan({ pool: "open", allowed: Infinity, used: 7 }, function* ({ home, lookups }) {
      logIn(home, "made-up-login")
      for (const credential of [user("made-up-given"), { useLoggedInUser: true }])
        expect((yield* quota({ credential })).pool.used).toBe(7)
      const ours = lookups().filter(({ headers }) => headers["user-agent"] === "openclaw-copilot-effect")
      expect(ours.map(({ headers }) => headers.authorization)).toEqual(["Bearer made-up-given", "Bearer made-up-login"])
    }),
  )

  // Node reads these once, so the app is a process of its own.
  it.live.each(["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"])("is asked about behind a private CA in %s", (name) =>
    onPlan({ pool: "open", allowed: Infinity, used: 7 }, function* ({ home, model, options }) {
      const certificates = makeCertificates(home, "company")
      const front = yield* Effect.acquireRelease(
        Effect.promise(() => startTlsFront(model.url, certificates)),
        ({ close }) => Effect.sync(close),
      )
      const github = { COPILOT_DEBUG_GITHUB_API_URL: `https://localhost:${front.port}`, [name]: certificates.caFile }
      const app = `import { Effect } from "effect"; import { layer, quota } from "./src/index.ts"
        console.log((await Effect.runPromise(Effect.provide(quota(), layer()))).pool.used)`
      const { stdout } = yield* Effect.promise(() =>
        promisify(execFile)(process.execPath, ["--eval", app], {
          cwd: root,
          env: { ...options.environment, ...github },
        }),
      )
      expect(stdout.trim()).toBe("7")
    })(),
  )
})

it.live.each(["thrifty", "gpt-5.4", "claude-opus-4.6"])(
  "a write to the cache is counted, in a summary too, on %s",
  (id) =>
    onPlan({}, function* ({ say, summarize, model, charges }) {
      model.play([{ text: "ok", usage: { input: 1000, cached: 100, written: 300, output: 5 } }])
      yield* say("hi", { model: id })
      yield* summarize({ model: id })
      const usage = { input: 600, cacheRead: 100, cacheWrite: 300, output: 5 }
      expect(charges).toMatchObject([false, true].map((summary) => ({ summary, usage })))
    })(),
)

describe("a change of plan", () => {
  const [requests, credits] = [
    { unit: "premium-requests", allowed: 300 },
    { unit: "credits", allowed: 1500 },
  ]

  it.live.each([
    [requests, credits],
    [requests, { ...credits, allowed: 300, quotaInReplies: false }],
    [credits, requests],
  ])("is billed in its own unit from the first call on: %j", ([before, after]) =>
    onPlan(before, function* ({ say, model, charges }) {
      yield* say("one", { model: "thrifty" })
      model.bill(after)
      for (const prompt of ["two", "three"]) yield* say(prompt, { model: "thrifty" })
      expect(charges.map(({ billed }) => billed.unit)).toEqual([before.unit, after.unit, after.unit])
      expect(sumOf(charges.slice(1).map(({ billed }) => billed))).toBe(sumOf(model.bills))
    })(),
  )

  it.live(
    "from Free brings the new plan's models",
    onPlan({ free: true, allowed: 200 }, function* ({ say, model }) {
      yield* say("one")
      model.bill(credits)
      expect((yield* say("two", { model: "thrifty" })).model).toBe("thrifty")
    }),
  )

  it.live(
    "is not asked about while the replies fit the plan",
    onPlan(credits, function* ({ say, lookups }) {
      yield* say("one")
      const before = lookups().length
      for (const prompt of ["two", "three"]) yield* say(prompt)
      expect(lookups()).toHaveLength(before)
    }),
  )
})

// The runtime tries a WebSocket only in a turn that has tools.
it.live(
  "a model that offers WebSocket is called over HTTP",
  onPlan({}, function* ({ say, model }) {
    model.chooseForAuto("gpt-5.4")
    for (const id of ["gpt-5.4", "auto"]) yield* say("hi", { model: id, tools })
    expect(model.log.filter(({ headers }) => headers.upgrade)).toEqual([])
  }),
)
