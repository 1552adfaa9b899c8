// What an app must name, and what it may decide by itself.
import { describe, expect, it } from "@effect/vitest"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { afterEach, beforeEach, vi } from "vitest"
import * as Copilot from "../../src/index.ts"
import { fromToolkit } from "../../src/library/ai.ts"
import { call, conversationIn } from "../support/script.js"
import { scratch } from "../support/system.js"
import { inWorld } from "./world.js"

const { fileTranscript, bindings } = Copilot.layers
const files = Layer.merge(fileTranscript, bindings)

const usesOf = (input) => [
  Copilot.attempt({ ...input, prompt: "Hi." }),
  Stream.runDrain(Copilot.stream({ ...input, prompt: "Hi." })),
  Copilot.answer(Schema.String, { ...input, prompt: "Hi." }),
  Copilot.resume({ ...input, decisions: [] }),
  ...[Copilot.history, Copilot.reset, Copilot.rewind, Copilot.compact].map((use) => use(input)),
  Copilot.fork({ ...input, to: "copy" }),
]

describe("the home", () => {
  let userHome
  beforeEach(() => void vi.stubEnv("HOME", (userHome = scratch("apps"))))
  afterEach(() => {
    vi.unstubAllEnvs()
    rmSync(userHome, { recursive: true })
  })

  it.effect.each([
    ["both stores", files, {}, "main"],
    ["the transcripts", fileTranscript, { copilotHome: " " }, "main"],
    ["the bindings", bindings, {}, "main"],
    ["an agent's stores", files, { agentId: "work" }, "work"],
  ])("must be named where it has %s, and the refusal gives the old path", ([, replace, named, agent]) =>
    inWorld({ replace }, function* () {
      const uses = [
        ...usesOf({ ...named, conversation: "1" }),
        Copilot.conversations(named),
        Copilot.erase({ ...named, prefix: "a" }),
      ]
      const message = expect.stringContaining(join(userHome, ".openclaw/agents", agent, "copilot"))
      expect(yield* Effect.forEach(uses, Effect.flip)).toMatchObject(
        uses.map(() => ({ _tag: "InputInvalid", message })),
      )
      expect((yield* Copilot.attempt({ prompt: "Stored nowhere." })).text).toBe("ok")
      expect(readdirSync(userHome)).toEqual([])
    })(),
  )

  it.effect(
    "may be the old one, once that is named, and two apps that name their own share nothing",
    inWorld({ replace: files }, function* ({ last }) {
      const old = { conversation: "1", copilotHome: "~/.openclaw/agents/main/copilot" }
      yield* Copilot.attempt({ ...old, prompt: "FIRST APP" })
      yield* Copilot.attempt({ ...old, copilotHome: "~/second", prompt: "Hi." })
      expect(conversationIn(last())).not.toContain("FIRST APP")
      const page = yield* Effect.provide(Copilot.history({ conversation: "1" }), Copilot.layer(old))
      expect(page.entries.map(({ row }) => row.text)).toEqual(["FIRST APP", "ok"])
    }),
  )
})

it.effect(
  "an id that is too long, or no string, is refused, and a conversation that is stored under a long one opens",
  inWorld({ settings: { copilotHome: "/app" } }, function* ({ model }) {
    const long = "x".repeat(1025)
    for (const [id, message] of [
      [long, "the limit is 1024"],
      ...[7, null, {}, ["a"]].map((id) => [id, "Give a string"]),
    ]) {
      const uses = [
        ...usesOf({ conversation: id }),
        Copilot.attempt({ prompt: "Hi.", turnId: id }),
        Copilot.fork({ conversation: "c", to: id }),
        Copilot.conversations({ prefix: id }),
      ]
      const refusal = { _tag: "InputInvalid", message: expect.stringContaining(message) }
      expect(yield* Effect.forEach(uses, Effect.flip)).toMatchObject(uses.map(() => refusal))
    }
    expect(model.requests).toEqual([])

    model.play(["no JSON", '"mended"'])
    const atLimit = { conversation: long.slice(1), turnId: long.slice(1), prompt: "Hi.", repairs: 1 }
    expect(yield* Copilot.answer(Schema.String, atLimit)).toBe("mended")
    yield* (yield* Copilot.Transcript).append({ id: long, home: "/app" }, [
      { key: "k", row: { role: "user", text: "OLD" } },
    ])
    yield* Copilot.attempt({ conversation: long, prompt: "Hi." })
    expect(conversationIn(model.requests.at(-1))).toContain("OLD")
  }),
)

describe("needsApproval as a function", () => {
  const parameters = Schema.Struct({ amount: Schema.FiniteFromString })
  const makers = {
    tool: (needsApproval, handler) =>
      Effect.succeed([Copilot.tool({ name: "refund", description: "", parameters, needsApproval, handler })]),
    fromToolkit: (needsApproval, refund) => {
      const toolkit = Toolkit.make(Tool.make("refund", { parameters, success: Schema.Finite, needsApproval }))
      return Effect.provide(fromToolkit(toolkit), toolkit.toLayer({ refund }))
    },
  }
  const toolCalls = ["20", "250", true].flatMap((amount) => call("refund", { amount }).toolCalls)

  const turnWith = Effect.fnUntraced(function* (make, rule) {
    const ran = []
    const turn = { conversation: "c", tools: yield* make(rule, ({ amount }) => Effect.sync(() => ran.push(amount))) }
    const { pending } = yield* Copilot.attempt({ ...turn, prompt: "Refund." })
    return { turn, ran, pending, waiting: pending.map((each) => each.arguments.amount) }
  })

  describe.each(Object.entries(makers))("in %s", (_, make) => {
    it.effect(
      "is asked once about each sound call's decoded arguments, and only those that it picks wait",
      inWorld({ script: [{ toolCalls }, "Done."] }, function* () {
        const asked = []
        const { turn, ran, pending, waiting } = yield* turnWith(
          make,
          ({ amount }) => (asked.push(amount), amount > 100),
        )
        expect([waiting, ran]).toEqual([["250"], [20]])
        const { text } = yield* Copilot.resume({ ...turn, decisions: [{ id: pending[0].id, approved: true }] })
        expect([text, ran, asked]).toEqual(["Done.", [20, 250], [20, 250]])
      }),
    )

    it.effect.each([
      ["throws", () => JSON.parse("")],
      ["gives nothing", () => undefined],
      ["gives a promise", async () => false],
      [
        "has to wait",
        () =>
          Effect.as(
            Effect.promise(async () => {}),
            false,
          ),
      ],
      ["reads the messages", (_, { messages }) => messages.length > 99],
    ])("lets no call through if it %s", ([, rule]) =>
      inWorld({ script: [{ toolCalls }] }, function* () {
        expect(yield* turnWith(make, rule)).toMatchObject({ waiting: ["20", "250"], ran: [] })
      })(),
    )
  })
})
