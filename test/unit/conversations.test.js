import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/testing/TestClock"
import { cpSync, rmSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import * as Copilot from "../../src/index.ts"
import { bindingsSuite, layerInProcess, ScriptedModel, transcriptSuite } from "../../src/testing/index.ts"
import { plainTool, quietly, rowsOf } from "../support/core.js"
import { call, conversationIn } from "../support/script.js"
import { root, scratch } from "../support/system.js"

const { attempt, compact, conversations, fork, history, layers, rewind, Transcript } = Copilot

const stores = [
  ["file", layers.fileTranscript, layers.bindings],
  ["memory", layers.memoryTranscript, layers.memoryBindings],
]

const scratchHome = () => {
  const home = scratch("conversations")
  onTestFinished(() => rmSync(home, { recursive: true, force: true }))
  return home
}

const on = (layer, body, prepare) => () => {
  const copilotHome = scratchHome()
  prepare?.(copilotHome)
  return Effect.flatMap(ScriptedModel, (model) => Effect.gen(() => body(model))).pipe(
    Effect.provide(Layer.provide(layerInProcess(["ok"], { copilotHome }), layer)),
    quietly,
  )
}

const c = { conversation: "c" }
const say = (prompt, more) => attempt({ ...c, prompt, turnId: prompt, tools: [plainTool("work")], ...more })
const textsOf = (entries) => entries.map(({ row }) => row.text)

describe.each(stores)("the %s store", (_, transcript, bindings) => {
  const layer = Layer.merge(transcript, bindings)
  for (const { name, run } of [...transcriptSuite, ...bindingsSuite]) it.effect(name, () => Effect.provide(run, layer))

  it.effect(
    "gives a history in pages, with each entry's time and turn",
    on(layer, function* () {
      for (const prompt of ["one", "two", "three"]) yield* Effect.andThen(TestClock.adjust(1000), say(prompt))
      const newest = yield* history({ ...c, limit: 4 })
      expect(newest.entries.map(({ turnId, at }) => `${turnId} ${at}`)).toEqual([
        "two 2000",
        "two 2000",
        "three 3000",
        "three 3000",
      ])
      const older = yield* history({ ...c, limit: 4, before: newest.next })
      expect([textsOf(older.entries), older.next]).toEqual([["one", "ok"], undefined])
      expect(yield* history({ conversation: "none" })).toEqual({ entries: [], pending: [] })
      expect((yield* history({ ...c, before: older.entries[0].id })).entries).toEqual([])
      expect(yield* Effect.flip(history({ ...c, before: "nothing" }))).toMatchObject({ reason: "no-such-entry" })
      expect((yield* Effect.flip(history({ ...c, limit: 0 }))).message).toContain("from 1 up")
    }),
  )

  it.effect(
    "rewinds to regenerate or edit, and the model forgets what was removed, summary and all",
    on(layer, function* (model) {
      yield* say("one")
      model.play([call("work"), "first", "second", "SUMMARY", "ok"])
      yield* say("two")
      expect(textsOf(yield* rewind(c))).toEqual(["two", "", "work ran", "first"])
      yield* say("two")
      expect(conversationIn(model.requests.at(-1))).toBe("one\nok\ntwo")
      yield* compact(c)

      const { entries } = yield* history(c)
      expect(yield* Effect.flip(rewind({ ...c, before: "nothing" }))).toMatchObject({ reason: "no-such-entry" })
      yield* rewind({ ...c, before: entries[2].id })
      yield* say("edited")
      expect(conversationIn(model.requests.at(-1))).toBe("one\nok\nedited")
      yield* rewind({ ...c, before: (yield* history(c)).entries[0].id })
      expect(yield* rowsOf("c")).toEqual([])
    }),
  )

  it.effect(
    "forks with the summary and no earlier context, and the two then go their own ways",
    on(layer, function* (model) {
      model.play(["ok", "SUMMARY", "ok"])
      yield* say("one")
      yield* compact(c)
      yield* say("two", { context: "CONTEXT" })
      yield* fork({ ...c, to: "whole" })
      yield* fork({ ...c, to: "part", before: (yield* history(c)).entries[2].id })
      expect(yield* Effect.flip(fork({ ...c, to: "part" }))).toMatchObject({ reason: "exists" })

      yield* say("three", { conversation: "whole" })
      expect(conversationIn(model.requests.at(-1))).toMatch(/^[^]*SUMMARY\ntwo\nok\nthree$/)
      const lengths = yield* Effect.forEach(["c", "whole", "part"], (id) =>
        Effect.map(rowsOf(id), (rows) => rows.length),
      )
      expect(lengths).toEqual([4, 6, 2])
    }),
  )
})

it.effect("a store's checks fail for one that stores a key twice", () => {
  const append = (store) => (chat, group) =>
    store.append(
      chat,
      group.map((row) => ({ ...row, key: `${Math.random()}` })),
    )
  const faulty = Layer.effect(
    Transcript,
    Effect.map(Transcript, (store) => ({ ...store, append: append(store) })),
  )
  return Effect.filter(transcriptSuite, ({ run }) =>
    Effect.map(Effect.exit(run), ({ _tag }) => _tag === "Failure"),
  ).pipe(
    Effect.map((failed) => expect(failed.map(({ name }) => name)).toEqual([expect.stringContaining("a key once")])),
    Effect.provide(Layer.provide(faulty, layers.memoryTranscript)),
  )
})

it.effect(
  "conversations are listed in pages, the newest first",
  on(layers.memoryTranscript, function* () {
    for (const conversation of ["ann/1", "bob/1", "ann/2", "ann/3", "ann/1"])
      yield* Effect.andThen(TestClock.adjust(1000), say("hi", { conversation, turnId: undefined }))
    const first = yield* conversations({ prefix: "ann/", limit: 2 })
    expect(first.conversations).toEqual([
      { id: "ann/1", at: 5000 },
      { id: "ann/3", at: 4000 },
    ])
    expect(yield* conversations({ prefix: "ann/", after: first.next })).toEqual({
      conversations: [{ id: "ann/2", at: 3000 }],
    })
  }),
)

it.effect(
  "a home of the first release is listed, paged and rewound",
  on(
    layers.fileTranscript,
    function* () {
      const listed = (yield* conversations()).conversations
      expect(listed).toHaveLength(3)
      for (const { id: conversation } of listed) {
        const { entries } = yield* history({ conversation })
        expect(entries.filter(({ turnId }) => !turnId)).toEqual([])
        const [prompt] = yield* rewind({ conversation })
        expect(prompt.row.role).toBe("user")
        expect((yield* history({ conversation })).entries.some(({ id }) => id === prompt.id)).toBe(false)
      }
    },
    (home) => cpSync(join(root, "test/fixtures/released-home"), home, { recursive: true }),
  ),
)
