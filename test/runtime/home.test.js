// What a home holds on disk.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, globSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { attempt, compact, layers, MirrorWriteFailed, reset, stream, Transcript } from "../../src/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call, conversationIn } from "../support/script.js"
import { filesHolding, root } from "../support/system.js"
import { makeWorld, onOwnRuntime, waitFor } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })

it.live(
  "chat text is only in the transcript and the summary, after turns, an abort, a reset and kill -9",
  onOwnRuntime({ script: [call("work"), "a reply"] }, function* ({ home, model, options }) {
    const foldersWith = (text) => filesHolding(home, text).map((path) => basename(dirname(path)))
    yield* say("a prompt", { context: "a context", instructions: "an instruction" })
    yield* say("was reset", { conversation: "other" })
    yield* reset({ conversation: "other" })
    model.play(["a digest", { text: "a half", ending: "hang" }])
    yield* compact({ conversation: "c" })
    yield* Stream.runHead(stream({ conversation: "c", prompt: "an abort" }))

    const program = `
      import { Effect } from "effect"
      import { attempt, layer } from "./src/index.ts"
      await Effect.runPromise(Effect.provide(attempt({ conversation: "c", prompt: "a kill" }), layer(JSON.parse(process.argv[1]))))`
    const [requests, ours] = [model.requests.length, runtimesUnder(home).length]
    const child = spawn(process.execPath, ["--input-type=module", "--eval", program, JSON.stringify(options)])
    yield* waitFor(() => model.requests.length > requests)
    yield* Effect.promise(() => (child.kill("SIGKILL"), once(child, "exit")))
    yield* waitFor(() => runtimesUnder(home).length === ours)

    const stored = ["a prompt", "work ran", "a reply", "an abort", "a half", "a kill"]
    expect(stored.map(foldersWith)).toEqual(stored.map(() => ["transcripts"]))
    expect(foldersWith("a digest")).toEqual(["bindings"])
    expect(["a context", "an instruction", "was reset"].flatMap(foldersWith)).toEqual([])
  }),
)

describe("rows that could not be written", () => {
  const withStore = (state) =>
    Effect.provide(
      Layer.effect(
        Transcript,
        Effect.map(Transcript, (inner) => ({
          ...inner,
          append: (...args) => (state.fails() ? new MirrorWriteFailed({ cause: "no space" }) : inner.append(...args)),
        })),
      ).pipe(Layer.provide(layers.fileTranscript)),
    )
  const all = ["user: one", "assistant: 1", "user: two", "assistant: 2", "user: three", "assistant: 3"]

  it.live("keep their order when writes fail in two turns running on a new file", () =>
    Effect.gen(function* () {
      const { app } = yield* makeWorld(["1", "2", "3"])
      let writes = 0
      // The first turn stores nothing. The second stores the first prompt, which makes the file, and no more.
      const store = withStore({ fails: () => [0, 2].includes(writes++) })
      for (const prompt of ["one", "two", "three"]) yield* store(app(say(prompt)))
      expect(yield* app(rowsOf("c"))).toEqual(all)
    }),
  )

  it.live("do not include a prompt that an earlier try of the turn has stored", () =>
    Effect.gen(function* () {
      const { app, last } = yield* makeWorld([{ error: { status: 400 } }, "1", "2"])
      yield* app(Effect.flip(say("one", { turnId: "same" })))
      const whileDown = (turn) => withStore({ fails: () => true })(app(turn))
      yield* whileDown(say("one", { turnId: "same" }))
      expect(last().messages).toHaveLength(1)
      yield* whileDown(say("two"))
      expect(last().messages.map(({ text }) => text.split("\n").at(-1))).toEqual(["one", "1", "two"])
    }),
  )

  it.live("are kept in memory when the binding cannot be saved either", () =>
    Effect.gen(function* () {
      const { app, home } = yield* makeWorld(["1", "2", "3"])
      let full = false
      const turns = Effect.gen(function* () {
        yield* say("one")
        // A folder in the place of the file that a save writes first.
        const obstacle = `${globSync(join(home, "bindings/*.json"))[0]}.new`
        mkdirSync(obstacle)
        full = true
        yield* say("two")
        expect(filesHolding(home, '"two"')).toEqual([])
        rmSync(obstacle, { recursive: true })
        full = false
        yield* say("three")
      })
      yield* withStore({ fails: () => full })(app(turns))
      expect(yield* app(rowsOf("c"))).toEqual(all)
    }),
  )
})

it.live(
  "a home of the first release goes on whole, and loses the sessions that its bindings name, and no others",
  onOwnRuntime({}, function* ({ home, last }) {
    cpSync(join(root, "test/fixtures/released-home"), home, { recursive: true })
    mkdirSync(join(home, "session-state/the-users-own"))
    writeFileSync(join(home, "session-state/the-users-own/events.jsonl"), "")

    yield* say("next", { conversation: "summarized" })
    expect(conversationIn(last())).toMatch(
      /RELEASED-SUMMARY\nanchor prompt\nanchor reply\nlater prompt\n\na green pear\nlater reply\n.*\n\nnext$/,
    )
    expect(conversationIn(last())).not.toContain("covered")
    expect(yield* rowsOf("summarized")).toHaveLength(10)
    expect(globSync("session-state/*/events.jsonl", { cwd: home })).toEqual([
      "session-state/the-users-own/events.jsonl",
    ])
    expect(readdirSync(join(home, "bindings")).filter((name) => name.endsWith(".json"))).toHaveLength(4)

    for (const [conversation, ...kinds] of [
      ["owing", "stored", "owed"],
      ["all-owed", "only"],
      ["idle", "idle"],
    ]) {
      const texts = kinds.flatMap((kind) => [`${kind} prompt`, `${kind} reply`])
      yield* say("next", { conversation })
      expect(
        last()
          .messages.slice(0, -1)
          .map(({ text }) => text),
      ).toEqual(texts)
      expect((yield* rowsOf(conversation)).map((row) => row.replace(/^\w+: /, ""))).toEqual([...texts, "next", "ok"])
    }
  }),
)
