import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { attempt, compact } from "../../src/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { call, conversationIn, isSummaryRequest, prose } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { makeWorld, onRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })

/** `prose` has a token a word, so this is a little under the true count. */
const wordsIn = (request) => conversationIn(request).split(/\s+/).length

/** Answers a request for a summary with a mark of its own, and remembers the marks that it was shown. */
const summarizer = () => {
  const covers = new Map()
  const marksIn = (request) => conversationIn(request).match(/\b(reply|result|digest|prompt)\d+x/g) ?? []
  const expand = (mark) => [mark, ...(covers.get(mark) ?? []).flatMap(expand)]
  return {
    covers,
    summarize: (request) => {
      const mark = `digest${covers.size}x`
      covers.set(mark, marksIn(request))
      return `${mark} ${prose(100)}`
    },
    /** The marks that a request has, or that were in the request for a summary that it has. */
    known: (request) => new Set(marksIn(request).flatMap(expand)),
  }
}

describe("compaction", () => {
  it.live(
    "works straight after a failed turn, and twice in a row",
    onRuntime({ script: [{ error: { status: 400 } }, "FIRST", "SECOND", "ok"] }, function* ({ last }) {
      yield* Effect.flip(say("apple"))
      expect((yield* compact({ conversation: "c" })).summary).toBe("FIRST")
      expect((yield* compact({ conversation: "c" })).summary).toBe("SECOND")
      expect(conversationIn(last())).toContain("FIRST")
    }),
  )

  it.live("works after a restart", () =>
    Effect.gen(function* () {
      const { app, last } = yield* makeWorld(["long ".repeat(2000), "THE-SUMMARY", "ok"])
      yield* app(say("apple"))
      expect((yield* app(compact({ conversation: "c", instructions: "Mind the fruit." }))).summary).toBe("THE-SUMMARY")
      expect(conversationIn(last())).toContain("Mind the fruit.")
      yield* app(say("banana"))
      expect(conversationIn(last())).toContain("THE-SUMMARY")
    }),
  )

  it.live(
    "in the background keeps its BYOK route, does not hold up the reply, and is not done twice",
    onRuntime({}, function* ({ endpoint, model, last }) {
      const summary = Promise.withResolvers()
      model.play((request) => (isSummaryRequest(request) ? summary.promise : "long ".repeat(2000)))
      const notices = []
      const input = {
        model: "m",
        endpoint: endpoint({ maxPromptTokens: 12_000 }),
        onCompaction: ({ _tag }) => Effect.sync(() => notices.push(_tag)),
      }
      const infiniteSessionConfig = { backgroundCompactionThreshold: 0.5 }
      for (let turn = 0; turn < 6 && notices.length === 0; turn++)
        yield* say(`turn ${turn}`, { ...input, infiniteSessionConfig })
      expect(notices).toEqual(["Started"])

      summary.resolve("THE-SUMMARY")
      yield* waitFor(() => notices.includes("Finished"))
      expect((yield* compact({ ...input, conversation: "c", unlessJustCompacted: true })).summary).toBe("THE-SUMMARY")
      expect(model.requests.filter(isSummaryRequest)).toHaveLength(1)
      yield* say("after", { ...input, model: "other" })
      expect(conversationIn(last())).toContain("THE-SUMMARY")
    }),
  )
})

describe("what does not fit is summarized, so that nothing is lost", () => {
  it.live(
    "in 200 long turns in a small window",
    onRuntime({}, function* ({ endpoint, model }) {
      const { summarize, known, covers } = summarizer()
      const [replies, lost] = [[], []]
      model.play((request) => {
        if (isSummaryRequest(request)) return summarize(request)
        const seen = known(request)
        lost.push(...replies.filter((mark) => !seen.has(mark)))
        replies.push(`reply${replies.length}x`)
        return `${replies.at(-1)} ${prose(700, replies.length)}`
      })
      const small = { model: "m", endpoint: endpoint({ maxPromptTokens: 12_000 }) }
      for (let turn = 0; turn < 200; turn++) expect((yield* say(`turn ${turn}`, small)).leftOut).toBeUndefined()
      expect([replies.length, lost]).toEqual([200, []])
      expect(covers.size).toBeGreaterThan(10)
      const seen = known(model.requests.findLast((request) => !isSummaryRequest(request)))
      // The newest summary may still be in the making.
      expect([...covers.keys()].slice(0, -1).filter((mark) => !seen.has(mark))).toEqual([])
      expect(Math.max(...model.requests.map(wordsIn))).toBeLessThan(12_000)
    }),
  )

  it.live.each([
    ["a conversation, which then rebuilds within the window", "c"],
    ["a turn that stands alone", undefined],
  ])("midway through %s", ([, conversation]) =>
    Effect.gen(function* () {
      const { app, endpoint, model, last, home } = yield* makeWorld()
      const { summarize, known, covers } = summarizer()
      const results = []
      const read = () => Effect.sync(() => `${results[results.push(`result${results.length}x`) - 1]} ${prose(2500)}`)
      model.play((request) =>
        isSummaryRequest(request) ? summarize(request) : results.length < 12 ? call("work") : "done",
      )
      const input = { conversation, model: "m", endpoint: endpoint({ maxPromptTokens: 12_000 }) }
      const hasAll = () => expect(results.filter((mark) => !known(last()).has(mark))).toEqual([])

      expect(
        (yield* app(say("THE-TASK", { ...input, context: "NOT-STORED", tools: [plainTool("work", read)] }))).text,
      ).toBe("done")
      expect([results.length, covers.size > 1]).toEqual([12, true])
      expect(conversationIn(last())).toContain("THE-TASK")
      expect(last().messages.at(-1).role).toBe("tool")
      hasAll()
      expect(filesHolding(home, "NOT-STORED")).toEqual([])
      if (!conversation) return

      yield* app(say("after a restart", { ...input, infiniteSessionConfig: { enabled: false } }))
      hasAll()
      expect(yield* app(rowsOf("c"))).toHaveLength(28)
      expect(Math.max(...model.requests.map(wordsIn))).toBeLessThan(12_000)
    }),
  )

  it.live(
    "after a switch to a model whose window is smaller than one message",
    onRuntime({}, function* ({ endpoint, model, last }) {
      const { summarize, known } = summarizer()
      model.play((request) => (isSummaryRequest(request) ? summarize(request) : "ok"))
      const marks = Array.from({ length: 30 }, (_, index) => `prompt${index}x`)
      yield* say(marks.map((mark) => `${mark} ${prose(1000)}`).join(" "))
      const { leftOut } = yield* say("next", { model: "m", endpoint: endpoint({ maxPromptTokens: 8000 }) })
      expect([leftOut, marks.filter((mark) => !known(last()).has(mark))]).toEqual([undefined, []])
      expect(Math.max(...model.requests.slice(1).map(wordsIn))).toBeLessThan(8000)
    }),
  )

  it.live(
    "when the provider's window is smaller than stated, and no tool runs twice",
    onRuntime({}, function* ({ endpoint, model, last }) {
      const { summarize, known } = summarizer()
      const refusal = { error: { status: 400, code: "context_length_exceeded", message: "Too long." } }
      let runs = 0
      const read = () => Effect.sync(() => `result${runs++}x ${prose(3000)}`)
      model.play((request) => {
        if (wordsIn(request) > 10_000) return refusal
        return isSummaryRequest(request) ? summarize(request) : runs < 5 ? call("work") : "done"
      })
      const result = yield* say("go", { model: "m", endpoint: endpoint(), tools: [plainTool("work", read)] })
      expect([result.text, result.leftOut, runs]).toEqual(["done", undefined, 5])
      expect([0, 1, 2, 3, 4].filter((run) => !known(last()).has(`result${run}x`))).toEqual([])
    }),
  )

  it.live(
    "when the runtime would truncate a turn whose hook keeps it from being paused",
    onRuntime({}, function* ({ endpoint, model, last }) {
      const { summarize, known } = summarizer()
      let runs = 0
      const read = () => Effect.sync(() => `result${runs++}x ${prose(3000)}`)
      model.play((request) => (isSummaryRequest(request) ? summarize(request) : runs < 5 ? call("work") : "done"))
      yield* say("go", {
        model: "m",
        endpoint: endpoint({ maxPromptTokens: 10_000 }),
        tools: [plainTool("work", read)],
        hooksConfig: { onPostToolUse: () => undefined },
      })
      expect([0, 1, 2, 3, 4].filter((run) => !known(last()).has(`result${run}x`))).toEqual([])
    }),
  )
})

describe("where no summary can help", () => {
  it.live(
    "a reply that outgrows the window twice is an error",
    onRuntime({ script: [{ text: prose(4100), ending: "length" }] }, function* ({ endpoint, model }) {
      const error = yield* Effect.flip(say("go", { model: "m", endpoint: endpoint({ maxPromptTokens: 8000 }) }))
      expect(error.reason).toBe("context-overflow")
      expect(model.requests.length).toBeLessThan(12)
    }),
  )

  it.live(
    "a history that fits the window is sent whole, though the instructions alone are past the threshold",
    onRuntime({ script: ["ok", call("work"), "done"] }, function* ({ endpoint, model, last }) {
      const input = {
        model: "m",
        endpoint: endpoint({ maxPromptTokens: 12_000 }),
        instructions: prose(6500),
        infiniteSessionConfig: { enabled: false, bufferExhaustionThreshold: 0.5 },
      }
      yield* say("My name is Ada.", input)
      expect(yield* say("go", input)).toEqual(expect.not.objectContaining({ leftOut: expect.anything() }))
      expect(conversationIn(last())).toMatch(/Ada[^]*work ran/)
      expect(model.requests).toHaveLength(3)
    }),
  )
})

it.live(
  "if a summary fails, the oldest part is left out, everyone is told, and the next turn tries again",
  onRuntime({}, function* ({ endpoint, model, last, log }) {
    for (let turn = 0; turn < 6; turn++) yield* say(`prompt${turn}x ${prose(2000)}`)
    const small = { model: "m", endpoint: endpoint({ maxPromptTokens: 8000 }) }
    model.play((request) => (isSummaryRequest(request) ? { error: { status: 400 } } : "ok"))
    const { leftOut } = yield* say("next", small)
    expect(leftOut.messages).toBeGreaterThan(0)
    expect(conversationIn(last())).toMatch(
      new RegExp(`^\\[${leftOut.messages} earlier messages are left out[^]*prompt5x`),
    )
    expect(log).toContainEqual(expect.stringContaining(`${leftOut.messages} earlier messages`))

    const { summarize, known } = summarizer()
    model.play((request) => (isSummaryRequest(request) ? summarize(request) : "ok"))
    expect((yield* say("again", small)).leftOut).toBeUndefined()
    expect(known(last())).toContain("prompt0x")
  }),
)
