// A transcript file that a person or a crash has changed.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { globSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt, reset } from "../../src/index.ts"
import { plainTool } from "../support/core.js"
import { call } from "../support/script.js"
import { onOwnRuntime } from "./world.js"

const say = (prompt) => attempt({ conversation: "c", prompt, tools: [plainTool("work")] })
const script = ["first reply", call("work"), "second reply", "ok"]
const whole = "apple|first reply|banana||work ran|second reply|cherry"

/** Two turns, and then the file is rewritten. */
const changed = Effect.fnUntraced(function* (home, change) {
  yield* Effect.forEach(["apple", "banana"], say)
  const [path] = globSync(join(home, "transcripts/*"))
  writeFileSync(path, change(readFileSync(path, "utf8")))
  return path
})

const textsIn = ({ messages }) => messages.map(({ text }) => text.split("\n").at(-1)).join("|")

describe("the model is sent the file as it now is, each message once", () => {
  it.live.each([
    ["apple", `apple, ${"and much more, ".repeat(30)}too`],
    ["first reply", "1"],
    ["work ran", "work was corrected"],
    ["second reply", "SECOND REPLY"],
  ])("when %j is edited by hand", ([before, after]) =>
    onOwnRuntime({ script }, function* ({ home, last, rebuilds }) {
      yield* changed(home, (text) => text.replace(`"${before}"`, `"${after}"`))
      yield* say("cherry")
      expect(textsIn(last())).toBe(whole.replace(before, after))
      yield* say("damson")
      expect(rebuilds()).toHaveLength(1)
    })(),
  )

  it.live.each([
    ["an editor saved it for Windows", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`],
    ["the header is torn", (text) => text.replace(/^(.{7}).*/, "$1")],
    ["a line is torn, and another is zeros", (text) => `${text}\n[{"k\n\0\0\0`],
  ])("when %s", ([, change]) =>
    onOwnRuntime({ script }, function* ({ home, last }) {
      yield* changed(home, change)
      yield* say("cherry")
      expect(textsIn(last())).toBe(whole)
    })(),
  )
})

it.live(
  "a file that is not a transcript is named in an error, is left as it is, and can be reset",
  onOwnRuntime({}, function* ({ home }) {
    const asOneDocument = (text) => JSON.stringify(text.split("\n").map(JSON.parse), undefined, 2)
    const indented = (text) => text.replace(/.+/g, (line) => JSON.stringify(JSON.parse(line), undefined, 2))
    for (const change of [() => "Dear diary,\n", () => '{"role":"user"}\n', asOneDocument, indented]) {
      const path = yield* changed(home, change)
      const content = readFileSync(path, "utf8")
      const error = yield* Effect.flip(say("cherry"))
      expect(error).toMatchObject({ _tag: "TranscriptUnreadable", message: expect.stringContaining(path) })
      expect(readFileSync(path, "utf8")).toBe(content)
      yield* reset({ conversation: "c" })
    }
    const path = yield* changed(home, (text) => `${text}\nA note to myself`)
    expect((yield* Effect.flip(say("cherry"))).message).toContain(path)
  }),
)
