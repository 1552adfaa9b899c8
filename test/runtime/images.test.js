import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { describe, expect } from "vitest"
import { attempt } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { plainTool } from "../support/core.js"
import { gif, noisyPng, png } from "../support/images.js"
import { call, conversationIn, isSummaryRequest } from "../support/script.js"
import { everyRoute, says, status, subscription, useRudeServer } from "./rude.js"
import { makeWorld } from "./world.js"

// What is learnt holds for a model, so each test has one of its own.
const models = []
const withModels = (routes, vision) =>
  routes.map((route) => {
    const id = `seeing-${models.length}`
    models.push({ id, wire: route.wire, vision })
    return { ...route, model: id, vision: true }
  })
const test = useRudeServer({ models })

const shades = (count, from = 1) => Array.from({ length: count }, (_, at) => png(from + at))
const sentIn = ({ body }) => JSON.stringify(body).match(/(?<=base64,|"data":")[^"]+/g) ?? []
const dataOf = (images) => images.map(({ data }) => data)

const refusing =
  (isRefused, message, code = 400) =>
  (response, request) =>
    (isRefused(sentIn(request), request) ? status(code, { error: { message } }) : says("ok"))(response, request)
const overTen = (message) => refusing((images) => images.length > 10, message)
const listed = (count) => ({
  max_prompt_images: count,
  supported_media_types: ["image/png"],
  max_prompt_image_size: 3_145_728,
})

/** The turn's `leftOut.images`, and how many requests it took. */
const saying = Effect.fnUntraced(function* (chat, images, more) {
  const before = chat.requests.length
  const { leftOut } = yield* chat.say("look", { images, ...more })
  return [leftOut?.images ?? 0, chat.requests.length - before]
})

describe("a model that takes ten images", () => {
  for (const [words, routes] of [
    ["too many images: maximum allowed for model gemini-2.5-pro is 10, got 14", withModels(everyRoute)],
    ["14 images were provided, but the model supports a maximum of 10 images.", withModels(subscription.slice(0, 1))],
    ["Bad Request", withModels(subscription, listed(10))],
  ]) {
    test(`and says "${words}" sees the newest, from then on and in every chat`, routes, function* (open) {
      const [chat, other] = [open(overTen(words)), open(overTen(words))]
      expect(yield* saying(chat, shades(8))).toEqual([0, 1])
      expect(yield* saying(chat, shades(6, 9))).toEqual([4, 2])
      expect(sentIn(chat.requests.at(-1))).toEqual(dataOf(shades(10, 5)))
      expect(conversationIn(chat.requests.at(-1)).match(/An image is left out/g)).toHaveLength(4)
      expect(yield* saying(chat, shades(1, 15))).toEqual([5, 1])
      expect(yield* saying(other, Array(12).fill(png()))).toEqual([2, 1])
    })
  }

  test(
    "and gives no reason is found out, though its list says one",
    withModels(everyRoute, listed(1)),
    function* (open) {
      const chat = open(overTen("invalid request body"))
      expect(yield* saying(chat, Array(10).fill(png()))).toEqual([0, 1])
      expect(yield* saying(chat, [png()])).toEqual([1, 2])
      expect(yield* saying(chat, [png(1)])).toEqual([2, 1])
      expect(sentIn(chat.requests.at(-1)).at(-1)).toBe(png(1).data)
    },
  )
})

for (const [words, routes] of [
  ["image media type not supported", withModels(everyRoute)],
  ["Bad Request", withModels(subscription, listed(5))],
]) {
  test(`a type that is refused with "${words}" is left out, and no other`, routes, function* (open) {
    const noGif = refusing((images) => images.includes(gif.data), words)
    const [chat, other] = [open(noGif), open(noGif)]
    expect(yield* saying(chat, [png(1), gif, png(2)])).toEqual([1, 2])
    expect(yield* saying(other, [png(1), gif])).toEqual([1, 1])
    expect(sentIn(other.requests[0])).toEqual([png(1).data])
  })
}

test("a type that the list lacks is sent until it is refused", withModels(subscription, listed(1)), function* (open) {
  expect(yield* saying(open(says("ok")), [gif, png()])).toEqual([0, 1])
})

test("an image that is too large is left out, and smaller ones stay", withModels(everyRoute), function* (open) {
  const chat = open(
    refusing(
      (images) => images.some(({ length }) => length > 5000),
      "image exceeds 5 kB maximum: 9427 bytes > 5000 bytes",
    ),
  )
  expect(yield* saying(chat, [png(1), png(2, 6000), png(3), png(4, 7000)])).toEqual([2, 3])
  expect(sentIn(chat.requests.at(-1))).toEqual(dataOf([png(1), png(3)]))
})

test("a request that images make too large loses the oldest, and no text", withModels(everyRoute), function* (open) {
  const chat = open(refusing((_, { body }) => JSON.stringify(body).length > 100_000, "failed to parse request", 413))
  for (const shade of [1, 2]) yield* chat.say(`photo ${shade}`, { images: [png(shade, 30_000)] })
  expect(yield* saying(chat, [png(3, 30_000)])).toEqual([1, 2])
  expect(yield* saying(chat, [])).toEqual([1, 1])
  expect(sentIn(chat.requests.at(-1))).toEqual(dataOf([2, 3].map((shade) => png(shade, 30_000))))
  expect([conversationIn(chat.requests.at(-1)), chat.requests.some(isSummaryRequest)]).toEqual([
    expect.stringContaining("photo 1"),
    false,
  ])
})

for (const words of ["Could not process image", "Bad Request"]) {
  test(`a damaged image, refused with "${words}", costs no other`, withModels(everyRoute, listed(1)), function* (open) {
    const damaged = png(99)
    const picky = refusing((images) => images.includes(damaged.data), words)
    const [chat, other] = [open(picky), open(picky)]
    yield* saying(chat, shades(3))
    expect((yield* saying(chat, [damaged]))[0]).toBe(1)
    expect(yield* saying(chat, shades(2, 4))).toEqual([1, 1])
    expect(sentIn(chat.requests.at(-1))).toEqual(dataOf(shades(5)))
    expect(yield* saying(other, shades(6))).toEqual([0, 1])
  })
}

test(
  "a refusal that is not the images' fault fails the turn, and teaches nothing",
  withModels(everyRoute),
  function* (open) {
    const chat = open(refusing(() => true, "No."))
    expect((yield* Effect.flip(chat.say("look", { images: shades(4) }))).message).toContain("No.")
    expect(chat.requests.length).toBeLessThan(7)
    expect(yield* saying(open(says("ok")), shades(4))).toEqual([0, 1])
  },
)

describe("a large image", () => {
  const wide = noisyPng(2400, 40)

  /** Runs turns in an app of their own, and gives the images that its runtimes were sent to scale, or as a history. */
  const inNewApp = Effect.fnUntraced(function* (world, turns) {
    const seen = { scaled: 0, seededWhole: false }
    const sdk = yield* Effect.provide(CopilotSdk, realSdk)
    const watched = (runtime) => ({
      ...runtime,
      scaleDown: (image) => (seen.scaled++, runtime.scaleDown(image)),
      create: (spec) => ((seen.seededWhole ||= JSON.stringify(spec.history).includes(wide.data)), runtime.create(spec)),
    })
    const results = yield* world
      .app(Effect.forEach(turns, (turn) => attempt({ conversation: "c", prompt: "go", ...turn })))
      .pipe(Effect.provideService(CopilotSdk, { start: (spec) => Effect.map(sdk.start(spec), watched) }))
    return { ...seen, leftOut: results.map(({ leftOut }) => leftOut?.images ?? 0) }
  })

  it.live("is scaled down once in a process, from a prompt or a tool, to the same bytes", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld([call("shoot"), "ok"])
      const tools = [
        { ...plainTool("shoot"), run: () => Effect.succeed({ text: "Shot.", images: [noisyPng(2100, 8)] }) },
      ]
      expect(yield* inNewApp(world, [{ images: [wide], tools }, {}])).toMatchObject({ scaled: 2, leftOut: [0, 0] })
      const before = sentIn(world.last())
      expect(before.map((data) => Buffer.from(data, "base64").readUInt32BE(16))).toEqual([2000, 2000])
      expect(yield* inNewApp(world, [{}, { model: "scripted" }])).toEqual({
        scaled: 2,
        seededWhole: false,
        leftOut: [0, 0],
      })
      expect(sentIn(world.last())).toEqual(before)
    }).pipe(Effect.scoped),
  )

  it.live("that was refused with 413 costs nothing after a restart", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld((request) => (sentIn(request).length > 0 ? { error: { status: 413 } } : "ok"))
      expect(yield* inNewApp(world, [{ images: [wide] }])).toMatchObject({ scaled: 1, leftOut: [1] })
      const [before] = world.last().messages
      expect(yield* inNewApp(world, [{}, {}])).toEqual({ scaled: 0, seededWhole: false, leftOut: [1, 1] })
      expect(world.model.requests).toHaveLength(4)
      expect(world.last().messages[0].text.split("\n").at(-1)).toBe(before.text.split("\n").at(-1))
    }).pipe(Effect.scoped),
  )
})
