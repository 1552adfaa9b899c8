import { describe, expect, it } from "@effect/vitest"
import { Tool, Toolkit } from "effect/ai"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import { answer, attempt, layers, tool } from "../../src/index.ts"
import { fromToolkit } from "../../src/library/ai.ts"
import { Settings } from "../../src/services/Settings.ts"
import { layerInProcess } from "../../src/testing/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { call, toolResultsIn } from "../support/script.js"
import { inWorld } from "./world.js"

describe("a typed tool", () => {
  const Rate = Context.Service("Rate")
  const convert = tool({
    name: "convert",
    description: "Converts money.",
    parameters: Schema.Struct({ amount: Schema.NumberFromString }),
    handler: ({ amount }) =>
      amount < 0 ? Effect.fail(new Error("No debts.")) : Effect.map(Rate, (rate) => ({ euros: amount * rate })),
  })

  it.effect(
    "gets decoded arguments and its services, and its failures go back to the model",
    inWorld(
      {
        script: [
          call("convert", { amount: "4" }),
          call("convert", { amount: true }),
          call("convert", { amount: "-1" }),
          "ok",
        ],
      },
      function* ({ last }) {
        yield* attempt({ prompt: "go", tools: [convert] }).pipe(Effect.provideService(Rate, 2))
        expect(toolResultsIn(last())).toEqual([
          '{"euros":8}',
          "Invalid arguments. amount: Expected string, got true",
          "No debts.",
        ])
      },
    ),
  )

  it.effect(
    "can come from an effect/ai Toolkit",
    inWorld({ script: [call("greet", { name: "Ada" }), call("greet", {}), "ok"] }, function* ({ last, sdk }) {
      const toolkit = Toolkit.make(
        Tool.make("greet", {
          description: "Greets.",
          parameters: Schema.Struct({ name: Schema.String }),
          success: Schema.String,
        }),
      )
      const tools = yield* Effect.provide(
        fromToolkit(toolkit),
        toolkit.toLayer({ greet: ({ name }) => Effect.succeed(`Hello, ${name}`) }),
      )
      yield* attempt({ prompt: "go", tools })
      expect(sdk.created[0].tools[0].parameters).toMatchObject({ type: "object", required: ["name"] })
      expect(toolResultsIn(last())).toEqual(["Hello, Ada", expect.stringContaining("greet")])
    }),
  )
})

it.effect(
  "a typed answer is decoded, fenced or not, or else is a tagged error",
  inWorld({ script: ['{"age":"3"}', 'Here:\n```json\n{"age":"4"}\n```', "{}"] }, function* ({ last }) {
    const ask = answer(Schema.Struct({ age: Schema.NumberFromString }), { prompt: "How old?" })
    expect([yield* ask, yield* ask]).toEqual([{ age: 3 }, { age: 4 }])
    expect(last().last).toContain('"required":["age"]')
    expect(yield* Effect.flip(ask)).toMatchObject({ _tag: "AnswerInvalid", text: "{}", issues: "age: Missing key" })
  }),
)

it.effect(
  "spans nest the tool and the model calls in the attempt, and hold no text",
  inWorld({ script: [call("work", { secret: "PRIVATE" }), "PRIVATE"] }, function* () {
    const spans = []
    const inner = yield* Effect.tracer
    const exporter = Tracer.make({
      span: (...args) => spans[spans.push(inner.span(...args)) - 1],
    })
    yield* attempt({ prompt: "PRIVATE", tools: [plainTool("work")] }).pipe(Effect.withTracer(exporter))

    const root = spans.find(({ name }) => name === "invoke_agent")
    const children = spans.filter(({ parent }) => parent.value === root).map(({ name }) => name)
    expect(children).toEqual(expect.arrayContaining(["execute_tool work", "chat scripted"]))
    expect(root.attributes.get("gen_ai.usage.output_tokens")).toBe(10)
    expect(JSON.stringify(spans.map(({ attributes }) => [...attributes]))).not.toContain("PRIVATE")
  }),
)

it.effect(
  "metrics count turns, tokens, runtimes and rebuilds",
  inWorld({}, function* () {
    const totals = Effect.map(Metric.snapshot, (pairs) =>
      ["turns", "tokens", "runtimes", "rebuilds"].map((name) =>
        pairs.filter(({ id }) => id === `copilot_${name}`).reduce((sum, { state }) => sum + state.count, 0),
      ),
    )
    const before = yield* totals
    yield* Effect.repeat(attempt({ conversation: "c", prompt: "go" }), { times: 1 })
    expect((yield* totals).map((total, at) => total - before[at])).toEqual([2, 30, 1, 1])
  }),
)

describe("settings", () => {
  const read = (options, variables) =>
    Effect.provide(Settings, layers.settings(options)).pipe(
      Effect.provide(ConfigProvider.layer(ConfigProvider.fromEnvRecord(variables))),
    )

  it.effect("come from an option, else from Config, else from the default", () =>
    Effect.map(
      read(
        { maxRuntimes: 3 },
        {
          COPILOT_EFFECT_MAX_RUNTIMES: "4",
          COPILOT_EFFECT_STALL_TIMEOUT_SECONDS: "60",
        },
      ),
      (settings) =>
        expect(settings).toMatchObject({
          maxRuntimes: 3,
          stallTimeoutSeconds: 60,
          idleTimeoutSeconds: 900,
        }),
    ),
  )

  it.effect("are read as people type them", () =>
    Effect.gen(function* () {
      const flags = { TRUE: true, "true ": true, " On": true, 1: true, False: false, "": false }
      for (const [typed, shareRuntime] of Object.entries(flags))
        expect(yield* read({}, { COPILOT_EFFECT_SHARE_RUNTIME: typed })).toMatchObject({ shareRuntime })
      expect((yield* read({}, { COPILOT_EFFECT_MAX_STEPS: " 50\r" })).maxSteps).toBe(50)
    }),
  )

  it.effect.each(["", "  "])("count as unset if they are %j", (typed) =>
    Effect.gen(function* () {
      const names = ["HOME", "MAX_RUNTIMES", "QUEUE_TIMEOUT_SECONDS"]
      const empty = Object.fromEntries(names.map((name) => [`COPILOT_EFFECT_${name}`, typed]))
      expect(yield* read({}, empty)).toEqual(yield* read({}, {}))
    }),
  )

  it.effect.each([
    [{ maxRuntimes: 0 }, {}, "maxRuntimes must be a whole number from 1 up, not 0."],
    [{}, { MAX_RUNTIMES: "0" }, "COPILOT_EFFECT_MAX_RUNTIMES must be a whole number from 1 up, not 0."],
    [
      {},
      { STALL_TIMEOUT_SECONDS: "5m" },
      "COPILOT_EFFECT_STALL_TIMEOUT_SECONDS must be a number from 1 to 86400, not 5m.",
    ],
    [{}, { SHARE_RUNTIME: "maybe" }, "COPILOT_EFFECT_SHARE_RUNTIME must be true or false, not maybe."],
  ])("that are out of range are named: %j %j", ([options, variables, message]) => {
    const prefixed = Object.entries(variables).map(([name, value]) => [`COPILOT_EFFECT_${name}`, value])
    return Effect.map(Effect.flip(read(options, Object.fromEntries(prefixed))), (error) =>
      expect(error.cause.message).toBe(message),
    )
  })
})

it.effect("two test layers in one app each have their own model and conversations", () =>
  Effect.gen(function* () {
    const serviceOn = (name) =>
      Layer.provide(Layer.effect(Context.Service(name), Effect.context()), layerInProcess([name]))
    const app = yield* Layer.build(Layer.merge(serviceOn("one"), serviceOn("two")))
    for (const name of ["one", "two"]) {
      const turn = Effect.andThen(attempt({ conversation: "c", prompt: "go" }), rowsOf("c"))
      expect(yield* Effect.provide(turn, Context.get(app, Context.Service(name)))).toEqual([
        "user: go",
        `assistant: ${name}`,
      ])
    }
  }).pipe(Effect.scoped),
)

it("exports just this", async () => {
  const entries = {
    ".": import("../../src/index.ts"),
    "./ai": import("../../src/library/ai.ts"),
    "./sql": import("../../src/library/sql.ts"),
    "./cluster": import("../../src/library/cluster.ts"),
    "./schemas": import("../../src/library/schemas.ts"),
    "./testing": import("../../src/testing/index.ts"),
    "./openclaw": import("../../src/openclaw/index.ts"),
  }
  const names = { layers: Object.keys(layers) }
  for (const [entry, module] of Object.entries(entries)) names[entry] = Object.keys(await module).toSorted()
  expect(names).toMatchSnapshot()
})
