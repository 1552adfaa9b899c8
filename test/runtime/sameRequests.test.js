// The requests of a fixed conversation, against those that 0.2.0 sent.
import { readFileSync } from "node:fs"
import { beforeAll, describe, expect, it } from "vitest"
import { holdFixedConversation, routes, trip, verdict } from "../support/fixedConversation.js"
import { meaningOf } from "../support/jsonSchemaMeaning.js"
import { fixture, recorded } from "../support/upgrade.js"

/** The value with each of these changes, named by the change. */
const changed = (value, changes) =>
  Object.fromEntries(
    changes.map((change) => [
      JSON.stringify(change, (_, field) => (field === undefined ? "left out" : field)),
      JSON.parse(JSON.stringify({ ...value, ...change })),
    ]),
  )

const each = (field, ...values) => values.map((value) => ({ [field]: value }))
const eachLeftOut = (value) => Object.keys(value).flatMap((field) => each(field, undefined))
const badPlaces = [null, { city: "Oslo" }, { ...trip.to, city: 1 }, { ...trip.to, street: "Main" }]

/** For each Effect Schema, the values that its JSON Schema must accept, and those that it must refuse. */
const samples = {
  plan: {
    good: changed(trip, [
      {},
      ...each("title", "ab", "a".repeat(20)),
      ...each("distance", -1, 0),
      ...each("budget", 0.01, 5000),
      ...each("nights", 1, 30),
      ...each("note", "", "Quiet."),
      ...each("voucher", "FREE"),
      ...each("cabin", "business"),
      ...each("payment", { kind: "invoice", days: 30 }),
      ...each("guests", ["a"], ["a", "b", "c"]),
      ...each("bags", {}, { a: 0, b: 2 }),
    ]),
    bad: changed(trip, [
      ...eachLeftOut(trip),
      ...each("unknown", 1),
      ...each("title", "a", "a".repeat(21), 12),
      ...each("code", "osl", "OSLO"),
      ...each("distance", "1", "NaN", "Infinity", null),
      ...each("budget", 0, 5000.01, "NaN"),
      ...each("nights", 0, 31, 1.5, "3"),
      ...each("flexible", "true"),
      ...each("note", null, 1),
      ...each("voucher", 1),
      ...each("cabin", "first", null),
      ...each("payment", { kind: "cash" }, { kind: "card", days: 30 }, { kind: "invoice", days: 0.5 }),
      ...each("guests", [], ["a", "b", "c", "d"], [1], "a"),
      ...each("seat", [12], ["A", 12], [12, "A", "B"], [1.5, "A"]),
      ...each("contact", {}, { phone: {} }, { phone: { number: "1", kind: "home" } }),
      ...each("bags", { a: "1" }, { a: 0.5 }, []),
      ...each("extras", null, "none", 1),
      ...each("from", ...badPlaces),
      ...each("to", ...badPlaces),
    ]),
  },
  reserve: {
    good: changed({}, each("hotel", "Grand")),
    bad: changed({ hotel: "Grand" }, [...each("hotel", undefined, null, 1), ...each("unknown", 1)]),
  },
  balance: { good: changed({}, [{}, { unknown: 1 }]), bad: { list: [], text: "", null: null } },
  answer: {
    good: changed(verdict, [{}, ...each("stars", 1, 5), ...each("mood", "sad"), ...each("caveat", "Rain.")]),
    bad: changed(verdict, [
      ...eachLeftOut(verdict),
      ...each("unknown", 1),
      ...each("stars", 0, 6, 2.5),
      ...each("mood", "calm"),
      ...each("caveat", 1),
      ...each("best", ...badPlaces),
    ]),
  },
}

/** Each JSON Schema in a body that was made from an Effect Schema: its name and its JSON. */
const schemasIn = (body) => {
  const found = []
  JSON.parse(body, (_, node) => {
    const inWords = typeof node === "string" && /fits this JSON Schema:\n(.*)/.exec(node)?.[1]
    if (inWords) found.push({ name: "answer", json: inWords })
    const name = node?.schema ? "answer" : node?.name
    const json = name in samples && JSON.stringify(node.schema ?? node.parameters ?? node.input_schema)
    if (json) found.push({ name, json })
    return node
  })
  return found
}

const bodyOf = (request) => request.slice(request.indexOf(" ") + 1)

/** A request without its history, its schemas and what it asks of the cache. */
const settingsOf = (request) => ({
  path: request.slice(0, request.indexOf(" ")),
  ...JSON.parse(bodyOf(request), (name, value) =>
    /^(messages|input|parameters|(input_)?schema|tool_choice|prompt_cache_key|cache_control)$/.test(name)
      ? undefined
      : value,
  ),
})

const meanings = new Map()
const meaningsIn = (request) =>
  schemasIn(bodyOf(request)).map(({ name, json }) => {
    const { good, bad } = samples[name]
    if (!meanings.has(name + json)) meanings.set(name + json, { name, ...meaningOf(json, { ...good, ...bad }) })
    return meanings.get(name + json)
  })

const pieces = readFileSync(fixture("requests/pieces.txt"), "utf8").split("\n")
let today

beforeAll(async () => {
  today = await holdFixedConversation()
})

describe.each(Object.keys(routes))("a fixed conversation (%s)", (route) => {
  const before = recorded("requests/lines.json")[route].map((lines) => lines.map((line) => pieces[line - 1]).join(""))

  it("sends each setting and each tool that 0.2.0 sent", () =>
    expect(today[route].map(settingsOf)).toEqual(before.map(settingsOf)))

  it("sends JSON Schemas that describe and accept what those of 0.2.0 did", () => {
    const released = before.flatMap(meaningsIn)
    expect(new Set(released.map(({ name }) => name))).toEqual(new Set(Object.keys(samples)))
    for (const { name, accepted } of released) expect(accepted).toEqual(Object.keys(samples[name].good))
    for (const [index, request] of today[route].entries())
      expect(meaningsIn(request), `request ${index}`).toEqual(meaningsIn(before[index]))
  })
})
