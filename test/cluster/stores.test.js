import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import { snakeToCamel } from "effect/String"
import { randomBytes } from "node:crypto"
import { appendFileSync, cpSync, globSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { isDeepStrictEqual } from "node:util"
import * as Copilot from "../../src/index.ts"
import { patientlyOn } from "../../src/layers/sql/statements.ts"
import * as Cluster from "../../src/library/cluster.ts"
import * as Sql from "../../src/library/sql.ts"
import { bindingsSuite, layerInProcess, ScriptedModel, transcriptSuite } from "../../src/testing/index.ts"
import { secret } from "../support/cluster.js"
import { allAtOnce, plainTool, quietly, rowsOf } from "../support/core.js"
import { call, conversationIn } from "../support/script.js"
import { root, until } from "../support/system.js"
import { databases, scratchFolder } from "./databases.js"

const { Bindings, Transcript } = Copilot
const chat = { id: "chat", home: "/home" }
const said = (text, more) => ({ key: text.slice(0, 20), row: { role: "user", text, ...more }, turnId: "t", at: 1 })
const textsOf = ({ entries }) => entries.map(({ row }) => row.text)

describe.each(Object.entries(databases))("on %s", (_, create) => {
  /** `open` starts another process on the test's database. */
  const test = (name, body) =>
    it.live(name, () =>
      Effect.gen(function* () {
        const connect = yield* Effect.promise(create)
        const open = Effect.fnUntraced(function* (options, client = connect()) {
          const stores = yield* Layer.build(Layer.provideMerge(Sql.layer({ namespace: "tests", ...options }), client))
          const [sql, transcript, bindings] = [SqlClient, Transcript, Bindings].map((tag) => Context.get(stores, tag))
          const app = (script, settings) =>
            Layer.provide(layerInProcess(script, settings), Layer.succeedContext(stores))
          return { sql, transcript, bindings, stores, app }
        })
        yield* Effect.gen(() => body({ open, connect }))
      }).pipe(quietly),
    )

  for (const { name, run } of [...transcriptSuite, ...bindingsSuite])
    test(name, function* ({ open, connect }) {
      // Many apps have their client rename columns.
      const client = connect({ transformResultNames: snakeToCamel })
      // The suite wants two homes kept apart, which in SQL are two namespaces.
      const [one, other] = [yield* open({}, client), yield* open({ namespace: "other" }, client)]
      const byHome =
        (method) =>
        (where, ...rest) =>
          ((where.home ?? where).endsWith("other") ? other : one).transcript[method](where, ...rest)
      const transcript = Object.fromEntries(Object.keys(one.transcript).map((method) => [method, byHome(method)]))
      yield* Effect.provide(run, Context.add(one.stores, Transcript, transcript))
    })

  test("processes that start at once migrate once, and an older release refuses a newer one's tables", function* ({
    open,
  }) {
    const [{ sql }] = yield* allAtOnce([1, 2, 3, 4], () => open())
    expect(yield* sql`SELECT name FROM copilot_migrations`).toEqual([{ name: "conversations" }, { name: "users" }])
    yield* sql`INSERT INTO copilot_migrations (migration_id, name) VALUES (3, 'later')`
    expect((yield* Effect.flip(open())).message).toContain("Upgrade openclaw-copilot-effect")
    expect(String(yield* Effect.flip(open({ claimSeconds: 0 })))).toContain("claimSeconds must be")
  })

  test("takes any id, and a namespace joins the homes of two machines", function* ({ open }) {
    const [here, there, other] = yield* Effect.all([open({ namespace: "app" }), open({ namespace: " App " }), open()])
    const ids = [
      "nul\0",
      "half\ud83d",
      "half\ud83e",
      `${crypto.getRandomValues(Buffer.alloc(3000)).toString("hex")}é`,
      "",
    ]
    for (const id of ids) yield* here.transcript.append({ id, home: "/a" }, [{ ...said(id), turnId: id }])
    for (const id of ids) {
      expect(textsOf({ entries: yield* there.transcript.entries({ id, home: "/b" }, { turnId: id }) })).toEqual([id])
      expect(yield* there.transcript.entries({ id, home: "/b" }, { before: id })).toEqual([])
    }
    const listed = ({ transcript }, prefix) =>
      Effect.map(transcript.list("/a", { prefix, limit: 9 }), (all) => all.map(({ id }) => id).toSorted())
    expect(yield* listed(there, "")).toEqual(ids.toSorted())
    expect([yield* listed(there, ids[3]), yield* listed(there, `${ids[3].slice(0, 300)}!`)]).toEqual([[ids[3]], []])
    expect(yield* listed(other, "")).toEqual([])
  })

  test("a read takes nothing from outside its window, neither rows nor images", function* ({ open }) {
    const { transcript, sql } = yield* open()
    const ids = yield* transcript.append(
      chat,
      Array.from({ length: 5000 }, (_, index) => said(`row ${index}`)),
    )
    yield* sql`UPDATE copilot_entries SET entry = 'damaged' WHERE place < 4999`
    expect(textsOf(yield* transcript.read(chat, { from: ids[4998] }))).toEqual(["row 4998", "row 4999"])
    expect(textsOf({ entries: yield* transcript.entries(chat, { limit: 1 }) })).toEqual(["row 4999"])
    expect((yield* Effect.flip(transcript.read(chat))).message).toMatch(/a stored row is damaged\. [^"]*$/)

    yield* transcript.append(
      chat,
      Array.from("abcdefghij", (letter) => said(letter.repeat(2 ** 20))),
    )
    const long = yield* transcript.read(chat, { from: undefined })
    expect(
      textsOf(long)
        .map(([letter]) => letter)
        .join(""),
    ).toMatch(/^[b-e]+fghij$/)
    expect(long.entries.length + long.entriesLeftOut).toBe(5010)
    const anchored = yield* transcript.read(chat, { from: ids[4998] })
    expect([anchored.entries[0].id, anchored.entries.length + anchored.entriesLeftOut]).toEqual([ids[4998], 12])

    const album = { id: "album", home: scratchFolder() }
    const photos = Array.from({ length: 70 }, (_, index) =>
      said(`photo ${index}`, { images: [{ mimeType: "image/png", data: `AAA${index}` }] }),
    )
    const files = Context.get(yield* Layer.build(Copilot.layers.fileTranscript), Transcript)
    for (const store of [transcript, files]) yield* store.append(album, photos)
    yield* sql`UPDATE copilot_entries SET images = 'damaged' WHERE place <= 20`
    const [ours, theirs] = yield* Effect.forEach([transcript, files], (store) => store.read(album, { from: undefined }))
    expect(ours.entries).toEqual(theirs.entries)
    expect([ours.entries[0].imagesLeftOut, ours.entries.at(-1).row.images[0].data]).toEqual([1, "AAA69"])
  })

  test("a claim is renewed while it is held, and one that waits gets it ahead of a busy process", function* ({ open }) {
    const [busy, other] = yield* Effect.all([open({ claimSeconds: 1 }), open({ claimSeconds: 1 })])
    const row = Effect.map(busy.sql`SELECT held_until, next_holder FROM copilot_conversations`, ([first]) => first)
    yield* busy.transcript.append(chat, [said("hi")])
    const order = []
    const take = ({ bindings }, name) =>
      Effect.tap(
        bindings.claim(chat),
        Effect.sync(() => order.push(name)),
      )
    const waiting = yield* Effect.scoped(
      Effect.gen(function* () {
        yield* take(busy, "busy")
        const first = (yield* row).held_until
        const fiber = yield* Effect.forkChild(Effect.scoped(take(other, "other")))
        yield* Effect.promise(() => until(async () => (await Effect.runPromise(row)).held_until > first + 1000))
        expect(order).toEqual(["busy"])
        return fiber
      }),
    )
    yield* Effect.scoped(take(busy, "busy"))
    yield* Fiber.join(waiting)
    expect(order).toEqual(["busy", "other", "busy"])
  })

  /** What a pause of the holder's process comes to. */
  const expire = ({ sql }) => sql`UPDATE copilot_conversations SET held_until = 0`

  test("a holder that has lost its claim can write neither the transcript nor the binding", function* ({ open }) {
    const [paused, other] = yield* Effect.all([open({ claimSeconds: 600 }), open()])
    yield* Effect.scoped(
      Effect.gen(function* () {
        const claim = yield* paused.bindings.claim(chat)
        const [id] = yield* paused.transcript.append(chat, [said("kept")])
        yield* expire(other)
        yield* Effect.scoped(
          Effect.map(other.bindings.claim(chat), ({ update }) => update((binding) => ({ ...binding, epoch: "new" }))),
        )
        claim.update((binding) => ({ ...binding, epoch: "stale" }))
        const { append, truncate, clear } = paused.transcript
        for (const write of [append(chat, [said("stale")]), truncate(chat, id), clear(chat), claim.save, claim.lost])
          expect((yield* Effect.flip(write)).message).toContain("another took the conversation")
      }),
    )
    expect([textsOf(yield* other.transcript.read(chat)), (yield* other.bindings.peek(chat)).epoch]).toEqual([
      ["kept"],
      "new",
    ])
  })

  test("a turn ends when its claim is lost, and the model call with it", function* ({ open }) {
    const paused = yield* open({ claimSeconds: 1 })
    yield* Effect.gen(function* () {
      const model = yield* ScriptedModel
      const turn = yield* Effect.forkChild(Effect.flip(Copilot.attempt({ conversation: "c", prompt: "hi" })))
      yield* Effect.promise(() => until(() => model.requests.length > 0))
      yield* paused.sql`UPDATE copilot_conversations SET holder = 'another'`
      expect(yield* Fiber.join(turn)).toMatchObject({
        _tag: "ClaimLost",
        message: expect.stringContaining("another took"),
      })
      expect(model.requests[0].signal.aborted).toBe(true)
    }).pipe(Effect.provide(paused.app([{ text: "Half", ending: "hang" }])))
  })

  test("two processes take a conversation's turns at once, and fork, rewind and reset leave nothing behind", function* ({
    open,
  }) {
    const processes = yield* Effect.all([open(), open()])
    const script = ({ last, messages }) => (last === "work ran" ? `after ${messages.length}` : call("work"))
    const apps = yield* Effect.forEach(processes, ({ app }) => Layer.build(app(script)))
    const say = (turn) => Copilot.attempt({ conversation: "c", prompt: `${turn}`, tools: [plainTool("work")] })
    const results = yield* allAtOnce([0, 1, 2, 3], (turn) => Effect.provide(say(turn), apps[turn % 2]))
    expect(new Set(results.map(({ text }) => text))).toEqual(new Set(["after 3", "after 7", "after 11", "after 15"]))

    yield* Effect.gen(function* () {
      yield* Copilot.fork({ conversation: "c", to: "copy" })
      expect(yield* Copilot.rewind({ conversation: "copy" })).toHaveLength(4)
      expect(yield* rowsOf("copy")).toEqual((yield* rowsOf("c")).slice(0, 12))
      for (const conversation of ["c", "copy"]) yield* Copilot.reset({ conversation })
    }).pipe(Effect.provide(apps[0]))
    const { sql } = processes[0]
    expect([yield* sql`SELECT id FROM copilot_conversations`, yield* sql`SELECT id FROM copilot_entries`]).toEqual([
      [],
      [],
    ])
  })

  test("a home of the first release is imported whole, and the model is then sent the same as from its files", function* ({
    open,
  }) {
    const copilotHome = scratchFolder()
    cpSync(join(root, "test/fixtures/released-home"), copilotHome, { recursive: true })
    const { app, stores } = yield* open({ namespace: "app" })
    const importing = Effect.provide(Sql.importHome({ copilotHome: ` ${copilotHome}/`, namespace: "app" }), stores)
    const ids = ["all-owed", "idle", "owing", "summarized"]
    const report = yield* importing
    expect({ ...report, imported: report.imported.toSorted() }).toEqual({ imported: ids, skipped: [], failed: [] })
    expect((yield* importing).skipped.toSorted()).toEqual(ids)

    const goOn = Effect.forEach(ids, (conversation) =>
      Effect.gen(function* () {
        const before = yield* Copilot.history({ conversation })
        yield* Copilot.attempt({ conversation, prompt: "next" })
        return [before, conversationIn((yield* ScriptedModel).requests.at(-1)), yield* rowsOf(conversation)]
      }),
    )
    const files = Layer.merge(Copilot.layers.fileTranscript, Copilot.layers.bindings)
    const fromSql = yield* Effect.provide(goOn, app(["ok"]))
    expect(fromSql).toEqual(yield* Effect.provide(goOn, Layer.provide(layerInProcess(["ok"], { copilotHome }), files)))
    expect(fromSql.map(([, sent]) => sent).join()).toMatch(/only reply[^]*idle reply[^]*owed reply[^]*RELEASED-SUMMARY/)
  })

  test("the stores need a namespace, and what was stored under a home's path opens by that path", function* ({ open }) {
    for (const namespace of [undefined, " ", 7, {}, { home: "" }])
      expect(String(yield* Effect.flip(open({ namespace })))).toMatch(
        /namespace: \{ home \}.*~\/\.openclaw\/agents\/main\/copilot/,
      )
    const { transcript, sql } = yield* open({ namespace: { home: " /old/home/" } })
    yield* transcript.append(chat, [said("kept")])
    // Version 0.2.0 stored the conversation "chat" of the home /old/home under this key.
    expect(yield* sql`SELECT conversation FROM copilot_conversations`).toEqual([
      { conversation: "9cd55d3827c9edb43f9d9509ae9b911e" },
    ])
  })

  test("a second import adds what a file has gained, and names one whose conversation has gone another way", function* ({
    open,
  }) {
    const [copilotHome, { stores, transcript }] = [scratchFolder(), yield* open()]
    const importing = Effect.provide(Sql.importHome({ copilotHome, namespace: "tests" }), stores)
    const files = Context.get(yield* Layer.build(Copilot.layers.fileTranscript), Transcript)
    const ids = ["ahead", "forked", "grown", "rewound", "same"]
    const at = (id) => ({ id, home: copilotHome })
    for (const id of ids) yield* files.append(at(id), [said("a"), said("b")])
    for (const path of globSync(join(copilotHome, "transcripts/*"))) utimesSync(path, 1000, 1000)
    yield* importing

    for (const id of ["ahead", "forked"]) yield* transcript.append(at(id), [said("in the database")])
    for (const id of ["forked", "grown"]) yield* files.append(at(id), [said("in the file")])
    yield* transcript.truncate(at("rewound"), (yield* transcript.read(at("rewound"))).entries[1].id)
    yield* files.append(at("rewound"), [said("in the file")])
    for (const path of globSync(join(copilotHome, "transcripts/*"))) utimesSync(path, 4e9, 4e9)
    const { imported, skipped, failed } = yield* importing
    expect([imported, skipped.toSorted()]).toEqual([["grown"], ["ahead", "same"]])
    expect(failed.map(({ message }) => message)).toEqual(Array(2).fill(expect.stringContaining("another namespace")))
    expect(
      yield* Effect.forEach(ids, (id) => Effect.map(transcript.read(at(id)), (page) => textsOf(page).join())),
    ).toEqual(["a,b,in the database", "a,b,in the database", "a,b,in the file", "a", "a,b"])
    expect((yield* importing).imported).toEqual([])
  })

  test("an import names the files that it cannot read, takes nothing of them, and takes the rest", function* ({
    open,
  }) {
    const [copilotHome, { stores, transcript }] = [scratchFolder(), yield* open()]
    const importing = Effect.provide(Sql.importHome({ copilotHome, namespace: "tests" }), stores)
    expect((yield* Effect.flip(importing)).message).toContain("has no folder named transcripts")

    const files = Context.get(yield* Layer.build(Copilot.layers.fileTranscript), Transcript)
    for (const id of ["sound", "spoilt", "newer", "zeroed"]) yield* files.append({ id, home: copilotHome }, [said(id)])
    const fileWith = (text) =>
      globSync(join(copilotHome, "transcripts/*")).find((path) => readFileSync(path, "utf8").includes(text))
    appendFileSync(fileWith("spoilt"), "\nnot a row")
    writeFileSync(fileWith("newer"), readFileSync(fileWith("newer"), "utf8").replace('"version":1', '"version":2'))

    writeFileSync(fileWith("zeroed"), readFileSync(fileWith("zeroed"), "utf8").replace(/.*/, "\0".repeat(9000)))
    const binding = join(copilotHome, "bindings/torn.json")
    mkdirSync(dirname(binding))
    writeFileSync(binding, '{"version":1,"unwr')

    const { imported, failed } = yield* importing
    expect(imported).toEqual(["sound"])
    expect(Object.fromEntries(failed.map(({ file, message }) => [file, message]))).toEqual({
      [fileWith("spoilt")]: expect.stringContaining("Repair or move"),
      [fileWith("zeroed")]: expect.stringContaining("does not say which conversation"),
      [binding]: expect.stringContaining("is damaged"),
      [fileWith("newer")]: expect.stringContaining("a newer release"),
    })
    expect(yield* transcript.list(copilotHome, { prefix: "", limit: 9 })).toMatchObject([{ id: "sound" }])
  })
})

it.live("a PgClient with its default limit reads entries and bindings of any size", () =>
  Effect.gen(function* () {
    const connect = yield* Effect.promise(databases.PostgreSQL)
    const services = yield* Layer.build(
      Layer.provide(Sql.layer({ namespace: "tests" }), connect({ maxMessageSize: undefined })),
    )
    const [transcript, bindings] = [Transcript, Bindings].map((tag) => Context.get(services, tag))
    const images = [{ mimeType: "image/png", data: randomBytes(13 * 2 ** 20).toString("base64") }]
    const group = [said("Look.", { images }), { ...said("😀é\u0001".repeat(1.5e6)), key: "long" }]
    const isWhole = (rows) =>
      isDeepStrictEqual(
        rows.map(({ row }) => row),
        group.map(({ row }) => row),
      )

    yield* transcript.append(chat, group)
    for (const window of [undefined, { from: undefined }])
      expect(isWhole((yield* transcript.read(chat, window)).entries)).toBe(true)

    const claiming = (use) => Effect.scoped(Effect.map(bindings.claim(chat), use))
    yield* claiming((claim) => claim.update((binding) => ({ ...binding, unwritten: [group] })))
    for (const { unwritten } of [yield* bindings.peek(chat), yield* claiming((claim) => claim.get())])
      expect(isWhole(unwritten.flat())).toBe(true)
  }),
)

it.live("a cluster's client refuses a request that its PgClient could not read, and names the setting", () =>
  Effect.gen(function* () {
    const connect = yield* Effect.promise(databases.PostgreSQL)
    const parts = Layer.merge(Sql.layer({ namespace: "tests" }), Cluster.layerClient({ secret }))
    const services = yield* Layer.build(Layer.provideMerge(parts, connect({ maxMessageSize: undefined })))
    const sql = Context.get(services, SqlClient)
    const images = [{ mimeType: "image/png", data: "A".repeat(16 * 2 ** 20) }]

    const client = yield* Effect.provide(Cluster.client("helper"), services)
    const request = { conversation: "c", images }
    for (const refused of [client.send({ ...request, prompt: "Look." }), client.steer({ ...request, text: "Look." })])
      expect(yield* Effect.flip(refused)).toMatchObject({
        reason: "too-large",
        message: expect.stringContaining("maxMessageSize"),
      })
    expect(yield* sql`SELECT tag FROM cluster_messages`).toEqual([])
  }),
)

/** Whether a statement that fails once is tried again. */
const isRetried = (sql, failing) => {
  let tries = 0
  return Effect.isSuccess(patientlyOn(sql)(Effect.suspend(() => (tries++ === 0 ? failing : Effect.void))))
}

const clientOf = (layer) => Effect.map(Layer.build(layer), (services) => Context.get(services, SqlClient))

it.live("a statement is tried again only after a failure that passes by itself", () =>
  Effect.gen(function* () {
    const postgres = yield* clientOf((yield* Effect.promise(databases.PostgreSQL))())
    const raise = (state) => postgres.unsafe(`DO 'BEGIN RAISE SQLSTATE ''${state}''; END'`)
    const [passing, lasting] = [
      ["08006", "25P03", "40P01", "53300", "57P01", "57P03"],
      ["23505", "42P01", "53100", "55P03", "57014"],
    ]
    expect(yield* Effect.filter([...passing, ...lasting], (state) => isRetried(postgres, raise(state)))).toEqual(
      passing,
    )

    const connect = yield* Effect.promise(databases.SQLite)
    const [writer, other] = [yield* clientOf(connect()), yield* clientOf(connect({ busyTimeout: 0 }))]
    yield* writer`BEGIN IMMEDIATE`
    expect(yield* isRetried(other, other`BEGIN IMMEDIATE`)).toBe(true)
    expect(yield* isRetried(other, other`SELECT * FROM nothing_here`)).toBe(false)
  }),
)
