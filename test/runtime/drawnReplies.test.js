// Draws responses, and checks that the text delivered, the rows stored and the tools run are what was sent.
import * as Effect from "effect/Effect"
import * as FastCheck from "fast-check"
import { setImmediate } from "node:timers/promises"
import { expect } from "vitest"
import { Transcript } from "../../src/index.ts"
import { conversationOf, plainTool } from "../support/core.js"
import { draws } from "../support/draws.js"
import { bytesOf, toolResultsIn } from "../support/script.js"
import { eventsOf, frameOf } from "../support/wires.js"
import { everyRoute, sse, status, useRudeServer } from "./rude.js"

const test = useRudeServer()
const seed = Number(process.env.SEED ?? 1)
const turnsPerRoute = draws(8, 25)

const { array, constantFrom, integer, oneof, record, tuple } = FastCheck

const awkward = constantFrom("👩‍👩‍👧", "\u2028", "\r\n", "\n\ndata: [DONE]\n\n", '{"error":"x"}', "\\ud83d", " ", "<b>")
const words = array(oneof(FastCheck.string({ unit: "binary", maxLength: 6 }), awkward), { maxLength: 3 }).map(
  (all) => `a${all.join("")}z`,
)
const sizes = (max) => array(integer({ min: 1, max }), { minLength: 1, maxLength: 4 })

const cutInto = (whole, lengths) => {
  const pieces = []
  for (let at = 0; at < whole.length;) pieces.push(whole.slice(at, (at += lengths[pieces.length % lengths.length])))
  return pieces
}

const drawTurns = () => {
  const deltas = (text) => tuple(text, sizes(9)).map(([whole, lengths]) => cutInto(whole, lengths))
  const said = record({ text: deltas(words) })
  const thought = record({ reasoning: deltas(words) })
  const ids = ["call_0", "functions.work:0", "a|b c/é", "__proto__", "x".repeat(90), "0", ""]
  const call = record({
    id: constantFrom(...ids),
    name: constantFrom("work", "rest"),
    json: deltas(words.map((about) => JSON.stringify({ about }))),
  })
  const including = (item, others) =>
    tuple(array(others, { maxLength: 3 }), item, array(others, { maxLength: 3 })).map((items) => items.flat())
  const withCalls = including(call, oneof(said, thought, call))
  const turn = record({
    responses: tuple(array(withCalls, { maxLength: 2 }), including(said, oneof(said, thought))),
    packets: sizes(400),
  })
  return FastCheck.sample(turn, { seed, numRuns: turnsPerRoute })
}

const inPackets =
  (items, lengths) =>
  async (response, { wire }) => {
    response.writeHead(200, sse)
    for (const packet of cutInto(Buffer.from(eventsOf(wire, items).map(frameOf).join("")), lengths)) {
      response.write(packet)
      await setImmediate()
    }
    response.end()
  }

const joined = (items, field) => items.flatMap((item) => item[field] ?? []).join("")
const callsIn = (items) => items.flatMap(({ name, json }) => (name ? `${name} ${json.join("")}` : []))
const named = ({ name, arguments: given }) => `${name} ${JSON.stringify(given)}`

const check = Effect.fnUntraced(function* (open, { responses: [rounds, last], packets }) {
  const responses = [...rounds, last]
  const chat = open(...responses.map((items) => inPackets(items, packets)), status(400, "No."))
  const ran = []
  const tools = ["work", "rest"].map((name) =>
    plainTool(name, (call) => Effect.sync(() => (ran.push(named(call)), named(call)))),
  )
  const { text } = yield* chat.say("go", { tools })

  const everything = responses.flat()
  expect(text).toBe(joined(last, "text"))
  expect(chat.deltas("TextDelta")).toBe(joined(everything, "text"))
  expect(chat.deltas("ReasoningDelta")).toBe(joined(everything, "reasoning"))
  expect(chat.events.filter(({ _tag }) => _tag === "TextReplaced")).toEqual([])
  expect(ran.toSorted()).toEqual(callsIn(everything).toSorted())
  expect(toolResultsIn(chat.requests.at(-1)).toSorted()).toEqual(ran.toSorted())

  const { entries } = yield* (yield* Transcript).read(yield* conversationOf(chat.id))
  expect(entries.map(({ row }) => [row.role, row.text, ...(row.toolCalls ?? []).map(named)])).toEqual([
    ["user", "go"],
    ...responses.flatMap((items) => [
      ["assistant", joined(items, "text"), ...callsIn(items)],
      ...callsIn(items).map((call) => ["tool", call]),
    ]),
  ])

  // A refused turn costs the session, so a rebuilt one sends the second of these.
  for (const prompt of ["live", "rebuilt"]) yield* Effect.flip(chat.say(prompt, { tools }))
  const [live, rebuilt] = chat.requests.slice(-2).map((request) => bytesOf(request).join("\n").replace(/"}]$/, ""))
  expect(rebuilt.slice(0, live.length)).toBe(live)
})

test(`${turnsPerRoute} drawn turns are delivered, stored and run as they were sent`, everyRoute, function* (open) {
  for (const turn of drawTurns()) yield* check(open, turn)
})
