// A model-based check of continuity. The model of the system is two lists: what must be known, in order, and what must not.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FastCheck from "effect/FastCheck"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { expect } from "vitest"
import { attempt, CopilotSdk, layer, MirrorWriteFailed, reset, Transcript } from "../../src/index.ts"
import { conversationOf, eventually, plainTool, quietly, rowsOf, user } from "./core.js"
import { call, conversationIn, occurrences } from "./script.js"

/** In a script, the next unique word. It is drawn when the model says it, which keeps the words in order. */
const reply = Symbol("reply")

const failWrites = (world, fails) =>
  Effect.suspend(() => {
    let writes = 0
    world.failsWrite = () => fails(writes++)
    return world.say([call("work"), reply])
  }).pipe(Effect.tap(() => void (world.failsWrite = undefined)))

const expectInOrder = (world, text, words) => {
  expect(words.filter((word) => occurrences(text, word) !== 1)).toEqual([])
  expect(world.removed.filter((word) => text.includes(word))).toEqual([])
  const ordered = words.filter((word) => !world.unordered.has(word))
  expect(ordered.toSorted((a, b) => text.indexOf(a) - text.indexOf(b))).toEqual(ordered)
}

const actions = {
  *turn(world) {
    yield* world.say([reply])
  },
  *tool(world) {
    yield* world.say([call("work"), reply])
  },
  *abort(world) {
    const { fiber } = yield* world.hang([])
    yield* Fiber.interrupt(fiber)
  },
  *crash(world) {
    const { fiber } = yield* world.hang([], [reply])
    yield* world.crash
    yield* Fiber.join(fiber)
  },
  *crashAfterTool(world) {
    const { fiber } = yield* world.hang([call("work")])
    yield* world.crash
    expect(yield* Effect.flip(Fiber.join(fiber))).toMatchObject({ _tag: "RuntimeLost", replaySafe: false })
  },
  *refusal(world) {
    expect((yield* Effect.flip(world.say([{ error: { status: 400 } }]))).reason).toBe("rejected")
  },
  *mirrorDown(world) {
    yield* failWrites(world, () => true)
  },
  *firstWriteFails(world) {
    yield* failWrites(world, (write) => write === 0)
  },
  *secondWriteFails(world) {
    yield* failWrites(world, (write) => write === 1)
  },
  *thirdWriteFails(world) {
    yield* failWrites(world, (write) => write === 2)
  },
  *elsewhere(world) {
    // Rows that are still owed are stored behind one that someone else wrote in the meantime.
    const text = world.word()
    world.unordered.add(text)
    const conversation = yield* world.within(conversationOf("c"))
    yield* world.transcript.append(conversation, [{ key: text, row: { role: "user", text } }])
  },
  *rotate(world) {
    world.input.credential = user(`token-${world.words}`)
    yield* actions.turn(world)
  },
  *otherModel(world) {
    world.input.model = world.input.model === "scripted" ? "scripted-reasoning" : "scripted"
    yield* actions.turn(world)
  },
  *reset(world) {
    yield* world.within(reset({ conversation: "c" }))
    world.removed.push(...world.known.splice(0))
  },
  *restart(world) {
    yield* world.stop()
    yield* world.start()
  },
}

export const actionNames = Object.keys(actions)

export const sequences = (seed, count, length) =>
  FastCheck.sample(FastCheck.array(FastCheck.constantFrom(...actionNames), { minLength: length, maxLength: length }), {
    seed,
    numRuns: count,
  })

const makeWorld = ({ model, sdk, stores, settings }) =>
  Effect.gen(function* () {
    const world = {
      known: [],
      removed: [],
      unordered: new Set(),
      words: 0,
      input: { model: "scripted", credential: user("token") },
      transcript: yield* Effect.provide(Transcript, stores),
    }
    let scope, context
    const flaky = {
      ...world.transcript,
      append: (...args) =>
        world.failsWrite?.() ? new MirrorWriteFailed({ cause: "down" }) : world.transcript.append(...args),
    }
    const given = Layer.mergeAll(
      Layer.succeedContext(stores),
      Layer.succeed(Transcript, flaky),
      Layer.succeed(CopilotSdk, sdk.service),
    )

    world.start = Effect.fnUntraced(function* () {
      scope = yield* Scope.make()
      context = yield* Layer.buildWithScope(Layer.provide(layer(settings), given), scope)
    })
    world.stop = () => Effect.tap(Scope.close(scope, Exit.void), () => expect(sdk.running.size).toBe(0))
    world.within = (effect) => Effect.provide(effect, context)
    world.crash = Effect.suspend(() => Effect.forEach([...sdk.running], (runtime) => runtime.kill))
    world.word = () => {
      world.known.push(`word${world.words++}x`)
      return world.known.at(-1)
    }
    world.say = (script) => {
      const prompt = world.word()
      const expected = [...world.known]
      const first = model.requests.length
      model.play(() => {
        const step = script[Math.min(model.requests.length - first, script.length) - 1]
        return step === reply ? world.word() : step
      })
      const check = Effect.sync(() => expectInOrder(world, conversationIn(model.requests[first]), expected))
      const tools = [plainTool("work", () => Effect.sync(world.word))]
      return world.within(attempt({ ...world.input, conversation: "c", prompt, tools })).pipe(Effect.ensuring(check))
    }
    world.hang = Effect.fnUntraced(function* (before, after = []) {
      const count = model.requests.length + before.length + 1
      const fiber = yield* Effect.fork(world.say([...before, { ending: "hang" }, ...after]))
      yield* eventually(() => model.requests.length === count)
      return { fiber }
    })
    return world
  })

/** Plays the actions. `stores` holds the transcript and whatever else outlasts a restart. */
export const check = (names, parts) =>
  Effect.gen(function* () {
    const world = yield* makeWorld(parts)
    yield* world.start()
    yield* Effect.gen(function* () {
      for (const name of [...names, "turn"]) yield* Effect.gen(() => actions[name](world))
      const stored = (yield* world.within(rowsOf("c"))).join("\n")
      expectInOrder(world, stored, world.known)
      expect(parts.sdk.openSessions()).toBe(1)
    }).pipe(Effect.ensuring(Effect.suspend(world.stop)))
  }).pipe(
    Effect.catchAllDefect((defect) =>
      Effect.die(new Error(`After ${names.join(", ")}: ${defect.message}`, { cause: defect })),
    ),
    quietly,
  )
