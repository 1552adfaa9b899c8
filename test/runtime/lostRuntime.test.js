// A runtime that is killed costs time and nothing else. `ways.test.js` has the hooks, the limits and the bill.
import { expect, it } from "@effect/vitest"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { attempt } from "../../src/index.ts"
import { allAtOnce, plainTool, rowsOf, watchingLeases } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, toolResultsIn } from "../support/script.js"
import { onOwnRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, ...more })
const hang = { ending: "hang" }

/** Kills the runtime, and waits until the turn has noticed. */
const killIn = ({ signalRuntimes, log }) =>
  Effect.suspend(() => {
    const before = log.length
    signalRuntimes("SIGKILL")
    return waitFor(() => log.slice(before).includes("Trying the turn again: the Copilot runtime was lost."))
  })

it.live.each([
  ["the same words", "One, two.", []],
  ["other words", "Uno, dos.", ["Uno, dos."]],
])("in mid-reply, the reply is written anew, and a listener that gets %s has it once", ([, whole, replacements]) =>
  onOwnRuntime({ script: [{ text: "One, ", ...hang }, whole] }, function* (world) {
    const events = []
    const turn = yield* Effect.forkChild(say("count", { onEvent: (event) => Effect.sync(() => events.push(event)) }))
    yield* waitFor(() => events.length > 0)
    yield* killIn(world)
    expect((yield* Fiber.join(turn)).text).toBe(whole)
    expect(events.reduce((shown, { text, delta = "" }) => text ?? shown + delta, "")).toBe(whole)
    expect(events.flatMap(({ text }) => text ?? [])).toEqual(replacements)
    expect(yield* rowsOf("c")).toEqual(["user: count", `assistant: ${whole}`])
  })(),
)

it.live(
  "a running tool runs to its end, once, and so does the one that waited for it",
  onOwnRuntime({ script: [{ toolCalls: [{ name: "slow" }, { name: "next" }] }, "ok"] }, function* (world) {
    const ran = []
    const tool = (name, work) =>
      plainTool(name, () => Effect.map(work, () => `${name} ${ran.push(name)}`), { sequential: true })
    const { text } = yield* say("go", { tools: [tool("slow", killIn(world)), tool("next", Effect.void)] })
    expect([text, toolResultsIn(world.last())]).toEqual(["ok", ["slow 1", "next 2"]])
    expect(world.model.requests.map(({ headers }) => headers["x-initiator"])).toEqual(["user", "agent"])
    expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: slow 1", "tool: next 2", "assistant: ok"])
  }),
)

it.live(
  "an open question keeps its answer, and a steering message its place",
  onOwnRuntime({ script: [call("ask_user", { question: "Which?" }), "ok"] }, function* (world) {
    const steering = yield* Deferred.make()
    const onStart = (steer) =>
      Deferred.complete(steering, Effect.andThen(waitFor(world.last), steer({ text: "Hurry." })))
    const onQuestion = () => Effect.as(killIn(world), "The red one.")
    expect((yield* say("go", { onStart, onQuestion })).text).toBe("ok")
    expect(yield* Deferred.await(steering)).toBe(true)
    expect(
      world
        .last()
        .messages.map(({ text }) => text)
        .join(),
    ).toMatch(/The red one\.[^]*Hurry\./)
    expect((yield* rowsOf("c")).filter((row) => /Hurry|red one/.test(row))).toHaveLength(2)
  }),
)

it.live(
  "an answer passes the hook that masks it",
  onOwnRuntime({ script: [call("ask_user", { question: "Card?" }), "ok"] }, function* (world) {
    const onPostToolUse = ({ toolResult }) => ({ modifiedResult: { ...toolResult, textResultForLlm: "****" } })
    yield* say("go", { onQuestion: () => Effect.as(killIn(world), "4111"), hooksConfig: { onPostToolUse } })
    expect(toolResultsIn(world.last())).toEqual(["****"])
  }),
)

it.live.each(["while it is asked", "in the next reply"])(
  "a reply that a hook refuses is not the result, after a kill %s",
  (when) =>
    onOwnRuntime({ script: when === "while it is asked" ? ["Bad", "Good"] : ["Bad", hang, "Good"] }, function* (world) {
      const asked = Promise.withResolvers()
      const onAgentStop = () => {
        if (world.model.requests.length > 1) return undefined
        asked.resolve()
        return when === "while it is asked" ? new Promise(() => {}) : { decision: "block", reason: "Again." }
      }
      const turn = yield* Effect.forkChild(say("go", { hooksConfig: { onAgentStop } }))
      yield* when === "while it is asked" ? Effect.promise(() => asked.promise) : waitFor(() => world.model.requests[1])
      yield* killIn(world)
      expect((yield* Fiber.join(turn)).text).toBe("Good")
    })(),
)

it.live(
  "a sub-agent's call of our tool runs to its end",
  onOwnRuntime({}, function* (world) {
    let hasEnded = false
    const task = call("task", { agent_type: "general-purpose", name: "n", description: "d", prompt: "DELEGATED" })
    const endedBy = []
    world.model.play(({ last, messages }) => {
      if (messages.length > 1) return (endedBy.push(hasEnded), "ok")
      return last.includes("DELEGATED") ? call("work") : task
    })
    const work = () =>
      Effect.map(
        Effect.andThen(
          killIn(world),
          waitFor(() => runtimesUnder(world.home).length === 0),
        ),
        () => `${(hasEnded = true)}`,
      )
    const agent = { model: "scripted", builtinTools: ["task"], permissionPolicy: () => ({ kind: "approve-once" }) }
    yield* say("go", { ...agent, tools: [plainTool("work", work)] })
    expect(endedBy).toEqual([true])
  }),
)

it.live(
  "one of Copilot's own tools goes with its runtime, and the model is told",
  onOwnRuntime({ script: [call("view", { path: import.meta.filename }), "ok"] }, function* (world) {
    const permissionPolicy = () => Effect.andThen(killIn(world), Effect.never)
    expect((yield* say("go", { builtinTools: ["view"], permissionPolicy })).text).toBe("ok")
    expect(toolResultsIn(world.last())).toEqual([expect.stringContaining("outcome is unknown")])
  }),
)

it.live(
  "in a turn on the caller's messages, rows has only what the turn has added",
  onOwnRuntime({ script: [hang, "ok"] }, function* (world) {
    const turn = yield* Effect.forkChild(attempt({ messages: [{ role: "user", text: "go" }] }))
    yield* waitFor(world.last)
    yield* killIn(world)
    expect((yield* Fiber.join(turn)).rows).toMatchObject([{ role: "assistant", text: "ok" }])
    expect(world.last().messages.map(({ text }) => text)).toEqual(["go"])
  }),
)

it.live(
  "a turn that keeps killing runtimes fails after five, and its neighbours lose two and go on",
  onOwnRuntime({}, function* ({ model, home }) {
    const [neighbours, released] = [["n1", "n2", "n3"], Promise.withResolvers()]
    const asked = (prompt) => model.requests.filter(({ last }) => last.endsWith(prompt)).length
    model.play(() => released.promise.then(() => "ok"))
    let runtime
    const others = yield* Effect.forkChild(allAtOnce(neighbours, (name) => say(name, { conversation: name })))
    const poison = yield* Effect.forkChild(say("poison").pipe(watchingLeases((leased) => (runtime = leased))))
    for (const round of [1, 2, 3, 4, 5]) {
      yield* waitFor(() => asked("poison") === round && neighbours.every((name) => asked(name) === Math.min(round, 3)))
      yield* runtime.kill
    }
    expect(yield* Effect.flip(Fiber.join(poison))).toMatchObject({ _tag: "RuntimeLost", replaySafe: true })
    released.resolve()
    expect((yield* Fiber.join(others)).map(({ text }) => text)).toEqual(["ok", "ok", "ok"])
    expect(model.requests).toHaveLength(5 + 3 * 3)
    yield* waitFor(() => runtimesUnder(home).length === 0)
    expect((yield* say("next")).text).toBe("ok")
  }),
)
