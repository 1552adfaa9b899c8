// Draws keys, and has the server quote them in its errors.
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as FastCheck from "fast-check"
import { inspect } from "node:util"
import { expect } from "vitest"
import { compact } from "../../src/index.ts"
import { user } from "../support/core.js"
import { filesHolding, readOrEmpty } from "../support/system.js"
import { byok, failsInStream, notOver, over, says, status, subscription, useRudeServer } from "./rude.js"

const test = useRudeServer()
const seed = Number(process.env.SEED ?? 1)

const { constantFrom, record, stringMatching, tuple } = FastCheck

const each = (change) => (key) => Array.from(key, (character) => change(character.charCodeAt(0))).join("")
const inJson = (key) => JSON.stringify(key).slice(1, -1)

const encodings = {
  plain: (key) => key,
  json: (key) => inJson(key).replaceAll("/", "\\/"),
  "json twice": (key) => inJson(inJson(key)),
  unicode: each((code) => `\\u${code.toString(16).padStart(4, "0")}`),
  url: encodeURIComponent,
  "url twice": (key) => encodeURIComponent(encodeURIComponent(key)),
  "url, every byte": each((code) => `%${code.toString(16)}`),
  "url of json": (key) => encodeURIComponent(inJson(key)),
  html: (key) =>
    key.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;").replaceAll("/", "&#x2F;"),
  base64: (key) => Buffer.from(`user:${key}`).toString("base64"),
  hex: (key) => Buffer.from(key).toString("hex"),
  "cut short": (key) => key.slice(0, 23),
}

const places = {
  apiKey: (key) => ({ apiKey: Redacted.make(key) }),
  scheme: (key) => ({ headers: { Authorization: Redacted.make(`Api-Key ${key}`) } }),
  header: (key) => ({ headers: { "x-goog-api-key": key } }),
  login: (key) => ({ headers: { Authorization: `Basic ${Buffer.from(`me:${key}`).toString("base64")}` } }),
  cookie: (key) => ({ headers: { Cookie: `theme=dark; session=${key}` } }),
  query: (key, url) => ({ baseUrl: `${url}/?key=${encodeURIComponent(key)}` }),
}

const quotes = {
  json: (said) => status(400, { error: { message: said } }),
  text: (said) => status(403, said),
  "status 200": (said) => status(200, { error: { message: said } }),
  stream: (said) => failsInStream({ code: "invalid_api_key", message: said }),
  code: (said) => status(400, { error: { code: said } }, { "x-request-id": said }),
  "at the cut": (said) => status(400, { error: { message: `${"x".repeat(470)} ${said}` } }),
}

const letters = stringMatching(/^[A-Za-z0-9]{10}$/)
const keyOf = (symbol) => tuple(letters, symbol, letters, symbol, letters).map((parts) => `sk-${parts.join("")}`)

/** Every encoding in every kind of error, each with a key and a place drawn for it. */
const draw = (key, kinds, salt) => {
  const pairs = Object.values(encodings).flatMap((encode) => kinds.map((quote) => ({ encode, quote })))
  const drawn = record({ key, place: constantFrom(...Object.values(places)) })
  return FastCheck.sample(drawn, { seed: seed + salt, numRuns: pairs.length }).map((one, at) => ({
    ...one,
    ...pairs[at],
  }))
}

/** A part from the middle is enough to count as a leak, and is the same however much more JSON is put around it. */
const tracesOf = (key, encode) => [
  key.slice(3, 13),
  key.slice(15, 23),
  ...(encode(key).match(/[A-Za-z0-9]{20}/g) ?? []),
]

const expectNoTrace = (traces, outcomes, { log, home }) => {
  const told = inspect([outcomes, log], { depth: null, maxStringLength: null, maxArrayLength: null })
  const stored = filesHolding(home, "").map(readOrEmpty).join("\n")
  expect(stored).toContain('"go"')
  expect(traces.filter((trace) => told.includes(trace) || stored.includes(trace))).toEqual([])
}

const failedTurn = Effect.fnUntraced(function* (chat, more) {
  const error = yield* Effect.flip(chat.say("go", more))
  expect(error.message).toMatch(/Bad key .*<redacted>/)
  return [error, error.message, chat.events]
})

test("no encoding of a key is left in an error, an event, the log or a file", byok, function* (open, world) {
  const key = keyOf(constantFrom("/", "+", "=", '"', "\\", "&", "%", "<", ":"))
  const cases = draw(key, Object.values(quotes), world.wire.length)
  const outcomes = yield* Effect.forEach(cases, ({ key: secret, encode, place, quote }) => {
    const chat = open(quote(`Bad key ${encode(secret)} given`))
    return failedTurn(chat, { endpoint: { ...chat.input.endpoint, ...place(secret, world.url) } })
  })
  expectNoTrace(
    cases.flatMap(({ key: secret, encode }) => tracesOf(secret, encode)),
    outcomes,
    world,
  )
})

const tokens = (salt) => FastCheck.sample(keyOf(constantFrom("_")), { seed: seed + salt, numRuns: 1 })[0]

test("no encoding of a GitHub token is either", notOver("responses", subscription), function* (open, world) {
  const token = tokens(world.wire.length + 100)
  const outcomes = []
  for (const encode of Object.values(encodings)) {
    for (const quote of [quotes.json, quotes["status 200"], quotes.stream, quotes["at the cut"]]) {
      outcomes.push(yield* failedTurn(open(quote(`Bad key ${encode(token)} given`)), { credential: user(token) }))
    }
  }
  expectNoTrace(
    Object.values(encodings).flatMap((encode) => tracesOf(token, encode)),
    outcomes,
    world,
  )
})

test("nor when GitHub refuses the account, or a summary", over("completions", subscription), function* (open, world) {
  const [refused, accepted] = [tokens(200), tokens(201)]
  world.refusedTokens.set(refused, status(401, { message: `Bad key ${refused}` }))
  const chat = open(says("ok"), quotes.json(`Bad key ${accepted}`))
  yield* chat.say("go", { credential: user(accepted) })
  const errors = [
    yield* Effect.flip(chat.say("go", { conversation: undefined, credential: user(refused) })),
    yield* Effect.flip(compact({ ...chat.input, credential: user(accepted) })),
  ]
  expect(errors.map(({ message }) => message)).toEqual(errors.map(() => expect.stringContaining("Bad key <redacted>")))
  expectNoTrace(
    [refused, accepted].flatMap((token) => tracesOf(token, encodings.plain)),
    errors,
    world,
  )
})
