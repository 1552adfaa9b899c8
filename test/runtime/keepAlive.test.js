import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { compact } from "../../src/index.ts"
import { eventsOf, frameOf } from "../support/wires.js"
import { byok, over, says, sse, useRudeServer } from "./rude.js"

const test = useRudeServer({ stallTimeoutSeconds: 1 })

/** Sends `ping` ten times a second, and the reply after `count` of them. */
const keepingAlive = (ping, count) => (response, request) => {
  const [first, ...rest] = eventsOf(request.wire, [{ text: "At last." }]).map(frameOf)
  response.writeHead(200, sse).write(first)
  let sent = 0
  const timer = setInterval(() => (sent++ < count ? response.write(ping) : response.end(rest.join(""))), 100)
  response.on("close", () => clearInterval(timer))
}

test("keep-alives alone end a turn at ten times the stall limit", over("completions", byok), function* (open) {
  const { reason, detail } = yield* Effect.flip(open(keepingAlive(": ping\n\n", Infinity)).say())
  expect([reason, detail]).toEqual(["stalled", "it sent only keep-alives for 10 seconds"])
})

for (const [ping, routes] of [
  [": PROCESSING\n\n", byok],
  ["\n", over("completions", byok)],
  [frameOf({ type: "ping" }), over("messages", byok)],
]) {
  test(`${JSON.stringify(ping)} carries a turn past the stall limit`, routes, function* (open) {
    expect((yield* open(keepingAlive(ping, 30)).say()).text).toBe("At last.")
  })
}

test("keep-alives carry a summary past the stall limit", over("completions", byok), function* (open) {
  const chat = open(says("ok"), keepingAlive(": ping\n\n", 30))
  yield* chat.say()
  expect((yield* compact(chat.input)).summary).toBe("At last.")
})
