import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import { gzipSync } from "node:zlib"
import { describe, expect } from "vitest"
import { compact } from "../../src/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { conversationIn, isSummaryRequest, prose, toolResultsIn } from "../support/script.js"
import { everyRoute, failsInStream, notOver, over, reply, says, status, streamOf, useRudeServer } from "./rude.js"
import { waitFor } from "./world.js"

const test = useRudeServer()

const http = (code, error, headers) => status(code, { error }, headers)
const work = reply([{ reasoning: "I will work." }, { id: "w", name: "work", json: "{}" }])

/** The turn fails after one request, for `reason` and in the server's `words`. */
const failsAtOnce = (name, routes, answer, { words, ...expected }) =>
  test(`${name} is ${expected.reason}`, routes, function* (open) {
    const chat = open(answer)
    const error = yield* Effect.flip(chat.say())
    // Effect's errors yield themselves when iterated, which sends Vitest's report of a mismatch into a loop.
    expect({ ...error }).toMatchObject({ _tag: "ModelCallFailed", ...expected })
    expect(error.message).toContain(words)
    expect([chat.requests.length, yield* rowsOf(chat.id)]).toEqual([1, ["user: go"]])
  })

describe("a reply with nothing in it", () => {
  const empty = { reason: "transient", words: "empty", replaySafe: true }
  failsAtOnce("before any tool has run", everyRoute, reply([]), empty)
  failsAtOnce("but reasoning", everyRoute, reply([{ reasoning: "Hmm." }]), empty)

  test("is no failure after a tool has run", everyRoute, function* (open) {
    expect((yield* open(work, reply([])).say("go", { tools: [plainTool("work")] })).text).toBe("")
  })

  test("not even an event is tried again", everyRoute, function* (open) {
    const chat = open(
      streamOf(() => []),
      says("ok"),
    )
    expect((yield* chat.say()).text).toBe("ok")
  })
})

describe("status 200", () => {
  const words = 'Unexpected "endpoint" or method'
  failsAtOnce("with an error body", everyRoute, http(200, { message: words }), { reason: "rejected", words })
  failsAtOnce("with a bare message", everyRoute, status(200, { code: 402, msg: "Top up." }), {
    reason: "quota",
    words: "Top up.",
  })
  failsAtOnce("with a web page", everyRoute, status(200, "<!DOCTYPE html><style>p{}</style><h1>Sign in</h1>"), {
    reason: "rejected",
    words: "answered 200: Sign in",
  })
})

describe("an error inside a stream", () => {
  const words = "You have used it all up."
  for (const [reason, code] of Object.entries({ quota: "insufficient_quota", "rate-limit": 429 })) {
    failsAtOnce(`with the code ${code}`, everyRoute, failsInStream({ code, message: words }), { reason, words })
  }

  for (const event of [
    { message: "Top up.", code: 402 },
    { choices: [], base_resp: { status_code: 1008, status_msg: "Top up: insufficient balance" } },
  ]) {
    failsAtOnce(
      JSON.stringify(event),
      over("completions", everyRoute),
      streamOf(() => [event]),
      { reason: "quota", words: "Top up" },
    )
  }

  const late = (response, request) => {
    const end = response.end.bind(response)
    response.end = (frames) => {
      const at = frames.lastIndexOf("\n\n", frames.length - 3) + 2
      response.write(frames.slice(0, at))
      void request.shown.then(() => end(frames.slice(at)))
    }
    failsInStream({ code: "insufficient_quota", message: words }, [{ text: "Half" }])(response, request)
  }
  test("after text has gone out is not safe to replay", everyRoute, function* (open) {
    const { promise: shown, resolve } = Promise.withResolvers()
    const chat = open((response, request) => late(response, { ...request, shown }))
    const error = yield* Effect.flip(chat.say("go", { onEvent: () => Effect.sync(resolve) }))
    expect([error.reason, error.replaySafe, chat.requests.length]).toEqual(["quota", false, 1])
  })

  test("after a whole item is no finished reply", everyRoute, function* (open) {
    const chat = open(failsInStream({ code: 402, message: words }, [{ text: "Half" }]))
    expect([(yield* Effect.flip(chat.say())).reason, yield* rowsOf(chat.id)]).toEqual(["quota", ["user: go"]])
  })

  test("that may pass is tried again", everyRoute, function* (open) {
    const chat = open(failsInStream({ code: "overloaded_error", message: "Busy." }, [{ text: "o" }]), says("ok"))
    expect([(yield* chat.say()).text, chat.deltas("TextDelta")]).toEqual(["ok", "ok"])
  })
})

describe("a refusal", () => {
  const cases = [
    [429, "insufficient_quota", "You exceeded your current quota.", "quota"],
    [400, undefined, "Your credit balance is too low to access the API.", "quota"],
    [400, "no_available_model_endpoints", "Nothing can serve this.", "model-unavailable"],
    [503, "model_not_found", "No channel has it.", "model-unavailable"],
  ]
  for (const [code, name, words, reason] of cases) {
    failsAtOnce(`${code} ${name ?? words}`, everyRoute, http(code, { code: name, message: words }), {
      reason,
      words,
      status: code,
    })
  }
  failsAtOnce("of the key", everyRoute, http(401, { message: "Expired." }), { reason: "auth", words: "Expired." })

  const zipped = (response) => response.writeHead(402, { "content-encoding": "gzip" }).end(gzipSync("Pay up."))
  failsAtOnce("in gzip", over("completions", everyRoute), zipped, { reason: "quota", words: "Pay up." })

  for (const line of [
    "101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket",
    "101 Switching",
    "099 Odd",
    "999 No",
  ]) {
    const send = (response) => response.socket.end(`HTTP/1.1 ${line}\r\nContent-Length: 0\r\n\r\n`)
    failsAtOnce(`with the status ${JSON.stringify(line)}`, everyRoute, send, {
      reason: "rejected",
      words: `status ${Number.parseInt(line, 10)}`,
    })
  }

  test("stops the runtime, though the listener is still busy", over("completions", everyRoute), function* (open) {
    const release = yield* Latch.make()
    // The runtime would ask again within a second. Another chat's cut stream takes it that long twice.
    const cut = (response) => response.writeHead(200).write("data: {", () => response.destroy())
    const [chat, clock] = [open(work, failsInStream({ code: 402, message: "Pay." })), open(cut, cut, cut, says("ok"))]
    const turn = yield* Effect.forkChild(
      Effect.flip(chat.say("go", { tools: [plainTool("work")], onEvent: () => release.await })),
    )
    yield* waitFor(() => chat.requests.length === 2)
    yield* Effect.andThen(clock.say(), release.open)
    expect([(yield* Fiber.join(turn)).reason, chat.requests.length]).toEqual(["quota", 2])
  })
})

describe("an error that quotes a long request", () => {
  const instructions = "Mind the context window. ".repeat(20_000)
  const error = { code: "invalid_prompt", message: "No." }
  const rejected = { reason: "rejected", words: ": No. (invalid_prompt)" }
  const failed = streamOf(() => [{ type: "response.failed", response: { instructions, error } }])
  failsAtOnce("inside a stream", over("responses", everyRoute), failed, rejected)
  failsAtOnce("with status 422", over("completions", everyRoute), status(422, { input: instructions, error }), rejected)
})

describe("a rate limit", () => {
  const weekly = { code: "user_weekly_rate_limited", message: "You have had enough for this week." }
  const limited = (words, retryAfterSeconds) => ({ reason: "rate-limit", status: 429, words, retryAfterSeconds })

  failsAtOnce(
    "for the week",
    everyRoute,
    http(429, weekly, { "retry-after": 183_600 }),
    limited(weekly.message, 183_600),
  )
  failsAtOnce("for the week with no wait", everyRoute, http(429, weekly), limited(weekly.message, undefined))

  const daily = "Limit of tokens per day (TPD) reached. Please try again in 2h3m4.5s."
  failsAtOnce("with the wait in words", everyRoute, http(429, { message: daily }), limited(daily, 7385))

  test("with the wait as a date has it in seconds", over("messages", everyRoute), function* (open) {
    const chat = open(http(429, { message: "Later." }, { "retry-after": new Date(Date.now() + 864e5).toUTCString() }))
    expect((yield* Effect.flip(chat.say())).retryAfterSeconds / 86_400).toBeCloseTo(1, 1)
  })

  test("for the week ends a summary too", everyRoute, function* (open) {
    const chat = open(says("ok"), http(429, weekly))
    yield* chat.say()
    expect([(yield* Effect.flip(compact(chat.input))).reason, chat.requests.length]).toEqual(["rate-limit", 2])
  })

  test("that is brief is sat out", everyRoute, function* (open) {
    const message = "The quota is 20 requests per minute and 1000 per day. Try again in 1s."
    const chat = open(http(429, { message, code: "request_quota_exceeded" }, { "retry-after": 1 }), says("ok"))
    expect((yield* chat.say()).text).toBe("ok")
  })
})

describe("an overflow", () => {
  const tooMany = "The input token count (40000) exceeds the maximum number of tokens allowed (32000)"
  const overflows = {
    [`400 "${tooMany}"`]: http(400, { message: tooMany }),
    '500 "Context size has been exceeded"': http(500, { message: "Context size has been exceeded." }),
    413: status(413, "<html><h1>Request Entity Too Large</h1></html>"),
    "an error in a stream": failsInStream({ code: "context_length_exceeded", message: "Too much." }),
  }
  for (const [name, refuse] of Object.entries(overflows)) {
    test(`told as ${name} is mended by a summary`, everyRoute, function* (open) {
      const isTooLong = (request) => conversationIn(request).length > 40_000
      const chat = open((response, request) =>
        (isTooLong(request) ? refuse : says(isSummaryRequest(request) ? "THE-SUMMARY" : "ok"))(response, request),
      )
      for (const seed of [1, 2, 3]) yield* chat.say(prose(2000, seed))
      expect((yield* chat.say(prose(2000))).text).toBe("ok")
      expect(conversationIn(chat.requests.at(-1))).toContain("THE-SUMMARY")
      expect(chat.requests.filter(isTooLong)).toHaveLength(1)
    })

    test(`told as ${name} fails the turn if nothing helps`, everyRoute, function* (open) {
      const chat = open(refuse)
      expect([(yield* Effect.flip(chat.say())).reason, chat.requests.length]).toEqual(["context-overflow", 2])
    })

    test(`told as ${name} has a summary made in parts`, over("completions", everyRoute), function* (open) {
      const isTooLong = (request) => isSummaryRequest(request) && conversationIn(request).length > 30_000
      const chat = open((response, request) => (isTooLong(request) ? refuse : says("ok"))(response, request))
      for (const seed of [1, 2, 3]) yield* chat.say(prose(2000, seed))
      expect((yield* compact(chat.input)).summary).toBe("ok")
      expect(chat.requests.filter(isTooLong)).toHaveLength(1)
    })
  }

  test("of a summary's request drops no message", over("completions", everyRoute), function* (open) {
    const refuse = http(400, {
      code: "model_max_prompt_tokens_exceeded",
      message: "prompt token count exceeds the limit",
    })
    const echo = (response, request) =>
      says(
        conversationIn(request)
          .match(/fruit\d/g)
          .join(),
      )(response, request)
    const chat = open((response, request) =>
      (isSummaryRequest(request) ? (conversationIn(request).length > 30_000 ? refuse : echo) : says("ok"))(
        response,
        request,
      ),
    )
    for (const seed of [1, 2, 3]) yield* chat.say(`fruit${seed} ${prose(2000, seed)}`)
    expect((yield* compact(chat.input)).summary).toBe("fruit1,fruit2,fruit3")
  })

  test("of the instructions alone costs no request", everyRoute, function* (open, { payer }) {
    const chat = open(says("ok"))
    yield* chat.say()
    const [instructions, endpoint] =
      payer === "BYOK" ? [prose(5000), { ...chat.input.endpoint, maxPromptTokens: 4000 }] : [prose(125_000)]
    const error = yield* Effect.flip(chat.say("again", { instructions: `${chat.id} ${instructions}`, endpoint }))
    expect([error.reason, error.message]).toEqual(["context-overflow", expect.stringContaining("instructions")])
    expect(chat.requests).toHaveLength(1)
  })
})

describe("reasoning that the provider no longer accepts", () => {
  const stale = http(400, { message: "messages.1.content.0: Invalid `signature` in `thinking` block" })
  const isSealed = ({ body }) => JSON.stringify(body).includes("sealed-")
  const unlessSealed = (answer) => (response, request) => (isSealed(request) ? stale : answer)(response, request)
  const sealing = notOver("completions", everyRoute)

  test("is left out of one more try, and of later turns", sealing, function* (open) {
    const chat = open(reply([{ reasoning: "Hmm." }, { text: "First." }]), unlessSealed(says("ok")))
    for (const prompt of ["one", "two", "three"]) yield* chat.say(prompt)
    expect(chat.requests.map(isSealed)).toEqual([false, true, false, false])
    expect(conversationIn(chat.requests.at(-1))).toMatch(/one[^]*First\.[^]*two[^]*ok[^]*three/)
  })

  test("is left out after a tool too, which does not run again", sealing, function* (open) {
    let runs = 0
    const chat = open(work, unlessSealed(says("ok")))
    const { text } = yield* chat.say("go", { tools: [plainTool("work", () => Effect.sync(() => `run ${++runs}`))] })
    expect([text, runs, toolResultsIn(chat.requests.at(-1))]).toEqual(["ok", 1, ["run 1"]])
  })

  test("is left out of a summary's request too", sealing, function* (open) {
    const chat = open(reply([{ reasoning: "Hmm." }, { text: "First." }]), unlessSealed(says("Short.")))
    yield* chat.say()
    expect((yield* compact(chat.input)).summary).toBe("Short.")
  })

  test("gets no third try", over("messages", everyRoute), function* (open) {
    const chat = open(stale)
    expect([(yield* Effect.flip(chat.say())).reason, chat.requests.length]).toEqual(["rejected", 2])
  })
})

describe("a refusal in words that we do not know", () => {
  const novel = http(400, { message: "Capacity envelope breached (E1187)." })
  /** About 80,000 tokens, of a window of 120,000. */
  const filled = Effect.fnUntraced(function* (chat) {
    for (const seed of [1, 2, 3, 4]) yield* chat.say(prose(20_000, seed))
    return chat
  })

  failsAtOnce("far from the window", everyRoute, novel, { reason: "rejected", words: "E1187" })

  test("near the window is mended by a summary", everyRoute, function* (open) {
    const chat = yield* filled(open(says("ok")))
    chat.answers[0] = (response, request) =>
      (conversationIn(request).length > 400_000 ? novel : says(isSummaryRequest(request) ? "THE-SUMMARY" : "ok"))(
        response,
        request,
      )
    expect((yield* chat.say()).text).toBe("ok")
    expect(conversationIn(chat.requests.at(-1))).toContain("THE-SUMMARY")
  })

  test("near the window is tried that way only once", over("completions", everyRoute), function* (open) {
    const chat = yield* filled(open(says("ok")))
    chat.answers[0] = (response, request) => (isSummaryRequest(request) ? says("Short.") : novel)(response, request)
    const { reason, message } = yield* Effect.flip(chat.say())
    expect([reason, message]).toEqual(["rejected", expect.stringContaining("E1187")])
    expect(chat.requests.slice(4).filter((request) => !isSummaryRequest(request))).toHaveLength(2)
  })
})
