import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { attempt, compact, models, quota } from "../../src/index.ts"
import { onEachWire, pricedModels, sumOf } from "../support/account.js"
import { onBoth } from "../support/both.js"
import { allAtOnce, plainTool, user } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, isSummaryRequest, prose, toolResultsIn } from "../support/script.js"
import { onOwnRuntime, onRuntime, waitFor } from "./world.js"

const tools = [plainTool("work")]
const resetsAt = new Date("2031-03-17T00:00:00Z")

/** A test on an account with this plan. `say` and `summarize` put each charge in `charges`. */
const onPlan = (plan, body) =>
  onOwnRuntime({ models: pricedModels }, function* (world) {
    world.model.bill({ resetsAt, ...plan })
    const charges = []
    const onCharge = (charge) => Effect.sync(() => charges.push(charge))
    const say = (model, more) => attempt({ conversation: model, model, prompt: prose(400), tools, onCharge, ...more })
    const summarize = (model) => compact({ conversation: model, model, onCharge })
    yield* body({ ...world, charges, say, summarize, billed: () => sumOf(charges.map(({ billed }) => billed)) })
  })

const workThenAnswer = (request) =>
  isSummaryRequest(request) || request.messages.at(-1).role === "tool" ? "done" : call("work")

describe.each(["credits", "premium-requests"])("on a plan that bills %s", (unit) => {
  it.live(
    "turns at once on all three wires, a failure, a stop and summaries add up to the account's own bill",
    onPlan({ unit, allowed: 1500 }, function* ({ model, say, summarize, charges, billed }) {
      model.play(workThenAnswer)
      const results = yield* allAtOnce(onEachWire, (id) => say(id))
      for (const { cost, model: id } of results) {
        const own = sumOf(model.bills.filter((bill) => bill.model === id))
        expect(own).toBeGreaterThan(0)
        expect(unit === "credits" ? cost.nanoAiu / 1e9 : cost.premiumRequests).toBe(own)
      }
      expect(new Set(model.requests.map(({ url }) => url)).size).toBe(3)
      yield* allAtOnce(onEachWire, summarize)
      expect(charges.filter(({ summary }) => summary)).toHaveLength(3)

      const before = billed()
      model.play([call("work"), { error: { status: 400 } }])
      const { cost } = yield* Effect.flip(say("claude-opus-4.6"))
      expect(billed()).toBeGreaterThan(before)
      expect(unit === "credits" ? cost.nanoAiu / 1e9 : cost.premiumRequests).toBeCloseTo(billed() - before, 9)

      const asked = model.requests.length
      model.play([call("work"), { ending: "hang" }])
      const stopped = yield* Effect.forkChild(say("gpt-5.4"))
      yield* waitFor(() => model.requests.length === asked + 2)
      yield* Fiber.interrupt(stopped)

      expect(charges).toHaveLength(model.bills.length)
      expect(charges.map((charge) => charge.billed.unit)).toEqual(charges.map(() => unit))
      expect(billed()).toBe(sumOf(model.bills))
      expect(charges.at(-1).quota.allowance.used).toBeCloseTo(billed(), 4)
    }),
  )
})

it.live(
  "input that the model has seen before costs less, also after a rebuild",
  onPlan({ unit: "credits", allowed: 1500 }, function* ({ say, charges, signalRuntimes, home }) {
    yield* say("thrifty", { prompt: prose(4000) })
    signalRuntimes("SIGKILL")
    yield* waitFor(() => runtimesUnder(home).length === 0)
    yield* say("thrifty", { prompt: "and now?" })
    const [first, second] = charges
    // The cache goes in steps of 128 tokens.
    expect(second.usage.cacheRead).toBeGreaterThan(first.usage.input - 128)
    expect(second.billed.amount).toBeLessThan(first.billed.amount / 5)
  }),
)

it.live(
  "a call is never given a figure that GitHub did not bill",
  onRuntime({}, function* ({ endpoint, model }) {
    const charges = []
    const onCharge = (charge) => Effect.sync(() => charges.push(charge))
    yield* attempt({ prompt: "hi", onCharge })
    model.play([{ text: "ok", credits: 3 }])
    yield* attempt({ prompt: "hi", onCharge, model: "m", endpoint: endpoint() })
    expect(charges.map(({ billed }) => billed)).toEqual([undefined, undefined])
  }),
)

describe("the account", () => {
  it.live(
    "gives its quota as it is now, and leaves no runtime for it",
    onPlan({ unit: "credits", allowed: 1500, used: 300.5 }, function* ({ model, say, home }) {
      const account = { login: "scripted", plan: "individual", resetsAt }
      expect(yield* quota()).toEqual({
        ...account,
        unit: "credits",
        allowance: { allowed: 1500, used: 300.5, left: 1199.5 },
      })
      expect(runtimesUnder(home)).toEqual([])

      model.play([{ text: "ok", credits: 1200 }])
      yield* say("thrifty")
      expect((yield* quota()).allowance).toEqual({ allowed: 1500, used: 1500.5, left: 0 })
      expect(yield* Effect.flip(say("thrifty"))).toMatchObject({ reason: "quota", cost: { nanoAiu: 0 } })
      expect((yield* say("gratis")).text).toBe("ok")

      model.bill({ unit: "premium-requests", allowed: Infinity, resetsAt })
      expect(yield* quota({ credential: user("made-up-other") })).toEqual({ ...account, unit: "premium-requests" })
    }),
  )

  it.live(
    "lists its models with their prices, efforts and policy",
    onPlan({ unit: "credits", allowed: 1500 }, function* () {
      const listed = Object.fromEntries((yield* models()).map((model) => [model.id, model]))
      expect(listed).toMatchObject({
        auto: { vision: true, efforts: ["low", "medium", "high"], disabled: false },
        thrifty: { prices: { input: 20, cachedInput: 2, output: 100 }, multiplier: 0.33, efforts: [] },
        "claude-opus-4.6": { efforts: ["low", "medium", "high", "max"], multiplier: 3, promptLimit: 120_000 },
        gratis: { prices: { input: 0, output: 0 } },
        forbidden: { disabled: true },
      })
    }),
  )

  it.live(
    "is not asked without a credential",
    onOwnRuntime({ settings: { environment: { COPILOT_GITHUB_TOKEN: "" } } }, function* () {
      for (const question of [quota(), models()])
        expect(yield* Effect.flip(question)).toMatchObject({ _tag: "AuthIncomplete", reason: "signed-out" })
    }),
  )

  it.live(
    "gets the nearest effort that the model has, on each wire",
    onPlan({ unit: "credits", allowed: 1500 }, function* ({ say, last, model }) {
      const sent = (id, reasoningEffort) =>
        Effect.map(say(id, { reasoningEffort, conversation: undefined }), () => {
          const { reasoning_effort, reasoning, output_config } = last().body
          return reasoning_effort ?? reasoning?.effort ?? output_config?.effort
        })
      expect(yield* sent("gpt-5.4", "none")).toBe("none")
      expect(yield* sent("gpt-5.4", "minimal")).toBe("low")
      expect(yield* sent("gpt-5.4", "max")).toBe("xhigh")
      expect(yield* sent("claude-opus-4.6", "none")).toBe("low")
      expect(yield* sent("claude-opus-4.6", "max")).toBe("max")
      expect(yield* sent("scripted-reasoning", "none")).toBe("low")
      model.chooseForAuto("gpt-5.4")
      expect(yield* sent("auto", "high")).toBe("high")
      expect(yield* sent("auto", "none")).toBe("low")
    }),
  )
})

onBoth((test) => {
  const dear = { ...call("work"), credits: 4 }

  test(
    "maxCreditsPerTurn ends a runaway turn with its cost, and the conversation goes on",
    [dear],
    function* ({ model, last }) {
      const say = (more) => attempt({ conversation: "c", prompt: "go", tools, ...more })
      const error = yield* Effect.flip(say())
      expect(error).toMatchObject({ _tag: "LimitReached", limit: "maxCreditsPerTurn", cost: { nanoAiu: 12e9 } })
      expect(error.message).toMatch(/after 12 credits.*raise maxCreditsPerTurn/)
      expect(model.requests).toHaveLength(3)

      model.play([dear, { text: "A finished answer is kept.", credits: 50 }])
      expect((yield* say({ maxCreditsPerTurn: 5 })).text).toBe("A finished answer is kept.")
      expect(toolResultsIn(last())).toHaveLength(4)

      for (const maxCreditsPerTurn of [0, -1, NaN])
        expect((yield* Effect.flip(say({ maxCreditsPerTurn }))).message).toContain("Give a number above 0")
    },
    { maxCreditsPerTurn: 10 },
  )

  test("a listener that crashes costs the turn nothing", ["ok"], function* ({ log }) {
    expect((yield* attempt({ prompt: "hi", onCharge: () => Effect.die("broken") })).text).toBe("ok")
    expect(log.join()).toContain("onCharge")
  })
})
