import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib"
import { describe, expect } from "vitest"
import { answer, compact } from "../../src/index.ts"
import { outcomeOf, plainTool, rowsOf } from "../support/core.js"
import { conversationIn, toolResultsIn } from "../support/script.js"
import { eventsOf, frameOf } from "../support/wires.js"
import { everyRoute, notOver, over, reply, says, sse, status, streamOf, useRudeServer } from "./rude.js"

const test = useRudeServer()

const weatherIn = (city, id = city) => ({ id, name: "weather", json: JSON.stringify({ city }) })

/** A turn with a tool that notes each city that it is asked about. */
const withWeather = Effect.fnUntraced(function* (chat) {
  const ran = []
  const tool = plainTool("weather", ({ arguments: { city } }) => Effect.sync(() => (ran.push(city), `Rain in ${city}`)))
  const outcome = yield* outcomeOf(chat.say("go", { tools: [tool] }))
  return { outcome, ran: ran.toSorted() }
})

const bothCities = ["user: go", "assistant:", "tool: Rain in Oslo", "tool: Rain in Lima", "assistant: ok"]
const tagsOf = ({ events }) => events.map(({ _tag }) => _tag)

describe("a response of several items", () => {
  test("is one reply with all its text", everyRoute, function* (open) {
    const chat = open(reply([{ reasoning: "a" }, { text: "Part one." }, { reasoning: "b" }, { text: " Part two." }]))
    expect(yield* chat.say()).toMatchObject({ text: "Part one. Part two.", finishReason: "stop" })
    expect([chat.deltas("TextDelta"), chat.deltas("ReasoningDelta")]).toEqual(["Part one. Part two.", "ab"])
    expect(tagsOf(chat)).not.toContain("TextReplaced")
    expect(yield* rowsOf(chat.id)).toEqual(["user: go", "assistant: Part one. Part two."])
  })

  test("keeps text that reasoning follows", everyRoute, function* (open) {
    expect((yield* open(reply([{ text: "The text." }, { reasoning: "Done." }])).say()).text).toBe("The text.")
  })

  test("has each of its calls stored and reported", everyRoute, function* (open) {
    const chat = open(reply([{ reasoning: "a" }, weatherIn("Oslo"), { reasoning: "b" }, weatherIn("Lima")]), says("ok"))
    expect((yield* withWeather(chat)).ran).toEqual(["Lima", "Oslo"])
    expect(yield* rowsOf(chat.id)).toEqual(bothCities)
    expect(tagsOf(chat).filter((tag) => /Replied|Tool/.test(tag))).toEqual(
      "Replied ToolStarted ToolStarted ToolFinished ToolFinished Replied".split(" "),
    )
  })

  test("goes to another model as one message", over("responses", everyRoute), function* (open, { url }) {
    const chat = open(reply([{ reasoning: "a" }, weatherIn("Oslo"), { reasoning: "b" }, weatherIn("Lima")]), says("ok"))
    yield* withWeather(chat)
    yield* chat.say("next", { endpoint: { api: "openai-completions", baseUrl: url, allowPrivateNetwork: true } })
    const sent = chat.requests.at(-1).messages.map(({ role, toolCalls }) => `${role} ${toolCalls.length}`)
    expect(sent).toEqual(["user 0", "assistant 2", "tool 0", "tool 0", "assistant 0", "user 0"])
  })

  test("is whole when it goes on past the output limit", everyRoute, function* (open) {
    const first = [{ reasoning: "a" }, { text: "One, " }, { reasoning: "b" }, { text: "two, " }]
    const chat = open(reply(first, "length"), says("three."))
    expect(yield* chat.say()).toMatchObject({ text: "One, two, three.", finishReason: "stop" })
    expect(chat.deltas("TextDelta")).toBe("One, two, three.")
  })
})

describe("two calls with one id", () => {
  const twins = reply([weatherIn("Oslo", "same"), weatherIn("Lima", "same")])

  test("each run once", everyRoute, function* (open) {
    const chat = open(twins, says("ok"))
    expect((yield* withWeather(chat)).ran).toEqual(["Lima", "Oslo"])
    expect(toolResultsIn(chat.requests[1]).toSorted()).toEqual(["Rain in Lima", "Rain in Oslo"])
    expect(yield* rowsOf(chat.id)).toEqual(bothCities)
  })
})

const chunk = (delta, finish_reason) => ({ choices: [{ index: 0, delta, finish_reason }] })

describe("calls in the deltas of", () => {
  const [oslo, lima] = ["Oslo", "Lima"].map((city) => ({ name: "weather", arguments: JSON.stringify({ city }) }))
  const habits = {
    "a server that gives no id and no type": [
      { index: 0, function: oslo },
      { index: 1, id: "", function: lima },
    ],
    "a server that gives each call one index and one id": [
      { index: 0, id: "a", function: oslo },
      { index: 0, id: "a", function: lima },
    ],
    "a server that gives no index, and the arguments as an object": ["Oslo", "Lima"].map((city) => ({
      id: city,
      function: { name: "weather", arguments: { city } },
    })),
    "a server that opens each with its name alone, under one index and one id": [oslo, lima].flatMap((whole) => [
      { index: 0, id: "a", function: { name: "weather", arguments: "" } },
      { index: 0, function: { arguments: whole.arguments } },
    ]),
    "a server that starts each with {}, and ends with all of it again": [oslo, lima].flatMap((whole, index) =>
      ["{}", whole.arguments, whole.arguments, ""].map((json) => ({
        index,
        id: `c${index}`,
        function: { ...whole, arguments: json },
      })),
    ),
    "a server that gives the index only at first": [oslo, lima].flatMap((whole, index) => [
      { index, id: `c${index}`, function: { name: "weather" } },
      { index: null, function: { arguments: whole.arguments } },
    ]),
    "a server that interleaves them by id alone": [
      ...["a", "b"].map((id) => ({ id, function: { name: "weather" } })),
      ...[oslo, lima].map((whole, at) => ({ id: "ab"[at], function: { arguments: whole.arguments } })),
    ],
    "a server that interleaves them and repeats each name": ['{"city":', "CITY", "}"].flatMap((piece) =>
      ["Oslo", "Lima"].map((id, index) => ({
        index,
        id,
        function: { name: "weather", arguments: piece.replace("CITY", `"${id}"`) },
      })),
    ),
  }
  for (const [who, deltas] of Object.entries(habits)) {
    test(`${who} each run once`, over("completions", everyRoute), function* (open) {
      const events = [...deltas.map((call) => chunk({ tool_calls: [call] })), chunk({}, "stop"), "[DONE]"]
      const chat = open(
        streamOf(() => events),
        says("ok"),
      )
      expect((yield* withWeather(chat)).ran).toEqual(["Lima", "Oslo"])
      expect(yield* rowsOf(chat.id)).toEqual(bothCities)
    })
  }
})

test("calls in a choice of their own are run", over("completions", everyRoute), function* (open) {
  const call = { id: "a", function: { name: "weather", arguments: '{"city":"Oslo"}' } }
  const choices = [{ content: "Let me look." }, { tool_calls: [call] }].map((message) => ({
    message,
    finish_reason: "tool_calls",
  }))
  const chat = open(status(200, { choices }), says("ok"))
  expect([(yield* withWeather(chat)).ran, chat.deltas("TextDelta")]).toEqual([["Oslo"], "Let me look.ok"])
})

describe("reasoning between tags", () => {
  test("is no part of the answer, and goes back to the model as it came", everyRoute, function* (open) {
    const chat = open(says(["<thi", "nk>two and", " two</t", 'hink>\n\n{"n"', ":4}"]), says("ok"))
    expect(yield* answer(Schema.Struct({ n: Schema.Number }), { ...chat.input, prompt: "go" })).toEqual({ n: 4 })
    expect([chat.deltas("ReasoningDelta"), chat.deltas("TextDelta")]).toEqual(["two and two", '{"n":4}'])
    expect(chat.events.find(({ reply: row }) => row).reply).toMatchObject({ reasoning: "two and two", text: '{"n":4}' })
    yield* chat.say("next")
    expect(conversationIn(chat.requests[1])).toContain('<think>two and two</think>\n\n{"n":4}')
  })

  test("is no part of a summary", over("completions", everyRoute), function* (open) {
    const chat = open(says("ok"), says("<think>Let me see.</think>They said go."))
    yield* chat.say()
    expect((yield* compact({ ...chat.input, instructions: chat.id })).summary).toBe("They said go.")
  })

  for (const [sent, text] of [
    ["\n<THINKING>a</THINKING>\n<thought>b</thought> Four.", "Four."],
    ["The template opened the tag.\n</think>\n\nFour.", "Four."],
    ["Models write <think>this</think> first.", undefined],
    ["It ends at `</think>`.", undefined],
    ['two and two</think>{"n":4}', '{"n":4}'],
    ["It ends with **</think>** and then answers.", undefined],
    ['{"pattern":"^.+</think>x"}', undefined],
    ["Like this:\n```\n</think>\n```", undefined],
    ["<think> is the tag that it uses.", undefined],
    ["<thin", undefined],
    ["  <b>Bold</b>", undefined],
  ]) {
    test(`in ${JSON.stringify(sent)} leaves ${text ?? "all of it"}`, over("completions", everyRoute), function* (open) {
      expect((yield* open(says(Array.from(sent))).say()).text).toBe(text ?? sent)
    })
  }
})

describe("a reply that the model does not finish", () => {
  const refusal = reply([{ refusal: ["I cannot ", "help with that."] }])

  test("has the words of its refusal", notOver("messages", everyRoute), function* (open) {
    const chat = open(refusal)
    expect((yield* chat.say()).text).toBe("I cannot help with that.")
    expect(chat.deltas("TextDelta")).toBe("I cannot help with that.")
  })

  for (const items of [[], [{ text: "Half" }], [weatherIn("Oslo")]]) {
    test(`fails, and is not stored, if a filter stops it after ${JSON.stringify(items)}`, everyRoute, function* (open) {
      const chat = open(reply(items, "content_filter"))
      const { outcome, ran } = yield* withWeather(chat)
      expect([outcome.reason, outcome.message, ran]).toEqual(["rejected", expect.stringMatching(/content_filter/), []])
      expect([tagsOf(chat), yield* rowsOf(chat.id)]).toEqual([expect.arrayContaining(["ModelCalled"]), ["user: go"]])
    })
  }

  for (const items of [[], [{ text: "Half" }]]) {
    test(`is no summary, if a filter stops it after ${JSON.stringify(items)}`, everyRoute, function* (open) {
      const chat = open(says("ok"), reply(items, "content_filter"), says("ok"))
      yield* chat.say("apple")
      expect((yield* Effect.flip(compact(chat.input))).message).toContain("content_filter")
      yield* chat.say()
      expect(conversationIn(chat.requests.at(-1))).toContain("apple")
    })
  }

  test("is tried again if its stream just ends", everyRoute, function* (open) {
    const early = streamOf((wire) => eventsOf(wire, [{ text: "o" }]).slice(0, wire === "responses" ? -1 : -3))
    expect((yield* open(early, says("ok")).say()).text).toBe("ok")
  })

  test("fails if it ends in an error", everyRoute, function* (open) {
    const chat = open(reply([{ text: "Half" }], "error"))
    expect((yield* Effect.flip(chat.say())).reason).toBe("transient")
    expect(yield* rowsOf(chat.id)).toEqual(["user: go"])
  })

  test("says so if it keeps hitting the output limit", everyRoute, function* (open) {
    const result = yield* open(reply([{ text: "More. " }], "length")).say()
    expect(result).toMatchObject({ text: "More. More. More. ", finishReason: "length" })
  })

  for (const [what, item] of Object.entries({
    reasoning: { reasoning: "Hmm." },
    "tool call": { ...weatherIn("Oslo"), json: '{"city":"Os' },
  })) {
    test(`fails if its ${what} keeps hitting the output limit`, everyRoute, function* (open) {
      const chat = open(reply([item], "length"))
      const { outcome, ran } = yield* withWeather(chat)
      expect([outcome.reason, outcome.message, ran]).toEqual(["rejected", expect.stringMatching(/output limit/), []])
    })
  }
})

describe("a reply is read", () => {
  const framesFor = ({ wire }) => eventsOf(wire, [{ text: ["It is ", "fine."] }]).map(frameOf)
  const sentAs = (change, headers) => (response, request) =>
    response.writeHead(200, { ...sse, ...headers }).end(change(framesFor(request).join("")))
  const packed = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync, zstd: zstdCompressSync }

  const ways = {
    ...Object.fromEntries(
      Object.entries(packed).map(([name, pack]) => [`in ${name}`, sentAs(pack, { "content-encoding": name })]),
    ),
    "under the wrong content type": sentAs((frames) => frames, { "content-type": "application/json" }),
    "with a byte order mark, CRLF and no event names": sentAs(
      (frames) => `\ufeff${frames.replace(/^event: .*\n/gm, "").replaceAll("\n", "\r\n")}`,
    ),
    "with lines that end in a bare CR": sentAs((frames) => frames.replaceAll("\n", "\r")),
    "with a bare CR, from a connection that stays open": (response, request) =>
      response.writeHead(200, sse).write(framesFor(request).join("").replaceAll("\n", "\r")),
    "with a bare CR at the end of each packet": async (response, request) => {
      response.writeHead(200, sse)
      for (const line of framesFor(request).join("").split("\n"))
        await new Promise((sent) => response.write(`${line}\r`, () => setImmediate(sent)))
      response.end()
    },
    "with pings, and JSON over several lines": sentAs((frames) =>
      frames.replaceAll("\n\n", "\n\n: ping\n\ndata: ping\n\n").replace(/^data: \{/gm, "data: {\ndata: "),
    ),
    "from a connection that stays open": (response, request) =>
      response.writeHead(200, sse).write(framesFor(request).join("")),
    "from a connection that is then reset": (response, request) =>
      response.writeHead(200, sse).write(framesFor(request).join(""), () => response.destroy()),
    "in one piece": (response, { wire }) => {
      const content = [{ type: "text", text: "It is fine." }]
      const whole = {
        completions: { choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] },
        responses: eventsOf("responses", [{ text: "It is fine." }]).at(-1).response,
        messages: { ...eventsOf("messages", [])[0].message, content, stop_reason: "end_turn" },
      }
      status(200, whole[wire])(response)
    },
  }
  for (const [how, send] of Object.entries(ways)) {
    test(how, everyRoute, function* (open) {
      const chat = open(send)
      expect([(yield* chat.say()).text, chat.requests.length]).toEqual(["It is fine.", 1])
    })
  }

  test("if [DONE] is all that ends it", over("completions", everyRoute), function* (open) {
    expect((yield* open(streamOf(() => [chunk({ content: "Fine." }), "[DONE]"])).say()).text).toBe("Fine.")
  })

  for (const [what, kept, dropped] of [
    ["does not repeat it", 0, undefined],
    ["repeats only its reasoning", 1, undefined],
    ["does not repeat it, and no item was done", 0, "response.output_item.done"],
  ]) {
    test(`if its last event ${what}`, over("responses", everyRoute), function* (open) {
      const events = eventsOf("responses", [{ reasoning: "Hmm." }, { text: ["Fi", "ne."] }])
      events.at(-1).response.output.length = kept
      expect((yield* open(streamOf(() => events.filter(({ type }) => type !== dropped))).say()).text).toBe("Fine.")
    })
  }

  test("only up to 32 MiB an event", over("completions", everyRoute), function* (open) {
    const chat = open(sentAs(() => gzipSync(Buffer.alloc(2 ** 26, "data: ")), { "content-encoding": "gzip" }))
    expect([(yield* Effect.flip(chat.say())).message, chat.requests.length]).toEqual([
      expect.stringMatching(/32 MiB/),
      1,
    ])
  })
})
