// A long transcript has an index, which must never show other entries than its file.
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { appendFileSync, globSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { matching } from "../../src/domain/history/queries.ts"
import { layers, Transcript } from "../../src/index.ts"
import { fileOf } from "../../src/layers/files/disk.ts"
import { filesHolding, scratch } from "../support/system.js"

const groupOf = (turn, text = `WORDS é😀 ${turn} `.repeat(40)) =>
  ["a", "b"].map((part) => ({ key: `${turn}${part}`, turnId: `${turn}`, row: { role: "user", text } }))

const withFile = (body) =>
  Effect.gen(function* () {
    const [home, store] = [scratch("long"), yield* Transcript]
    onTestFinished(() => rmSync(home, { recursive: true }))
    const chat = { id: "chat", home }
    for (let turn = 0; turn < 300; turn++) yield* store.append(chat, groupOf(turn))
    const path = fileOf(chat, "transcripts", "jsonl")
    const edit = (change) => writeFileSync(path, change(readFileSync(path, "utf8")))
    const check = Effect.gen(function* () {
      const { entries } = yield* store.read(chat)
      const queries = [
        { limit: 5 },
        ...["0", "150", "299", "300", "none"].map((turnId) => ({ turnId })),
        ...[entries[0], entries[301], entries.at(-1), { id: "none" }].map((entry) => ({ before: entry?.id, limit: 3 })),
      ]
      for (const query of queries) expect(yield* store.entries(chat, query)).toEqual(matching(entries, query))
    })
    yield* check
    yield* Effect.gen(() => body({ store, chat, home, path, index: `${path}.index-1`, edit, check }))
  }).pipe(Effect.provide(layers.fileTranscript))

const changes = {
  "it has grown": ({ store, chat }) => store.append(chat, groupOf(300)),
  "a line is longer than a step": ({ store, chat }) => store.append(chat, groupOf(300, "é".repeat(2 ** 20))),
  "a key is written again": ({ store, chat }) => store.append(chat, groupOf(0, "again")),
  "it is rewound": ({ store, chat }) =>
    Effect.flatMap(store.entries(chat, { turnId: "200" }), ([, { id }]) => store.truncate(chat, id)),
  "a line has been lengthened": ({ edit }) => edit((text) => text.replace("😀 150", "😀 a hundred and fifty")),
  "a text is edited in place": ({ edit }) => edit((text) => text.replace("😀 150", "😀 XYZ")),
  "a turn's id is edited in place": ({ edit, path }) => {
    edit((text) => text.replaceAll('"turnId":"149"', '"turnId":"300"'))
    utimesSync(path, 1, 1)
  },
  "it is saved with a BOM and CRLF": ({ edit }) => edit((text) => `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`),
  "it is cut short": ({ edit }) => edit((text) => text.slice(0, text.length * 0.7)),
  "its index is damaged": ({ index }) => writeFileSync(index, "x".repeat(9000)),
  "its index cannot be written": ({ index }) => (rmSync(index), mkdirSync(index)),
}

it.live.each(Object.keys(changes))(
  "a page and a turn are those of the file after %s, and after it grows again",
  (name) =>
    withFile(function* (file) {
      yield* changes[name](file) ?? Effect.void
      yield* file.check
      yield* Effect.andThen(file.store.append(file.chat, groupOf(300)), file.check)
    }),
)

it.live("a line that is read while it is half written is found once it is whole", () =>
  withFile(function* ({ store, chat, path, check }) {
    for (let turn = 400; turn < 420; turn++) yield* store.append(chat, groupOf(turn))
    const line = `\n${JSON.stringify(groupOf(300))}`
    for (const half of [line.slice(0, 50), line.slice(50)]) {
      appendFileSync(path, half)
      yield* check
    }
    expect(yield* store.entries(chat, { turnId: "300" })).toHaveLength(2)
  }),
)

it.live("only a page's own lines are read, and the index has no word of the chat", () =>
  withFile(function* ({ store, chat, home, path, edit }) {
    expect([filesHolding(home, "WORDS"), globSync(join(home, "transcripts/*")).length]).toEqual([[path], 2])
    edit((text) => text.replace('[{"key":"100a"', "no transcript!"))
    yield* store.append(chat, groupOf(300))
    expect(yield* store.entries(chat, { limit: 100 })).toHaveLength(100)
    expect((yield* Effect.flip(store.read(chat)))._tag).toBe("TranscriptUnreadable")
  }),
)

it.live("a page of conversations opens no file beyond it", () =>
  withFile(function* ({ store, home }) {
    for (const id of ["b", "a", "c"]) {
      yield* store.append({ id, home }, groupOf(0))
      utimesSync(fileOf({ id, home }, "transcripts", "jsonl"), 2000, 2000)
    }
    const unreadable = join(home, "transcripts/oldest.jsonl")
    mkdirSync(unreadable)
    utimesSync(unreadable, 1000, 1000)
    const page = yield* store.list(home, { prefix: "", limit: 3 })
    expect(page.map(({ id }) => id)).toEqual(["chat", "a", "b"])
    expect((yield* Effect.flip(store.list(home, { prefix: "", after: page[2], limit: 3 })))._tag).toBe(
      "TranscriptUnreadable",
    )
  }),
)
