import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { cpSync, globSync, rmSync, writeFileSync } from "node:fs"
import { basename } from "node:path"
import { attempt, compact, conversations, erase, history, reset } from "../../src/index.ts"
import { fileOf } from "../../src/layers/files/disk.ts"
import { conversationIn, prose } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { onOwnRuntime, waitFor } from "./world.js"

const script = ({ messages }) => `About ${/\w+-WORD/.exec(conversationIn({ messages }))}`
const stored = (home) => globSync("{transcripts,bindings}/*", { cwd: home })

it.live(
  "erase leaves nothing of one user's in the home, not even what crashes have left, and the others whole",
  onOwnRuntime({ script }, function* ({ home, last }) {
    const chats = ["plain", "summarized", "long", "rewinding", "only-draft", "only-owed", "damaged"]
    for (const name of ["anna", "ann"]) {
      const word = `${name.toUpperCase()}-WORD`
      const file = (chat, folder, extension) => fileOf({ id: `${name}/${chat}`, home }, folder, extension)
      const [transcript, binding] = [
        (chat) => file(chat, "transcripts", "jsonl"),
        (chat) => file(chat, "bindings", "json"),
      ]
      for (const chat of chats)
        yield* attempt({ conversation: `${name}/${chat}`, prompt: chat === "long" ? `${word} ${prose(12_000)}` : word })
      yield* compact({ conversation: `${name}/summarized` })
      yield* history({ conversation: `${name}/long` })

      for (const chat of ["rewinding", "only-draft"]) cpSync(transcript(chat), `${transcript(chat)}.new`)
      cpSync(binding("summarized"), `${binding("summarized")}.new`)
      for (const path of [transcript("only-draft"), binding("only-draft"), transcript("only-owed")]) rmSync(path)
      const owed = { key: `copilot:${name}/only-owed:user:${"0".repeat(16)}:1:0`, row: { role: "user", text: word } }
      writeFileSync(binding("only-owed"), JSON.stringify({ version: 1, seen: [], unwritten: [[owed]], litter: [] }))
      writeFileSync(binding("damaged"), `{"version":1,"summary":{"text":"${word}`)
    }
    const isOf = (name) => (path) =>
      chats.some((chat) => path.includes(basename(fileOf({ id: `${name}/${chat}`, home }, "", ""))))
    const others = stored(home).filter(isOf("anna"))
    const histories = Effect.forEach(chats, (chat) => history({ conversation: `anna/${chat}` }))
    const before = yield* histories
    expect(others.filter((path) => path.includes("index"))).toHaveLength(1)

    expect(yield* erase({ prefix: "ann/" })).toEqual(chats.map((chat) => `ann/${chat}`).toSorted())
    expect([filesHolding(home, "ANN-WORD"), filesHolding(home, "ann/"), stored(home)]).toEqual([[], [], others])
    expect(yield* histories).toEqual(before)
    yield* attempt({ conversation: "ann/plain", prompt: "Who am I?" })
    expect(conversationIn(last())).not.toContain("ANN-WORD")

    for (const chat of chats) yield* reset({ conversation: `anna/${chat}` })
    expect(filesHolding(home, "ANNA-WORD")).toEqual([])
  }),
)

it.live(
  "erase waits for a running turn, and refuses a prefix that would take everyone",
  onOwnRuntime({}, function* ({ home, model }) {
    const held = Promise.withResolvers()
    model.play([{ text: "ANN-WORD", beforeDelta: () => held.promise }])
    const turn = yield* Effect.forkChild(attempt({ conversation: "ann/new", prompt: "ANN-WORD" }))
    yield* waitFor(() => model.requests.length > 0)
    for (const prefix of ["", " ", undefined]) expect((yield* Effect.flip(erase({ prefix })))._tag).toBe("InputInvalid")
    expect((yield* conversations()).conversations).toHaveLength(1)

    const erasing = yield* Effect.forkChild(erase({ prefix: "ann/" }), { startImmediately: true })
    held.resolve()
    expect([(yield* Fiber.join(turn)).text, yield* Fiber.join(erasing)]).toEqual(["ANN-WORD", ["ann/new"]])
    expect([filesHolding(home, "ANN-WORD"), stored(home)]).toEqual([[], []])
  }),
)
