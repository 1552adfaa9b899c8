import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { join } from "node:path"
import { setImmediate } from "node:timers/promises"
import { type Binding, type Conversation, emptyBinding } from "../domain/history/Binding.ts"
import type { Entry, KeyedRow, Row } from "../domain/history/Row.ts"
import { Bindings } from "../services/Bindings.ts"
import { Transcript } from "../services/Transcript.ts"
import { scratchHome } from "./scratchHome.ts"

/** One thing that a store must do. Its `run` fails, with what differs, if the store does not. */
export interface StoreCheck<Store> {
  readonly name: string
  readonly run: Effect.Effect<void, unknown, Store>
}

/** Each check has a home of its own, so the store need not be empty. */
const checkOf =
  <Store, Service>(store: Effect.Effect<Service, never, Store>) =>
  (name: string, body: (store: Service, chat: Conversation) => Effect.Effect<void, unknown>): StoreCheck<Store> => ({
    name,
    run: Effect.scoped(
      Effect.flatMap(Effect.all([store, scratchHome]), ([given, home]) => body(given, { id: "chat", home })),
    ),
  })

const [transcript, bindings] = [checkOf(Transcript), checkOf(Bindings)]

/** A store may drop a field that is undefined, as JSON does. */
const asJson = (value: unknown): unknown => JSON.parse(JSON.stringify(value))
const same = (actual: unknown, expected: unknown) => assert.deepEqual(asJson(actual), asJson(expected))

const said = (text: string, turnId = "turn"): KeyedRow => ({ key: text, row: { role: "user", text }, turnId, at: 1 })
const textsOf = (entries: ReadonlyArray<Entry> = []) => entries.map(({ row }) => row.text).join("")

const usage = { input: 1, output: 2, cacheRead: 3, cacheWrite: 4 }
const images = [{ mimeType: "image/png", data: "AAAA" }]
const oddRows: ReadonlyArray<Row> = [
  { role: "user", text: "Quotes ' \" \\, a NUL \0, half a pair \ud83d, 😀\r\n", images, steerId: "s" },
  {
    role: "assistant",
    text: "",
    toolCalls: [{ id: "1", name: "tool", arguments: { z: [null, 1.5], a: "" } }],
    usage,
    pending: ["1"],
    result: { finishReason: "tool-calls", usage, cost: { nanoAiu: 1e12, premiumRequests: 0.33 } },
  },
  { role: "tool", callId: "1", name: "tool", text: "x".repeat(2e5), isError: true, details: { deep: [{}] } },
  { role: "summary", text: "In short" },
]

/** What a `Transcript` must do. Run each check as a test, with your layer provided. */
export const transcriptSuite: ReadonlyArray<StoreCheck<Transcript>> = [
  transcript(
    "gives back each row whole and in order, with its id, its turn and its time",
    Effect.fnUntraced(function* (store, chat) {
      same((yield* store.read(chat)).entries, [])
      const group = oddRows.map((row, index) => ({ key: `k${index}`, row, turnId: "t", at: 1_900_000_000_000 + index }))
      const ids = [...(yield* store.append(chat, group.slice(0, 1))), ...(yield* store.append(chat, group.slice(1)))]
      assert.equal(new Set(ids).size, group.length)
      const expected = group.map(({ key: _, ...rest }, index) => ({ id: ids[index], ...rest }))
      const { entries } = yield* store.read(chat)
      same(entries, expected)
      // The model is sent a call's arguments again, and the provider's cache needs the same bytes.
      assert.ok(JSON.stringify(entries).includes('{"z":[null,1.5],"a":""}'), "The order of an object's keys is lost.")
    }),
  ),
  transcript(
    "holds a key once, and gives its first id again",
    Effect.fnUntraced(function* (store, chat) {
      const [id] = yield* store.append(chat, [said("a"), said("b")])
      const [again] = yield* store.append(chat, [{ ...said("changed"), key: "a" }, said("c")])
      assert.equal(again, id)
      assert.equal(textsOf((yield* store.read(chat)).entries), "abc")
    }),
  ),
  transcript(
    "keeps conversations and homes apart, also when they are written at once",
    Effect.fnUntraced(function* (store, chat) {
      const ids = ["chat", "Chat", "chat ", "../chat", "c%_'"]
      const all = [...ids.map((id) => ({ ...chat, id })), { ...chat, home: join(chat.home, "other") }]
      const write = (each: Conversation, index: number) => store.append(each, [{ ...said(`${index}`), key: "same" }])
      yield* Effect.forEach(all, write, { concurrency: "unbounded" })
      yield* store.clear(chat)
      const texts = yield* Effect.forEach(all, (each) => Effect.map(store.read(each), (page) => textsOf(page.entries)))
      same(texts, ["", "1", "2", "3", "4", "5"])
    }),
  ),
  transcript(
    "gives what follows a cursor, until the conversation is cleared",
    Effect.fnUntraced(function* (store, chat) {
      const start = yield* store.read(chat)
      yield* store.append(chat, [said("a")])
      assert.equal(textsOf((yield* store.since(chat, start.cursor))?.entries), "a")
      const { cursor } = yield* store.read(chat)
      same((yield* store.since(chat, cursor))?.entries, [])
      yield* store.append(chat, [said("b"), said("c")])
      const news = yield* store.since(chat, cursor)
      assert.equal(textsOf(news?.entries), "bc")
      same(news && (yield* store.since(chat, news.cursor))?.entries, [])

      yield* store.clear(chat)
      yield* store.append(chat, [said("a"), said("d")])
      assert.equal(yield* store.since(chat, cursor), undefined)
      assert.equal(textsOf((yield* store.read(chat)).entries), "ad")
    }),
  ),
  transcript(
    "leaves nothing out of a window",
    Effect.fnUntraced(function* (store, chat) {
      const [, from] = yield* store.append(chat, [said("a"), said("b"), said("c")])
      assert.match(textsOf((yield* store.read(chat, { from })).entries), /^a?bc$/)
      assert.equal(textsOf((yield* store.read(chat, { from: "gone" })).entries), "abc")
    }),
  ),
  transcript(
    "entries finds a turn and pages backwards",
    Effect.fnUntraced(function* ({ append, entries }, chat) {
      const [first, , third] = yield* append(chat, [said("a", '"1"'), said("b", '"1"2'), said("c", '"1"'), said("d")])
      const queries = [
        {},
        { turnId: '"1"' },
        { turnId: "none" },
        { limit: 2 },
        { before: third, limit: 1 },
        { before: first },
        { before: "gone" },
      ]
      same(yield* Effect.forEach(queries, (query) => Effect.map(entries(chat, query), textsOf)), [
        "abcd",
        "ac",
        "",
        "cd",
        "b",
        "",
        "",
      ])
    }),
  ),
  transcript(
    "truncate keeps the earlier ids, frees the later keys and voids cursors",
    Effect.fnUntraced(function* ({ append, read, since, truncate }, chat) {
      const [first, second = ""] = yield* append(chat, [said("a"), said("b")])
      yield* append(chat, [said("c")])
      const { cursor } = yield* read(chat)
      yield* truncate(chat, second)
      yield* append(chat, [said("c"), said("d")])
      const { entries } = yield* read(chat)
      same([textsOf(entries), entries[0]?.id, entries[0]?.turnId], ["acd", first, "turn"])
      assert.equal(yield* since(chat, cursor), undefined)
    }),
  ),
  transcript(
    "list pages through a home's conversations that have a prefix",
    Effect.fnUntraced(function* ({ append, clear, list }, { home }) {
      for (const id of ["a_1", "a_2", "a_3", "a_gone", "ab", "A_4"]) yield* append({ id, home }, [said("x")])
      yield* append({ id: "a_5", home: join(home, "other") }, [said("x")])
      yield* clear({ id: "a_gone", home })
      const first = yield* list(home, { prefix: "a_", after: undefined, limit: 2 })
      const all = [...first, ...(yield* list(home, { prefix: "a_", after: first.at(-1), limit: 2 }))]
      same([first.length, all.map(({ id }) => id).toSorted()], [2, ["a_1", "a_2", "a_3"]])
      same(
        all,
        all.toSorted((a, b) => b.at - a.at),
      )
    }),
  ),
]

const change = (store: Bindings["Service"], chat: Conversation, next: (binding: Binding) => Binding) =>
  Effect.scoped(Effect.map(store.claim(chat), (claim) => claim.update(next)))

/** What a `Bindings` must do. */
export const bindingsSuite: ReadonlyArray<StoreCheck<Bindings>> = [
  bindings(
    "saves a binding whole when its claim ends, for that conversation alone",
    Effect.fnUntraced(function* (store, chat) {
      same(yield* store.peek(chat), emptyBinding)
      const unwritten = [oddRows.map((row) => ({ key: "k", row }))]
      const binding: Binding = { ...emptyBinding, unwritten, started: ["call"], summary: { text: "s", entry: "e" } }
      yield* change(store, chat, () => binding)
      same(yield* store.peek(chat), binding)
      same(yield* Effect.scoped(Effect.map(store.claim(chat), (claim) => [claim.durable, claim.get()])), [
        true,
        binding,
      ])
      same(yield* store.peek({ ...chat, id: "other" }), emptyBinding)
      yield* change(store, chat, () => emptyBinding)
      same(yield* store.peek(chat), emptyBinding)
    }),
  ),
  bindings(
    "saves on request, and shows that without waiting for the claim",
    Effect.fnUntraced(function* (store, chat) {
      const claim = yield* store.claim(chat)
      claim.update((binding) => ({ ...binding, epoch: "saved" }))
      yield* claim.save
      assert.equal((yield* store.peek(chat)).epoch, "saved")
      yield* change(store, { ...chat, id: "other" }, (binding) => binding)
    }, Effect.scoped),
  ),
  bindings(
    "gives a conversation to one holder at a time, and frees it when a holder fails",
    Effect.fnUntraced(function* (store, chat) {
      const addOne = Effect.gen(function* () {
        const claim = yield* store.claim(chat)
        const { seen } = claim.get()
        yield* Effect.promise(() => setImmediate())
        claim.update((binding) => ({ ...binding, seen: [...seen, "one"] }))
        return yield* Effect.fail("The holder fails.")
      }).pipe(Effect.scoped, Effect.flip)
      yield* Effect.all(
        Array.from({ length: 8 }, () => addOne),
        { concurrency: "unbounded" },
      )
      assert.equal((yield* store.peek(chat)).seen.length, 8)
    }),
  ),
]
