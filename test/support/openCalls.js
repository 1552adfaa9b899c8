// The suite for calls that are left open, and for turns that run once.
import { expect } from "@effect/vitest"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import {
  attempt,
  history,
  MirrorWriteFailed,
  resume,
  rewind,
  stream,
  streamResume,
  tool,
  Transcript,
} from "../../src/index.ts"
import { allAtOnce, eventually, plainTool, rowsOf } from "./core.js"
import { call, toolResultsIn } from "./script.js"

/** Each call's id is its tool's name, with a number after it if that is given. */
export const calls = (...ids) => ({ toolCalls: ids.map((id) => ({ id, name: id.replace(/\d$/, "") })) })

const makeAgent = (work = {}) => {
  const ran = []
  const made = (name, more) =>
    plainTool(
      name,
      ({ id }) => Effect.suspend(() => (ran.push(id), Effect.as(work[name] ?? Effect.void, `${id} ran`))),
      more,
    )
  const given = {
    conversation: "c",
    tools: [made("look"), made("slow"), made("pay", { needsApproval: true }), made("last", { sequential: true })],
  }
  return {
    ran,
    given,
    say: (prompt, more) => attempt({ ...given, prompt, ...more }),
    once: (turnId, more) => attempt({ ...given, prompt: "go", turnId, once: true, ...more }),
    decide: (...decisions) => resume({ ...given, decisions }),
  }
}

const yes = (id) => ({ id, approved: true })
const idsOf = ({ pending = [] }) => pending.map(({ id }) => id)

/** Work that never ends, and the way to stop a turn once it has begun. */
const makeHang = Effect.map(Deferred.make(), (begun) => ({
  work: Effect.andThen(Deferred.succeed(begun, undefined), Effect.never),
  stop: (turn, after = Effect.void) =>
    Effect.flatMap(Effect.forkChild(turn), (fiber) =>
      Effect.all([Deferred.await(begun), after, Fiber.interrupt(fiber)]),
    ),
}))

export const openCalls = (test) => {
  test("nobody is asked to approve a call whose arguments are broken or do not fit", [], function* ({ model, last }) {
    const parameters = Schema.Struct({ only: Schema.optional(Schema.NonEmptyString) })
    const tools = [tool({ name: "purge", description: "", parameters, needsApproval: true, handler: Effect.die })]
    for (const rawArguments of ['{"only":"tmp', "null", '{"only":""}']) {
      model.play([{ toolCalls: [{ name: "purge", rawArguments }] }, "Sorry."])
      const { text, pending } = yield* attempt({ prompt: "go", tools })
      expect([text, pending, last().last]).toEqual(["Sorry.", undefined, expect.stringMatching(/JSON|only: Exp/)])
    }
  })

  test(
    "a decision that is sent twice does not approve a later call with the same id",
    [calls("pay"), calls("pay"), "ok"],
    function* ({ last }) {
      const { say, decide, ran } = makeAgent()
      yield* say("go")
      const [next] = idsOf(yield* decide(yes("pay")))
      expect([idsOf(yield* decide(yes("pay"))), ran]).toEqual([[next], ["pay"]])
      expect((yield* decide(yes(next))).text).toBe("ok")
      expect(toolResultsIn(last())).toEqual(["pay ran", `${next} ran`])
    },
  )

  test(
    "a call that needs approval ends the turn, and runs once when it is approved",
    [calls("look", "pay", "last"), "Paid."],
    function* ({ model, last }) {
      const { say, decide, ran } = makeAgent()
      const result = yield* say("go")
      expect(result).toMatchObject({ finishReason: "tool-calls", pending: [{ id: "pay", name: "pay", arguments: {} }] })
      expect([ran, model.requests.length]).toEqual([["look"], 1])
      expect(idsOf(yield* history({ conversation: "c" }))).toEqual(["pay"])

      const [first, second] = yield* allAtOnce([1, 2], () => decide(yes("pay")))
      expect(first.text).toBe("Paid.")
      expect(second).toEqual(first)
      expect([ran, model.requests.length]).toEqual([["look", "pay", "last"], 2])
      expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "tool"])
      expect(toolResultsIn(last())).toEqual(["look ran", "pay ran", "last ran"])
      expect(idsOf(yield* history({ conversation: "c" }))).toEqual([])
    },
  )

  test(
    "decisions may come one by one, refuse a call, or give its result",
    [calls("pay1", "pay2", "pay3"), "ok"],
    function* ({ model, last }) {
      const { say, decide, ran, given } = makeAgent()
      yield* say("go")
      expect(idsOf(yield* decide({ id: "pay3", result: "By hand" }))).toEqual(["pay1", "pay2"])
      for (const [decision, _tag] of [
        [yes("other"), "RequestRefused"],
        [{ id: "pay1" }, "InputInvalid"],
      ])
        expect(yield* Effect.flip(decide(yes("pay2"), decision))).toMatchObject({ _tag })
      expect((yield* Effect.flip(resume({ conversation: "c", decisions: [yes("pay2")] }))).message).toContain(
        "no tool pay",
      )
      expect([ran, model.requests.length]).toEqual([[], 1])

      const decisions = [{ id: "pay1", approved: false, reason: "Too dear." }, yes("pay2"), yes("pay3")]
      const events = [...(yield* Stream.runCollect(streamResume({ ...given, decisions })))]
      expect(events.map(({ _tag }) => _tag).join()).toMatch(/^ToolFinished,ToolStarted,ToolFinished,.*Finished$/)
      expect(ran).toEqual(["pay2"])
      expect(toolResultsIn(last())).toEqual([expect.stringMatching(/not approved.*Too dear/), "pay2 ran", "By hand"])
    },
  )

  test(
    "a new message passes over a pending call, which can then never run",
    [calls("pay"), "ok"],
    function* ({ last }) {
      const { say, ran, given } = makeAgent()
      yield* say("go", { turnId: "first" })
      yield* say("never mind")
      expect(toolResultsIn(last())).toEqual([expect.stringContaining("did not run")])
      for (const turnId of [undefined, "first"])
        expect(yield* Effect.flip(resume({ ...given, turnId, decisions: [yes("pay")] }))).toMatchObject({
          reason: "not-pending",
        })
      expect(ran).toEqual([])
    },
  )

  test(
    "a pending call is stored when it is announced, and an earlier try's calls do not count",
    [],
    function* ({ model }) {
      const { say, given } = makeAgent()
      const [limited, announced] = [{ turnId: "t", maxSteps: 3 }, []]
      const onEvent = ({ reply }) =>
        reply?.pending
          ? Effect.map(history({ conversation: "c" }), (page) => announced.push(...idsOf(page)))
          : Effect.void
      model.play([calls("look"), "First.", calls("slow", "pay"), "Second."])
      yield* say("one", limited)
      const tools = [
        plainTool("slow", () =>
          Effect.as(
            eventually(() => announced.length),
            "",
          ),
        ),
        given.tools[2],
      ]
      yield* say("two", { ...limited, onEvent, tools })
      expect((yield* resume({ ...given, ...limited, decisions: [yes("pay")] })).text).toBe("Second.")
    },
  )

  test("an approved call that is cut off does not run again", [calls("pay"), "ok"], function* ({ last }) {
    const hang = yield* makeHang
    const { say, decide, ran } = makeAgent({ pay: hang.work })
    yield* say("go")
    yield* hang.stop(decide(yes("pay")))
    expect(idsOf(yield* history({ conversation: "c" }))).toEqual([])
    expect((yield* decide(yes("pay"))).text).toBe("ok")
    expect([ran, last().last]).toEqual([["pay"], expect.stringContaining("outcome is unknown")])
  })

  test(
    "a tool that interrupts itself interrupts its turn",
    [calls("look", "last"), calls("pay", "last"), "never"],
    function* ({ model }) {
      const { say, decide, ran } = makeAgent({ look: Effect.interrupt, pay: Effect.interrupt })
      expect(Exit.hasInterrupts(yield* Fiber.await(yield* Effect.forkChild(say("go"))))).toBe(true)
      yield* say("go")
      expect(Exit.hasInterrupts(yield* Fiber.await(yield* Effect.forkChild(decide(yes("pay")))))).toBe(true)
      expect([model.requests.length, ran]).toEqual([2, ["look", "pay"]])
    },
  )
}

export const once = (test) => {
  test(
    "a broken turn that others have followed is asked again after them, and a rewind removes only that",
    [calls("pay"), { error: { status: 400 } }, "ok"],
    function* () {
      const { once: ask, decide } = makeAgent()
      yield* ask("a")
      yield* Effect.flip(decide(yes("pay")))
      yield* ask("b")
      expect((yield* ask("a")).text).toBe("ok")
      expect((yield* rewind({ conversation: "c" })).map(({ row }) => row.text)).toEqual(["go", "ok"])
      expect(yield* rowsOf("c")).toHaveLength(5)
    },
  )

  test("a finished turn gives its stored result, however it ended and whatever came after", [], function* ({ model }) {
    const { once: ask, ran, given } = makeAgent()
    const tools = [...given.tools, { ...plainTool("stop"), run: () => Effect.succeed({ text: "", endsTurn: true }) }]
    const scripts = {
      reply: [{ ...calls("look"), credits: 2 }, "Done."],
      byTool: [{ text: "Stopping.", ...calls("stop") }],
      empty: [calls("slow"), ""],
      pending: [calls("pay")],
    }
    const results = []
    for (const [turnId, script] of Object.entries(scripts)) {
      model.play(script)
      const [first, second] = yield* allAtOnce([1, 2], () => ask(turnId, { tools }))
      expect(second).toEqual(first)
      results.push(first)
    }
    expect(results[0]).toMatchObject({ text: "Done.", usage: { input: 20 }, cost: { nanoAiu: 2e9 } })
    expect(yield* Effect.forEach(Object.keys(scripts), (turnId) => ask(turnId, { tools }))).toEqual(results)
    const replayed = yield* Stream.runCollect(stream({ ...given, prompt: "go", turnId: "reply", once: true }))
    expect([...replayed].map(({ _tag }) => _tag)).toEqual(["TextDelta", "Replied", "Finished"])
    expect([ran, model.requests.length]).toEqual([["look", "slow"], 6])

    const roles = "user assistant tool assistant user assistant tool user assistant tool user"
    expect((yield* history({ conversation: "c" })).entries.map(({ row }) => row.role).join(" ")).toBe(
      `${roles} assistant`,
    )
    model.play(["ok"])
    yield* ask("after", { model: "scripted-reasoning" })
    expect(
      model.requests
        .at(-1)
        .messages.filter(({ role, toolCalls }) => role === "assistant" && !toolCalls.length)
        .map(({ text }) => text),
    ).toContain("Done.")
  })

  test(
    "a broken turn goes on from where it stopped, and a call is stored before it runs",
    [calls("look", "slow"), { error: { status: 400 } }, "Done."],
    function* ({ last }) {
      const hang = yield* makeHang
      const looked = yield* Deferred.make()
      const seen = []
      const { once: ask, ran } = makeAgent({
        slow: hang.work,
        look: Effect.map(rowsOf("c"), (rows) => seen.push(...rows)),
      })
      const onEvent = ({ _tag }) => (_tag === "ToolFinished" ? Deferred.succeed(looked, undefined) : Effect.void)
      yield* hang.stop(ask("t", { onEvent }), Deferred.await(looked))
      expect(seen).toEqual(["user: go", "assistant:"])
      expect(yield* Effect.flip(ask("t"))).toMatchObject({ reason: "rejected" })
      expect((yield* ask("t")).text).toBe("Done.")
      expect(ran).toEqual(["look", "slow"])
      expect(last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool"])
      expect(toolResultsIn(last())).toEqual(["look ran", expect.stringContaining("outcome is unknown")])
      expect(yield* rowsOf("c")).toHaveLength(5)
    },
  )

  test("a reply that was stopped halfway is written anew", [], function* ({ model, last }) {
    const turn = { conversation: "c", prompt: "go", turnId: "t", once: true }
    model.play([{ text: "It is", ending: "hang" }, "It is 42.", "ok"])
    yield* Stream.runDrain(Stream.takeUntil(stream(turn), ({ _tag }) => _tag === "TextDelta"))
    expect(yield* rowsOf("c")).toHaveLength(2)
    expect((yield* attempt(turn)).text).toBe("It is 42.")
    expect(last().messages).toHaveLength(1)
    yield* attempt({ conversation: "c", prompt: "next" })
    expect(last().messages.map(({ text }) => text.split("\n").at(-1))).toEqual(["go", "It is 42.", "next"])
  })

  test("a turn that cannot be run once says so, and runs no tool", [calls("look"), "ok"], function* () {
    const { once: ask, ran } = makeAgent()
    const store = yield* Transcript
    expect((yield* Effect.flip(ask(undefined))).message).toContain("a conversation and a turnId")

    const onlyPrompts = (chat, group) =>
      group[0].row.role === "user" ? store.append(chat, group) : new MirrorWriteFailed({ cause: "full" })
    const failing = Effect.provideService(Transcript, { ...store, append: onlyPrompts })
    expect(yield* Effect.flip(failing(ask("t")))).toMatchObject({
      _tag: "MirrorWriteFailed",
      message: expect.stringContaining("a tool call was not stored"),
    })

    const bare = Effect.map((entries) => entries.map(({ id, row }) => ({ id, row })))
    const forgetful = { ...store, entries: (chat, query) => bare(store.entries(chat, query)) }
    const { message } = yield* Effect.flip(
      Effect.provideService(ask("t", { conversation: "other" }), Transcript, forgetful),
    )
    expect([message, ran]).toEqual([expect.stringContaining("keeps the turnId"), []])
  })

  test(
    "without once a turn runs again: it stores nothing twice, and never mixes its rows with the first run's",
    [],
    function* ({ model }) {
      let count = 0
      const say = (turnId) =>
        attempt({
          conversation: "c",
          prompt: turnId,
          turnId,
          tools: [plainTool("count", () => Effect.sync(() => `${count}`))],
        })
      model.play(({ messages: sent }) => (sent.at(-1).role === "user" ? calls("count") : "Done."))
      for (const turnId of ["a", "a", "b"]) yield* say(turnId)
      const run = (result) => ["assistant:", `tool: ${result}`, "assistant: Done."]
      const before = ["user: a", ...run(0), "user: b", ...run(0)]
      expect(yield* rowsOf("c")).toEqual(before)

      for (const turnId of ["b", "a"])
        yield* Effect.andThen(
          Effect.sync(() => count++),
          say(turnId),
        )
      expect(yield* rowsOf("c")).toEqual([...before, ...run(1), ...run(2)])
    },
  )
}

export const messages = (test) => {
  test(
    "messages are the history, sent as they are, and the result has the rows to add",
    [call("look"), calls("pay"), "Paid."],
    function* ({ model, last }) {
      const {
        given: { tools },
      } = makeAgent()
      const said = [
        { role: "user", text: "one" },
        { role: "assistant", text: "two", toolCalls: [] },
        { role: "user", text: "three" },
      ]
      const { rows, pending } = yield* attempt({ messages: said, tools })
      expect(model.requests[0].messages.map(({ text }) => text)).toEqual(["one", "two", "three"])
      expect(rows.map(({ role }) => role)).toEqual(["assistant", "tool", "assistant"])

      const result = { role: "tool", callId: pending[0].id, name: "pay", text: "By hand", isError: false }
      expect((yield* attempt({ messages: [...said, ...rows, result], tools })).rows).toMatchObject([{ text: "Paid." }])
      expect(last().last).toBe("By hand")
      yield* attempt({ messages: [...said, ...rows, { ...result, callId: "stray" }] })
      expect(
        last()
          .messages.slice(-3)
          .map(({ role }) => role),
      ).toEqual(["assistant", "tool", "user"])
      expect((yield* attempt({ messages: said.slice(0, 2), prompt: "new" })).rows).toMatchObject([{ text: "new" }, {}])

      for (const [input, words] of [
        [{ messages: [] }, "nothing to send"],
        [{ messages: said, conversation: "c" }, "both"],
        [{ messages: [{ role: "system" }] }, "no Row"],
      ])
        expect((yield* Effect.flip(attempt(input))).message).toContain(words)
    },
  )
}
