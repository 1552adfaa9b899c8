import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { expect } from "vitest"
import { compact } from "../../src/index.ts"
import { pass } from "../support/clock.js"
import { eventsOf, frameOf } from "../support/wires.js"
import { everyRoute, over, says, sse, useRudeServer } from "./rude.js"

const test = useRudeServer({ stallTimeoutSeconds: 1, stillClock: true })

/** Runs `effect`, and answers its request with `ping` ten times a second, and with the reply after `count` of them. */
const keptAlive = Effect.fnUntraced(function* (chat, effect, ping, count) {
  const asked = Promise.withResolvers()
  chat.answers.splice(0, Infinity, (response, { wire }) => asked.resolve({ response, wire }))
  const fiber = yield* Effect.forkChild(effect)
  const answering = Effect.gen(function* () {
    const { response, wire } = yield* Effect.promise(() => asked.promise)
    const [first, ...rest] = eventsOf(wire, [{ text: "At last." }]).map(frameOf)
    response.writeHead(200, sse).write(first)
    for (let sent = 0; sent < count && !response.destroyed; sent++) {
      response.write(ping)
      yield* pass(100)
    }
    response.end(rest.join(""))
  })
  yield* Effect.forkChild(answering)
  return yield* Fiber.join(fiber)
})

test("keep-alives alone end a turn at ten times the stall limit", over("completions", everyRoute), function* (open) {
  const chat = open()
  const { reason, detail } = yield* Effect.flip(keptAlive(chat, chat.say(), ": ping\n\n", Infinity))
  expect([reason, detail]).toEqual(["stalled", "it sent only keep-alives for 10 seconds"])
})

for (const [ping, routes] of [
  [": PROCESSING\n\n", everyRoute],
  ["\n", over("completions", everyRoute)],
  [frameOf({ type: "ping" }), over("messages", everyRoute)],
]) {
  test(`${JSON.stringify(ping)} carries a turn past the stall limit`, routes, function* (open) {
    const chat = open()
    expect((yield* keptAlive(chat, chat.say(), ping, 30)).text).toBe("At last.")
  })
}

test("keep-alives carry a summary past the stall limit", over("completions", everyRoute), function* (open) {
  const chat = open(says("ok"))
  yield* chat.say()
  expect((yield* keptAlive(chat, compact(chat.input), ": ping\n\n", 30)).summary).toBe("At last.")
})
