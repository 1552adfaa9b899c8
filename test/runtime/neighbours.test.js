// What one turn or one layer does costs no other its runtime or its credential.
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { attempt, ClientPool, compact, layer, layers, Transcript } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { Settings } from "../../src/services/Settings.ts"
import { jump } from "../support/clock.js"
import { allAtOnce, loggingTo, plainTool, quietly, rowsOf } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, isSummaryRequest } from "../support/script.js"
import { filesHolding, until } from "../support/system.js"
import { makeWorld, onOwnRuntime, waitFor } from "./world.js"

const say = (conversation, prompt, more) => attempt({ conversation, prompt, tools: [plainTool("work")], ...more })
const pidsUnder = (home) => runtimesUnder(home).map(({ pid }) => pid)

describe("layers in one app", () => {
  const worldOf = (token) => makeWorld(["ok"], { environment: { COPILOT_GITHUB_TOKEN: token } })
  const seenBy = ({ model, home }) => ({
    tokens: model.requests.map(({ headers }) => headers.authorization),
    words: ["apple", "banana"].filter((word) => filesHolding(home, word).length > 0),
  })
  const apart = [
    { tokens: ["Bearer alice"], words: ["apple"] },
    { tokens: ["Bearer bob"], words: ["banana"] },
  ]
  /** A service of the app, which is all of the graph that it was built on. */
  const serviceOn = (tag, graph) => Layer.provide(Layer.effect(tag, Effect.context()), graph)
  const [First, Second] = ["First", "Second"].map((name) => Context.Service(name))

  it.live("each have their own token and home", () =>
    Effect.gen(function* () {
      const worlds = [yield* worldOf("alice"), yield* worldOf("bob")]
      const app = yield* Layer.build(
        Layer.merge(serviceOn(First, layer(worlds[0].options)), serviceOn(Second, layer(worlds[1].options))),
      )
      yield* Effect.provide(say("c", "apple"), Context.get(app, First))
      yield* Effect.provide(say("c", "banana"), Context.get(app, Second))
      expect(worlds.map(seenBy)).toEqual(apart)
    }),
  )

  it.live("also if one is inside the other", () =>
    Effect.gen(function* () {
      const [outer, inner] = [yield* worldOf("alice"), yield* worldOf("bob")]
      yield* outer.app(Effect.andThen(inner.app(say("c", "banana")), say("c", "apple")))
      expect([outer, inner].map(seenBy)).toEqual(apart)
    }),
  )

  it.live("an inner one keeps the options that it does not name, and the services that the app supplied", () =>
    Effect.gen(function* () {
      const world = yield* worldOf("alice")
      const inner = Effect.provide(Effect.andThen(say("c", "apple"), Settings), layer({ maxRuntimes: 3 }))
      const [settings, rows] = yield* world
        .app(Effect.all([inner, rowsOf("c")]))
        .pipe(Effect.provide(layers.memoryTranscript))
      expect(settings).toMatchObject({ maxRuntimes: 3, copilotHome: world.home })
      expect(rows).toEqual(["user: apple", "assistant: ok"])
      expect(seenBy(world)).toEqual({ tokens: ["Bearer alice"], words: [] })
    }),
  )

  it.live("share a pool if they are the same value, or if the inner one has no options", () =>
    Effect.gen(function* () {
      const graph = layer({ maxRuntimes: 3 })
      const app = yield* Layer.build(Layer.merge(serviceOn(First, graph), serviceOn(Second, graph)))
      const [first, second] = [First, Second].map((tag) => Context.get(app, tag))
      expect(Context.get(second, ClientPool)).toBe(Context.get(first, ClientPool))
      const inner = yield* ClientPool.pipe(Effect.provide(layer()), Effect.provide(first))
      expect(inner).toBe(Context.get(first, ClientPool))
    }),
  )
})

describe("a runtime that answers is not killed", () => {
  /** A turn that is in the middle of its reply for as long as `trouble` runs. It must then end well, on the same process. */
  const besideATurn = (given, trouble) =>
    onOwnRuntime(given, function* (world) {
      const { promise: over, resolve } = Promise.withResolvers()
      world.model.play([{ text: ["One, ", "two."], beforeDelta: (index) => index > 0 && over }])
      const blameless = yield* Effect.forkChild(say("blameless", "count"))
      yield* waitFor(world.last)
      const pids = pidsUnder(world.home)
      yield* Effect.gen(() => trouble(world, resolve))
      resolve()
      expect((yield* Fiber.join(blameless)).text).toBe("One, two.")
      expect(pidsUnder(world.home)).toEqual(pids)
    })

  it.live.each(["onUserPromptSubmitted", "onPreToolUse", "onPostToolUse"])("for an abort during %s", (hook) =>
    besideATurn({}, function* ({ model }) {
      const [entered, held] = [Promise.withResolvers(), Promise.withResolvers()]
      model.play([call("work")])
      const hooksConfig = { [hook]: () => (entered.resolve(), held.promise) }
      const turn = yield* Effect.forkChild(say("c", "go", { hooksConfig }))
      yield* Effect.promise(() => entered.promise)
      yield* Fiber.interrupt(turn)

      // When the hook returns at last, the stopped turn must not call the model again.
      const requests = model.requests.length
      held.resolve()
      model.play(["ok"])
      expect((yield* say("c", "on")).text).toBe("ok")
      expect(model.requests).toHaveLength(requests + 1)
    })(),
  )

  it.live(
    "for an abort while the app blocks for longer than any limit",
    besideATurn({ settings: { stallTimeoutSeconds: 4 }, stillClock: true }, function* ({ model }, finishReply) {
      model.play([{ ending: "hang" }])
      const turn = yield* Effect.forkChild(say("c", "go"))
      yield* waitFor(() => model.requests.length === 2)
      const stopping = yield* Effect.forkChild(Fiber.interrupt(turn))
      yield* Effect.promise(() => new Promise(setImmediate))
      yield* jump(5500)
      finishReply()
      yield* Fiber.join(stopping)
    }),
  )

  it.live(
    "for aborts in a fifth of 100 chats",
    besideATurn({}, function* ({ model }) {
      const stopped = (prompt) => waitFor(() => model.requests.some(({ last }) => last.endsWith(prompt)))
      model.play(({ last }) => (last.endsWith("stop") ? { text: "Well", ending: "hang" } : "ok"))
      const chat = (n) =>
        n % 5 === 0
          ? Effect.raceFirst(say(`c${n}`, `#${n} stop`), Effect.as(stopped(`#${n} stop`), { text: "stopped" }))
          : say(`c${n}`, "go")
      const results = yield* allAtOnce(Array(100).keys(), chat)
      expect(results.filter(({ text }) => text === "ok")).toHaveLength(80)
    }),
  )
})

it.live(
  "a worn runtime is replaced while turns run, and each conversation goes on whole",
  onOwnRuntime({ settings: { maxLiveSessions: 10 } }, function* ({ home, last }) {
    yield* say("c0", "first")
    const [worn] = pidsUnder(home)
    yield* allAtOnce(Array(10).keys(), (n) => Effect.repeat(say(`c${n}`, "go"), { times: 52 }))
    yield* waitFor(() => !pidsUnder(home).includes(worn))
    yield* say("c0", "last")
    expect([last().messages.length, pidsUnder(home).length]).toEqual([2 * 54 + 1, 1])
  }),
)

it.live(
  "a compaction whose runtime dies goes on with another",
  onOwnRuntime({ script: (request) => (isSummaryRequest(request) ? { ending: "hang" } : "ok") }, function* (world) {
    yield* say("c", "one")
    const compacting = yield* Effect.forkChild(compact({ conversation: "c" }))
    yield* waitFor(() => isSummaryRequest(world.last()))
    world.model.play(["In short."])
    world.signalRuntimes("SIGKILL")
    expect((yield* Fiber.join(compacting)).summary).toBe("In short.")
  }),
)

/** The real SDK, with some methods of each runtime replaced. */
const withMethods = (methodsFor) =>
  Layer.effect(
    CopilotSdk,
    Effect.map(CopilotSdk, (sdk) => ({
      start: (spec) => Effect.map(sdk.start(spec), (runtime) => ({ ...runtime, ...methodsFor(runtime) })),
    })),
  ).pipe(Layer.provide(realSdk))

/** The real SDK, with `change` applied to each session's spec. */
const withSpecs = (change) => withMethods((runtime) => ({ create: (it) => runtime.create(change(it)) }))

it.live("a known event that does not decode is logged once, without its text", () =>
  Effect.gen(function* () {
    const { options, log } = yield* makeWorld([{ text: ["PRIVATE ", "words"] }])
    const garble = ({ type, data }) => ({
      type,
      data: type.endsWith("message_delta") ? { ...data, messageId: 1 } : data,
    })
    const sdk = withSpecs((spec) => ({ ...spec, onEvent: (event) => spec.onEvent(garble(event)) }))
    const { text } = yield* say("c", "go").pipe(Effect.provide(Layer.provide(layer(options), sdk)), loggingTo(log))
    expect(text).toBe("PRIVATE words")
    expect(log).toEqual([expect.stringContaining("assistant.message_delta")])
    expect(log[0]).not.toContain("PRIVATE")
  }),
)

setFlagsFromString("--expose-gc")
const collect = runInNewContext("gc")

it.live("an idle session keeps neither the history that it was opened on nor its last request", () =>
  Effect.gen(function* () {
    const { options } = yield* makeWorld(["ok"])
    const copies = {}
    const note = (name, value) => Effect.sync(() => (copies[name] = new WeakRef(value)))
    const watched = (runtime) => ({
      create: (spec) => Effect.andThen(note("events", spec.history), runtime.create(spec)),
      connect: (id, sender) =>
        runtime.connect(id, {
          ...sender,
          begin: (...given) => Effect.tap(sender.begin(...given), ({ minutes }) => note("request", minutes)),
        }),
    })
    const store = Effect.map(Transcript, (own) => ({
      ...own,
      read: (...given) => Effect.tap(own.read(...given), ({ entries }) => note("entries", entries)),
    }))
    const parts = [withMethods(watched), Layer.provide(Layer.effect(Transcript, store), layers.fileTranscript)]
    yield* Effect.gen(function* () {
      yield* say("c", "one")
      yield* say("c", "two", { historyEpoch: "rebuilt" })
      const inHeap = () => (collect(), Object.keys(copies).filter((name) => copies[name].deref()))
      yield* Effect.promise(() => expect.poll(inHeap, { timeout: 20_000 }).toEqual([]))
      expect(Object.keys(copies)).toHaveLength(3)
    }).pipe(Effect.provide(Layer.provide(layer(options), parts)), quietly)
  }),
)

it.live("sessions that were evicted leave the heap", () =>
  Effect.gen(function* () {
    const { options } = yield* makeWorld([call("work"), "ok"], { maxLiveSessions: 2 })
    const listeners = []
    const sdk = withSpecs((spec) => (listeners.push(new WeakRef(spec.onEvent)), spec))
    const inHeap = () => (collect(), listeners.filter((listener) => listener.deref()).length)
    yield* Effect.gen(function* () {
      for (let n = 0; n < 12; n++) yield* say(`c${n}`, "go")
      yield* Effect.promise(() => until(() => inHeap() === 2, 20_000))
      expect(listeners).toHaveLength(12)
    }).pipe(Effect.provide(Layer.provide(layer(options), sdk)), quietly)
  }),
)
