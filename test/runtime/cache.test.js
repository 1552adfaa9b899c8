// What a conversation's requests find in the provider's cache, by the scripted account's count.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { attempt, compact, history, resume } from "../../src/index.ts"
import { jump, onStillClock } from "../support/clock.js"
import { png } from "../support/images.js"
import { bytesOf, call, conversationIn, isSummaryRequest, occurrences, prose, sharedPrefix } from "../support/script.js"
import { makeWorld } from "./world.js"

const prices = { input: 300, cachedInput: 30, cacheWrite: 375, output: 1500 }
const claude = { id: "claude-sonnet-4.6", wire: "messages", prices, efforts: ["low", "high"] }
const models = [
  claude,
  { ...claude, id: "claude-refusing", longCache: "refused" },
  { ...claude, id: "claude-ignoring", longCache: "ignored" },
  { ...claude, id: "claude-silent", longCache: "ignored-silently" },
  { id: "gpt-5.4", wire: "responses" },
  { id: "gemini-3", wire: "completions" },
]

const work = { name: "work", description: "Works.", parameters: { type: "object" } }
const tools = [
  {
    ...work,
    run: ({ arguments: { words = 300, image } }) =>
      Effect.succeed({ text: prose(words), images: image ? [png(1)] : [] }),
  },
]
const marksIn = ({ body }) => JSON.stringify(body).match(/(?<="cache_control":)\{.*?\}/g) ?? []
const hours = (request) => marksIn(request).filter((mark) => mark.includes("1h")).length

/** Each `app` is a process of its own, on one home and one clock. */
const onAccount = (body, settings) => () =>
  Effect.gen(function* () {
    const world = yield* makeWorld(["ok"], settings, models)
    const { model } = world
    model.bill({ unit: "credits", allowed: Infinity, billsByok: true })
    const say = (prompt, more) =>
      attempt({ conversation: "c", model: claude.id, instructions: prose(1500), tools, prompt, ...more })
    const wait = (minutes) => (model.moveClock(minutes), jump(minutes * 60_000))
    const app = (steps) => world.app(Effect.gen(steps))
    const share = () => model.bills.at(-1).usage.cached / model.bills.at(-1).usage.input
    yield* Effect.gen(() => body({ ...world, app, say, wait, share }))
  }).pipe(Effect.scoped, onStillClock)

const routes = [
  ...["claude-sonnet-4.6", "gpt-5.4", "gemini-3"].map((model) => [`${model} on a subscription`, () => ({ model })]),
  ...["anthropic-messages", "openai-responses", "openai-completions"].map((api) => [
    api,
    (endpoint) => ({ model: "m", endpoint: endpoint({ api }) }),
  ]),
]

describe.each(routes)("with %s", (_, route) => {
  it.live(
    "the next turn, a turn after a restart and a summary each start with the last request",
    onAccount(function* ({ app, say, model, last, endpoint, share, wait }) {
      const payer = { ...route(endpoint), reasoningEffort: "high" }
      const thought = { reasoning: "Hm.", opaqueReasoning: "sealed" }
      const turn = (prompt, more) =>
        Effect.gen(function* () {
          const before = last()
          const toolCalls = [{ id: "functions.work:0", name: "work", rawArguments: '{ "words": 2000 }' }]
          model.play([
            { ...thought, toolCalls },
            { ...thought, text: "<think>So.</think>Done." },
          ])
          yield* say(prompt, { ...payer, context: `CONTEXT of ${prompt}`, ...more })
          if (before) expect(bytesOf(model.requests.at(-2)).slice(0, bytesOf(before).length)).toEqual(bytesOf(before))
          expect(occurrences(JSON.stringify(last().body), "CONTEXT")).toBe(1)
          expect(bytesOf(last()).join()).not.toContain("CONTEXT")
          yield* wait(1)
        })
      yield* app(function* () {
        yield* turn(" one \r\n", { images: [png(2)] })
        yield* turn("two")
      })
      yield* app(function* () {
        yield* turn("three")
        expect(model.bills.at(-2).usage.cached / model.bills.at(-3).usage.input).toBeGreaterThan(0.95)
        const before = last()
        model.play(["In short."])
        yield* compact({ conversation: "c", ...route(endpoint) })
        expect([isSummaryRequest(last()), sharedPrefix(before, last()), share() > 0.8]).toEqual([true, 1, true])
        expect(JSON.stringify(yield* history({ conversation: "c" }))).not.toContain("sealed")
      })
    }),
  )
})

describe("Claude's marks", () => {
  it.live(
    "last an hour once the pauses make that pay, and no longer when they do not",
    onAccount(function* ({ app, say, last, wait, share }) {
      const after = (minutes) => Effect.andThen(wait(minutes), say("hi"))
      yield* app(function* () {
        for (const minutes of [0, 3, 3]) yield* after(minutes)
        expect([marksIn(last()).length, hours(last())]).toEqual([4, 0])
        yield* after(20)
        expect([hours(last()), share()]).toEqual([4, 0])
      })
      yield* app(function* () {
        yield* after(40)
        expect([hours(last()), share() > 0.95]).toEqual([4, true])
        for (const minutes of [200, 200, 200]) yield* after(minutes)
        expect(hours(last())).toBe(0)
      })
    }),
  )

  it.live(
    "go by cacheRetention, and reach back past thirty calls at once",
    onAccount(function* ({ app, say, last, model }) {
      yield* app(function* () {
        yield* say("hi", { cacheRetention: "none" })
        expect(marksIn(last())).toEqual([])
        model.play([{ toolCalls: Array(30).fill({ name: "work", arguments: { words: 1 } }) }, "ok"])
        yield* say(prose(2000), { cacheRetention: "long" })
        expect([hours(last()), last().headers["anthropic-beta"]]).toEqual([4, "extended-cache-ttl-2025-04-11"])
        expect(model.bills.at(-1).usage.cached).toBe(model.bills.at(-2).usage.input)
        yield* say("hi", { model: "gpt-5.4", cacheRetention: "long" })
        expect(last().body).toMatchObject({ prompt_cache_retention: "24h", prompt_cache_key: expect.any(String) })
      })
    }),
  )

  it.live.each([
    ["claude-refusing", [0, 0, 0, 0, 0]],
    ["claude-ignoring", [3, 0, 0, 0, 0]],
    ["claude-silent", [3, 4, 4, 0, 0]],
  ])("are no longer asked for an hour from %s", ([id, expected]) =>
    onAccount(function* ({ app, say, model, wait }) {
      yield* app(function* () {
        yield* Effect.forEach(expected, () =>
          Effect.andThen(say("hi", { model: id, cacheRetention: "long" }), wait(10)),
        )
        expect(model.requests.map(hours)).toEqual(expected)
        expect(model.log.filter(({ url }) => url.includes("messages"))).toHaveLength(id === "claude-refusing" ? 6 : 5)
      })
    })(),
  )
})

it.live(
  "a summary that calls a tool is asked for again, with tools forbidden",
  onAccount(function* ({ app, say, model, last }) {
    yield* app(function* () {
      yield* say("hi")
      model.play([{ text: "Let me look.", ...call("work") }, "In short."])
      expect((yield* compact({ conversation: "c", model: claude.id })).summary).toBe("In short.")
      expect(last().body.tool_choice).toEqual({ type: "none" })
    })
  }),
)

it.live(
  "a server that takes no user after a tool gets the context beside the prompt, and one that takes no key gets none",
  onAccount(function* ({ app, say, model, last, endpoint }) {
    const refusal = (message) => ({ error: { status: 400, message } })
    model.play(({ body, messages }) => {
      const roles = (body.messages ?? []).map(({ role }) => role).join()
      if (body.prompt_cache_key) return refusal("Unknown parameter: 'prompt_cache_key'.")
      if (/tool,user|user,user/.test(roles)) return refusal("Unexpected role 'user' after role 'tool'")
      return messages.at(-1).role === "user" ? call("work") : "ok"
    })
    yield* app(function* () {
      for (const payer of [{ model: "m", endpoint: endpoint() }, { model: "gpt-5.4" }]) {
        const refusals = () => model.requests.length - model.bills.length
        const before = refusals()
        for (const context of ["FIRST", "SECOND </turn_context>"]) yield* say("hi", { ...payer, context })
        expect(JSON.stringify(last().body).match(/FIRST|SECOND|<\/turn_context>/g)).toEqual([
          "SECOND",
          "</turn_context>",
        ])
        expect(refusals() - before).toBe(1)
      }
    })
  }),
)

it.live(
  "old results and images are trimmed only once the cache is cold, and stay so after a restart",
  onAccount(
    function* ({ app, say, model, last, wait }) {
      const sizes = () =>
        last().messages.flatMap(({ role, text, images }) => (role === "tool" ? [[text.length > 4000, images]] : []))
      yield* app(function* () {
        for (const minutes of [1, 1, 1, 1, 59]) {
          model.play([call("work", { words: 4000, image: true }), "ok"])
          yield* Effect.andThen(wait(minutes), say("look"))
        }
        expect(sizes()).toEqual(Array(5).fill([true, 1]))
        yield* wait(61)
        expect((yield* say("hi")).leftOut).toEqual({ messages: 0, images: 2 })
        expect(sizes()).toEqual([...Array(2).fill([false, 0]), ...Array(3).fill([true, 1])])
      })
      const before = last()
      yield* app(function* () {
        yield* say("hi again")
      })
      expect(sharedPrefix(before, last())).toBe(1)
    },
    { idleTimeoutSeconds: 86_400 },
  ),
)

describe("auto", () => {
  const asks = (model) => model.log.filter(({ url }) => url === "/auto").length
  const route = ({ model, headers }) => [model, headers["copilot-session-token"]]

  it.live(
    "keeps its model while the cache is warm, and claims the discount only for GitHub's own choice",
    onAccount(function* ({ app, say, model, last, wait }) {
      const auto = (more) => say("hi", { model: "auto", ...more })
      model.chooseForAuto(claude.id)
      yield* app(function* () {
        yield* auto()
        model.chooseForAuto("gpt-5.4")
        yield* Effect.andThen(wait(30), auto({ historyEpoch: "rebuilt" }))
        expect([route(last()), asks(model)]).toEqual([[claude.id, "scripted"], 1])
      })
      yield* app(function* () {
        yield* auto()
        expect(route(last())).toEqual([claude.id, undefined])
        yield* Effect.andThen(wait(61), auto())
        expect(route(last())).toEqual(["gpt-5.4", "scripted"])
        model.chooseForAuto("gemini-3")
        yield* auto({ autoTier: "efficiency" })
        expect(last().model).toBe("gemini-3")
      })
    }),
  )

  it.live.each([
    ["in the same process", false, "scripted"],
    ["after a restart, by its name", true, undefined],
  ])("goes on with the model that began the turn, %s", ([, restarts, token]) =>
    onAccount(function* ({ app, say, model, last, share }) {
      const turn = { conversation: "c", model: "auto", instructions: prose(1500) }
      const asking = { ...turn, tools: [{ ...tools[0], needsApproval: true }] }
      model.chooseForAuto(claude.id)
      model.play([call("work"), "ok"])
      let pending
      const ask = function* () {
        ;({ pending } = yield* say("hi", asking))
        model.chooseForAuto("gpt-5.4")
      }
      const approve = function* () {
        const result = yield* resume({ ...asking, decisions: [{ id: pending[0].id, approved: true }] })
        expect([result.model, ...route(last())]).toEqual([claude.id, claude.id, token])
        expect(share()).toBeGreaterThan(0.5)
        expect((yield* say("more", asking)).model).toBe(claude.id)
      }
      yield* app(function* () {
        yield* ask()
        if (!restarts) yield* approve()
      })
      if (restarts) yield* app(approve)
    })(),
  )

  it.live(
    "has GitHub choose for a history that ends with no prompt",
    onAccount(function* ({ app, model, last }) {
      const messages = [
        { role: "user", text: "hi" },
        { role: "assistant", text: "", toolCalls: [{ id: "a", name: "work", arguments: {} }] },
        { role: "tool", callId: "a", name: "work", text: "done", isError: false },
      ]
      model.chooseForAuto("gpt-5.4")
      yield* app(function* () {
        expect((yield* attempt({ messages, tools })).model).toBe("gpt-5.4")
      })
      expect(route(last())).toEqual(["gpt-5.4", "scripted"])
    }),
  )

  it.live.each(["anthropic-messages", "openai-responses", "openai-completions"])(
    "is only a name to an endpoint on %s",
    (api) =>
      onAccount(function* ({ app, say, model, endpoint }) {
        yield* app(function* () {
          expect((yield* say("hi", { model: undefined, endpoint: endpoint({ api }) })).model).toBe("auto")
          yield* say("hi", { model: "auto", endpoint: endpoint({ api }), historyEpoch: "rebuilt" })
          yield* compact({ conversation: "c", model: "auto", endpoint: endpoint({ api }) })
        })
        expect(model.requests.map((request) => request.model)).toEqual(["auto", "auto", "auto"])
      })(),
  )

  it.live(
    "may choose again once its model has refused a turn",
    onAccount(function* ({ app, say, model, last }) {
      model.chooseForAuto(claude.id)
      yield* app(function* () {
        yield* say("hi", { model: "auto" })
        model.chooseForAuto("gpt-5.4")
        model.play([{ error: { status: 429, retryAfterSeconds: 3600 } }, "ok"])
        yield* Effect.flip(say("hi", { model: "auto" }))
        yield* say("again", { model: "auto" })
        expect([last().model, conversationIn(last()).includes("again")]).toEqual(["gpt-5.4", true])
      })
    }),
  )
})
