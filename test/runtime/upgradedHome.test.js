// A copy of the home that 0.2.0 wrote, opened by today's code.
import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { cpSync, rmSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest"
import * as Copilot from "../../src/index.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { quietly } from "../support/core.js"
import { filesHolding, scratch } from "../support/system.js"
import { asJson, fixture, messagesIn, recorded, textsOf, toolsNoting } from "../support/upgrade.js"

const { histories, repeated } = recorded("home.json")
const runs = []
const agent = { model: "scripted", tools: toolsNoting(runs) }
let home, model, app

const start = () => {
  const environment = { PATH: process.env.PATH, HOME: home, COPILOT_GITHUB_TOKEN: "made-up", ...model.environment }
  return ManagedRuntime.make(Copilot.layer({ copilotHome: home, environment }))
}
const run = (effect) => app.runPromise(quietly(effect))
const say = (conversation, prompt, more) => run(Copilot.attempt({ ...agent, conversation, prompt, ...more }))
const historyOf = (conversation) => run(Copilot.history({ conversation }))

beforeAll(async () => {
  home = scratch("upgrade")
  cpSync(fixture("home"), home, { recursive: true })
  model = await startModelServer(["ok"])
  app = start()
})

beforeEach(() => {
  runs.length = 0
  model.requests.length = 0
})

afterAll(async () => {
  await app.dispose()
  await model.close()
  rmSync(home, { recursive: true, force: true, maxRetries: 3 })
})

describe("a home that 0.2.0 wrote", () => {
  it("has every conversation, row, image and pending call that 0.2.0 read from it", async () => {
    const { conversations } = await run(Copilot.conversations())
    const pages = await run(Effect.forEach(conversations, ({ id }) => Copilot.history({ conversation: id })))
    expect(asJson(Object.fromEntries(conversations.map(({ id }, at) => [id, pages[at]])))).toEqual(histories)
  })

  it("sends the model its summary, and what followed that", async () => {
    await say("summarized", "Next.")
    expect(model.requests.map(messagesIn)).toEqual([
      [
        expect.stringContaining("Zoë asked about Bergen."),
        "user: And this? [image]",
        "assistant: Let me see. [look] [broken]",
        "tool: look Oslo: done",
        "tool: It broke.",
        "assistant: [photo]",
        "tool: A photo.",
        expect.stringMatching(/^user: .*\[image\]$/),
        "assistant: It is Oslo.",
        "user: Next.",
      ],
    ])
  })

  it("runs a pending call once, however often it is approved", async () => {
    const approval = { ...agent, conversation: "approval", decisions: [{ id: "book_Rome", approved: true }] }
    for (let times = 0; times < 2; times++) expect((await run(Copilot.resume(approval))).text).toBe("ok")
    expect(runs).toEqual(["book Rome"])
    expect(model.requests.map(messagesIn)).toEqual([
      ["user: Book Rome.", "assistant: [look] [book]", "tool: look Rome: done", "tool: book Rome: done"],
    ])
    expect((await historyOf("approval")).pending).toEqual([])
  })

  it("gives a finished turn's result again, with no model call", async () => {
    expect(asJson(await say("finished", "Look at Paris.", { turnId: "finished-1", once: true }))).toEqual(repeated)
    expect([model.requests, runs]).toEqual([[], []])
    expect(asJson(await historyOf("finished"))).toEqual(histories.finished)
  })

  it("goes on with a failed turn, and does not run its tool again", async () => {
    for (let times = 0; times < 2; times++)
      expect((await say("failed", "Look at Riga.", { turnId: "failed-1", once: true })).text).toBe("ok")
    expect(runs).toEqual([])
    expect(model.requests.map(messagesIn)).toEqual([
      ["user: Look at Riga.", "assistant: [look]", "tool: look Riga: done"],
    ])
    expect(textsOf(await historyOf("failed"))).toEqual([...textsOf(histories.failed), "ok"])
  })

  it("writes the rows that it owed once, ahead of the next prompt", async () => {
    await say("owing", "Next.")
    expect(model.requests.map(messagesIn)).toEqual([
      [
        "user: A stored prompt.",
        "assistant: A stored reply.",
        "user: An owed prompt. [image]",
        "assistant: [look]",
        "tool: look Bern: done",
        "assistant: An owed reply.",
        "user: Next.",
      ],
    ])
    // A history shows owed rows too, so only one that has lost its bindings shows what the transcript has.
    await app.dispose()
    const owed = filesHolding(join(home, "bindings"), "An owed")
    rmSync(join(home, "bindings"), { recursive: true })
    app = start()
    const rows = asJson(await historyOf("owing")).entries.map(({ row }) => row)
    expect(rows).toMatchObject([...histories.owing.entries.map(({ row }) => row), { text: "Next." }, { text: "ok" }])
    expect([owed, runs]).toEqual([[], []])
  })
})
