import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { answer, answerWithUsage } from "../../src/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { call } from "../support/script.js"
import { inWorld } from "./world.js"

const Verdict = Schema.Struct({ ok: Schema.Boolean })
const [yes, no] = ['{"ok": true}', '{"ok": false}']
const fenced = (language, body) => `\`\`\`${language}\n${body}\n\`\`\``

describe("an answer is found", () => {
  it.effect.each([
    ["after words", `Here is my verdict: ${yes}`],
    ["before words", `${yes}\n\nI hope that helps {you}.`],
    ["after a block of code", `${fenced("js", `if (a) { return ${no} }`)}\n${fenced("json", yes)}`],
    ["before a block of code", `${fenced("JSON", yes)}\n${fenced("js", no)}`],
    ["after an example", `It could be ${no}, see [1], but it is ${yes}`],
    ["beside JSON that does not fit", `${fenced("json", '{"port": 1}')}\nSo: ${yes}`],
    ["after a stray brace and quote", `The "{" is odd. ${yes}`],
    ["in a block with Windows line ends", fenced("", yes).replaceAll("\n", "\r\n")],
    ["in a block of another language", fenced("javascript", yes)],
    ["in a fence on one line", `\`\`\`json ${yes}\`\`\``],
    ["with a fence in one of its strings", fenced("json", '{"note": "``` }", "ok": true}')],
    ["after a byte order mark", `\ufeff${yes}`],
  ])("%s", ([, reply]) =>
    inWorld({ script: [reply] }, function* () {
      expect(yield* answer(Verdict, { prompt: "Well?" })).toEqual({ ok: true })
    })(),
  )

  it.effect(
    "beside a Markdown checkbox",
    inWorld({ script: ['["a"]\n- [ ] todo'] }, function* () {
      expect(yield* answer(Schema.Array(Schema.String), { prompt: "Well?" })).toEqual(["a"])
    }),
  )

  it.effect.each([
    ["a part of a value that does not fit", `{"inner": ${yes}}`],
    ["a part of a value that was cut off", `[${yes}, {"ok": tr`],
    ["a flood of brackets", "[".repeat(200_000)],
  ])("but not in %s", ([, reply]) =>
    inWorld({ script: [reply] }, function* () {
      expect(yield* Effect.flip(answer(Verdict, { prompt: "Well?" }))).toMatchObject({ _tag: "AnswerInvalid" })
    })(),
  )
})

describe.each([undefined, "c"])("with repairs, in the conversation %s", (conversation) => {
  const ask = (repairs, more) => answerWithUsage(Verdict, { conversation, prompt: "Well?", repairs, ...more })

  it.effect(
    "the model is told what is wrong, and every try counts",
    inWorld(
      { script: [{ text: '{"ok": 1}', credits: 1 }, "Sorry.", { text: yes, credits: 2 }] },
      function* ({ model }) {
        expect(yield* ask(2)).toMatchObject({ value: { ok: true }, usage: { input: 30 }, cost: { nanoAiu: 3e9 } })
        const { messages } = model.requests.at(-1)
        expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant", "user"])
        expect(messages[2].text).toContain("ok: Expected boolean")
        if (conversation) expect(yield* rowsOf(conversation)).toHaveLength(6)
      },
    ),
  )

  it.effect(
    "the tries are bounded, and a pending call is no answer",
    inWorld({ script: ["No."] }, function* ({ model }) {
      expect(yield* Effect.flip(ask(1))).toMatchObject({ _tag: "AnswerInvalid", text: "No.", usage: { input: 20 } })
      expect((yield* Effect.flip(ask(Infinity))).message).toContain("from 0 to 10")
      model.play([call("pay")])
      const tools = [plainTool("pay", undefined, { needsApproval: true })]
      expect((yield* Effect.flip(ask(1, { tools }))).issues).toContain("waits for a decision")
      expect(model.requests).toHaveLength(3)
    }),
  )
})
