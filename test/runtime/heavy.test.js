// Content that would kill or hold up the runtime that a conversation shares with its neighbours.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt, compact, history, Transcript } from "../../src/index.ts"
import { allAtOnce, conversationOf, plainTool } from "../support/core.js"
import { hugePng, png } from "../support/images.js"
import { call, conversationIn } from "../support/script.js"
import { onOwnRuntime, onRuntime } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", model: "scripted", prompt, ...more })
const runOf = (piece, length = 2 ** 20) => `START${piece.repeat(length / piece.length)}END`
const spaces = runOf(" ")
const shortened = /START[^]{0,200}characters left out[^]{0,200}END/
const texts = Effect.map(history({ conversation: "c" }), ({ entries }) => entries.map(({ row }) => row.text))
const wasLost = (log) => log.some((line) => line.includes("runtime was lost"))
const sizeOf = ({ body }) => JSON.stringify(body).length

describe("a very long run is shortened for the model, which is told, and is stored whole", () => {
  it.live.each([
    ["spaces", " "],
    ["line breaks and tabs", "\r\n\t\u0085"],
    ["one letter", "a"],
    ["letters", "gattacaé"],
    ["Chinese with no stop", "漢字"],
    ["marks", "-=/\n"],
    ["emoji", "😀"],
  ])("of %s, in a prompt and in a result", ([, piece]) =>
    onRuntime({ script: [call("work"), "ok"] }, function* ({ last, log }) {
      const text = runOf(piece).replace("START", "START1").replace("END", "1END")
      yield* say(text, { tools: [plainTool("work", () => Effect.succeed(text))] })
      const live = last().messages.map((message) => message.text)
      expect([live[0], live[2]]).toEqual(Array(2).fill(expect.stringMatching(shortened)))
      yield* say("again", { historyEpoch: "rebuilt" })
      expect([last().messages[2].text === live[2], wasLost(log)]).toEqual([true, false])
      expect((yield* texts).filter((stored) => stored === text)).toHaveLength(2)
    })(),
  )

  it.live(
    "in the instructions, the context, an answer and a steering message",
    onRuntime({ script: [call("ask_user", { question: "Well?" }), "ok"] }, function* ({ last, log }) {
      let steer
      const onStart = (given) => Effect.sync(() => (steer = given))
      const onQuestion = () => Effect.as(Effect.forkDetach(steer({ text: spaces }), { startImmediately: true }), spaces)
      yield* say("go", { instructions: spaces, context: spaces, onStart, onQuestion })
      expect([JSON.stringify(last().body).match(/characters left out/g).length, wasLost(log)]).toEqual([4, false])
    }),
  )

  it.live(
    "in a file that is attached, or that one of Copilot's own tools reads",
    onOwnRuntime({}, function* ({ home, model, last, log }) {
      const path = join(home, "blank.txt")
      writeFileSync(path, spaces)
      model.play([call("view", { path, forceReadLargeFiles: true }), "ok"])
      const agent = { builtinTools: ["view"], permissionPolicy: () => ({ kind: "approve-once" }) }
      yield* say("go", { attachments: [path], ...agent })
      expect([conversationIn(last()).match(/characters left out/g).length, wasLost(log)]).toEqual([2, false])
      expect((yield* texts).filter((stored) => stored.includes(spaces))).toHaveLength(2)
    }),
  )

  it.live(
    "in a policy's feedback",
    onRuntime({ script: [call("view", { path: import.meta.filename }), "ok"] }, function* ({ last, log }) {
      yield* say("go", { builtinTools: ["view"], permissionPolicy: () => ({ kind: "reject", feedback: spaces }) })
      expect([last().last, wasLost(log)]).toEqual([expect.stringMatching(shortened), false])
    }),
  )

  // A reply reaches the runtime before it reaches us, so these may cost one runtime.
  it.live.each([
    ["text", [spaces], spaces],
    ["text of one letter", [runOf("a")], runOf("a")],
    ["reasoning", [{ reasoning: spaces, text: "ok" }], "ok"],
    ["arguments", [call("work", { spaces }), "ok"], "ok"],
  ])("in a reply's %s, while its neighbours go on", ([, script, reply]) =>
    onRuntime({}, function* ({ model, last }) {
      model.play((request) => (request.messages[0].text.endsWith("go") && script.shift()) || "fine")
      const [first, ...others] = yield* allAtOnce(["go", "a", "b"], (prompt) =>
        say(prompt, { conversation: prompt === "go" ? "c" : prompt, tools: [plainTool("work")] }),
      )
      expect([first.text === reply, ...others.map(({ text }) => text)]).toEqual([true, "fine", "fine"])
      expect([(yield* say("again")).text, sizeOf(last()) < 10_000]).toEqual(["fine", true])
      expect((yield* texts).includes(reply)).toBe(true)
    })(),
  )
})

it.live(
  "a conversation that has such rows stored already goes on, and can be summarized",
  onRuntime({}, function* ({ last, log }) {
    const rows = [
      { role: "user", text: spaces, images: [hugePng()] },
      { role: "assistant", text: spaces, toolCalls: [{ id: "1", name: "work", arguments: { spaces } }] },
      { role: "tool", callId: "1", name: "work", text: spaces, isError: false },
    ]
    yield* (yield* Transcript).append(
      yield* conversationOf("c"),
      rows.map((row) => ({ key: row.role, row })),
    )
    expect(yield* say("go")).toMatchObject({ text: "ok", leftOut: { images: 1, messages: 0 } })
    expect(sizeOf(last())).toBeLessThan(10_000)
    expect([(yield* compact({ conversation: "c" })).summary, wasLost(log)]).toEqual(["ok", false])
  }),
)

it.live(
  "a text that is passed off as an image is left out",
  onRuntime({}, function* ({ last, log }) {
    yield* say("look", { images: [{ mimeType: "text/plain", data: Buffer.from(spaces).toString("base64") }] })
    expect([last().last, wasLost(log)]).toEqual([expect.stringContaining("left out"), false])
  }),
)

it.live(
  "long text with no such run, and a gene of 60,000 letters, are sent whole",
  onRuntime({}, function* ({ last }) {
    const text = `${"gattaca".repeat(8500)} ${`${" ".repeat(200)}indented\n`.repeat(400)}.`
    yield* say(text)
    expect(last().last.endsWith(text)).toBe(true)
  }),
)

it.live(
  "an image with too many pixels is left out, counted and stored, and the others are seen",
  onRuntime({}, function* ({ last }) {
    const images = [hugePng(), png()]
    for (const historyEpoch of ["live", "live", "rebuilt"]) {
      const isFirst = last() === undefined
      const { leftOut } = yield* say("look", { images: isFirst ? images : undefined, historyEpoch })
      expect([leftOut, last().messages[0]]).toMatchObject([
        { images: 1 },
        { images: 1, text: expect.stringContaining("too large") },
      ])
    }
    expect((yield* history({ conversation: "c" })).entries[0].row.images).toEqual(images)
  }),
)
