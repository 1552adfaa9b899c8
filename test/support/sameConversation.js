// Draws conversations, and checks that a rebuilt session sends what the live one did.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FastCheck from "fast-check"
import { expect } from "vitest"
import { attempt } from "../../src/index.ts"
import { png } from "./images.js"
import { bytesOf } from "./script.js"

const { array, boolean, constantFrom, integer, oneof, option, record } = FastCheck

const text = array(
  oneof(
    FastCheck.string({ unit: "binary", maxLength: 12 }),
    constantFrom("👩‍👩‍👧", "\u2028", "\r\n", "</x>", '"\\', "\0", " "),
  ),
  { maxLength: 3 },
).map((parts) => `a${parts.join("")}z`)
const images = array(integer({ min: 0, max: 255 }).map(png), { maxLength: 2 })
const thought = option(text, { nil: undefined, freq: 2 })

const round = record({
  text: option(text, { nil: "", freq: 2 }),
  thought,
  calls: array(record({ argument: text, spaced: boolean(), text, isError: boolean(), images }), {
    minLength: 1,
    maxLength: 3,
  }),
  steering: option(record({ text, images }), { nil: undefined, freq: 2 }),
})

export const endings = ["reply", "empty", "stopped", "continued", "refused"]

const turn = record({
  prompt: text,
  context: option(
    text.map((words) => `<context>${words}</context>`),
    { nil: undefined },
  ),
  images,
  rounds: array(round, { maxLength: 2 }),
  ending: constantFrom(...endings),
  reply: text,
  thought,
})

export const conversations = (seed, count, turns) =>
  FastCheck.sample(array(turn, { minLength: turns, maxLength: turns }), { seed, numRuns: count }).flatMap((drawn) =>
    drawn.every(isStoredAsSent)
      ? [drawn]
      : [drawn, drawn.map((each) => (isStoredAsSent(each) ? each : { ...each, ending: "reply" }))],
  )

const thinking = (words) => words && { reasoning: words, opaqueReasoning: Buffer.from(words).toString("base64") }

const scriptOf = ({ rounds, ending, reply, thought: words }) => [
  ...rounds.map(({ text: said, thought: more, calls }, at) => ({
    ...thinking(more),
    text: said ? [said] : [],
    toolCalls: calls.map(({ argument, spaced }, index) => ({
      name: "work",
      rawArguments: JSON.stringify({ z: argument, at, index }, undefined, spaced ? 1 : 0),
    })),
  })),
  ...{
    reply: [{ ...thinking(words), text: reply }],
    empty: [{ text: [] }],
    stopped: [{ text: `${reply}!`, ending: "hang" }],
    continued: [{ text: reply, ending: "length" }, reply],
    // A refusal with no reason would be tried again with fewer images.
    refused: [{ error: { status: 400, message: "Unknown parameter." } }],
  }[ending],
]

const take = Effect.fnUntraced(function* (drawn, model, input) {
  const [steer, streaming] = [yield* Deferred.make(), yield* Deferred.make()]
  const run = Effect.fnUntraced(function* ({ arguments: { at, index } }) {
    const { calls, steering } = drawn.rounds[at]
    if (steering && index === 0) {
      yield* Effect.forkDetach((yield* Deferred.await(steer))(steering))
      yield* Effect.yieldNow
    }
    return calls[index]
  })
  model.play(scriptOf(drawn))
  const fiber = yield* Effect.forkChild(
    attempt({
      ...input,
      prompt: drawn.prompt,
      context: drawn.context,
      images: drawn.images,
      tools: [{ name: "work", description: "Works.", parameters: { type: "object" }, run }],
      onStart: (given) => Deferred.succeed(steer, given),
      onEvent: ({ delta }) => (delta === `${drawn.reply}!` ? Deferred.succeed(streaming, true) : Effect.void),
    }),
  )
  const fails = drawn.ending === "refused" || (drawn.ending === "empty" && drawn.rounds.length === 0)
  if (drawn.ending === "stopped") yield* Effect.andThen(Deferred.await(streaming), Fiber.interrupt(fiber))
  else expect((yield* Fiber.await(fiber))._tag).toBe(fails ? "Failure" : "Success")
})

const probe = { prompt: "probe", images: [], rounds: [], ending: "refused" }

/** What the transcript has of a request: not a prompt's context or time, nor the order in which tools ended. */
const storedForm = ({ messages }) => {
  const bare = (said) => said.replace(/<(current_datetime|context|system_reminder)>[^]*?<\/\1>/g, "")
  const texts = (role) => messages.filter((message) => message.role === role).map((message) => bare(message.text))
  return {
    replies: texts("assistant").join(""),
    prompts: texts("user")
      .join("\n")
      .split("\n")
      .filter((line) => line && !/^(Please c|C)ontinue/.test(line)),
    results: texts("tool").toSorted(),
    calls: messages.flatMap(({ toolCalls }) => toolCalls).length,
    images: messages.reduce((sum, message) => sum + message.images, 0),
  }
}

/** In process, a request shows the turn's context ahead of its prompt. */
const historyOf = (request) =>
  bytesOf(request)
    .join("\n")
    .replace(/<context>.*?<\/context>\\n\\n/s, "")

const expectToStartWith = (request, earlier) => {
  // On Anthropic's wire, a prompt that follows an unanswered one is added to its text.
  const before = historyOf(earlier).replace(/"}]$/, "")
  expect(historyOf(request).slice(0, before.length)).toBe(before)
}

/** The transcript has a reply that hit the output limit as one message, and an empty one not at all. */
const isStoredAsSent = ({ ending }) => ending !== "continued" && ending !== "empty"

/** `app` runs an effect in a new process's stead, on the same stores. */
export const checkSameConversation = Effect.fnUntraced(function* (drawn, { model, app, input }) {
  const from = model.requests.length
  // A refused turn costs the session, so the second probe is always sent by a rebuilt one.
  yield* app(Effect.forEach([...drawn, probe, probe], (each) => take(each, model, input)))
  const requests = model.requests.slice(from)
  for (const [index, request] of requests.slice(1).entries()) {
    expectToStartWith(request, requests[index])
  }
  const live = requests.at(-1)
  for (const { ending, reply } of drawn) {
    if (ending === "stopped") expect(storedForm(live).replies).toContain(`${reply}!`)
  }

  yield* app(take(probe, model, input))
  const expected = storedForm(live)
  expect(storedForm(model.requests.at(-1))).toEqual({ ...expected, prompts: [...expected.prompts, "probe"] })
  if (drawn.every(isStoredAsSent)) expectToStartWith(model.requests.at(-1), live)
})
