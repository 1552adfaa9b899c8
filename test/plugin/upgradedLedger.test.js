// A copy of the count of costs that 0.2.0 wrote, opened by today's code on the day of its last line.
import { cpSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it, vi } from "vitest"
import { addCommands } from "../../src/openclaw/cli.ts"
import { fixture, fromOpenClaw } from "../support/upgrade.js"
import { agentDirOf, startSubscriber } from "./calls.js"

const [month] = readdirSync(fixture("usage"))
const lastWritten = new Date(
  JSON.parse(
    readFileSync(fixture(`usage/${month}`), "utf8")
      .split("\n")
      .at(-1),
  ).at,
)

beforeAll(() => {
  cpSync(fixture("usage"), join(agentDirOf("main"), "copilot/usage"), { recursive: true })
  vi.useFakeTimers({ toFake: ["Date"], now: lastWritten, shouldAdvanceTime: true })
})
afterAll(() => vi.useRealTimers())

const printedBy = async (...args) => {
  const program = new (fromOpenClaw("commander").Command)()
  addCommands(program, {}, undefined)
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true)
  try {
    await program.parseAsync(args, { from: "user" })
    return write.mock.calls.map(([text]) => text).join("")
  } finally {
    write.mockRestore()
  }
}

it("a count of costs that 0.2.0 wrote is reported whole", async () => {
  const { answerCommand } = await startSubscriber({})
  const reportOn = async (chat) => {
    const { text } = await answerCommand({
      config: {},
      sessionKey: `agent:main:${chat}`,
      channel: "lab",
      senderId: "anyone",
    })
    return text.split("\n")
  }

  expect([await reportOn("trip"), await reportOn("own-key"), await reportOn("unbilled")]).toMatchInlineSnapshot(`
    [
      [
        "Last turn: 2 credits",
        "This chat: 3.75 credits",
        "Of that, sub-agents: 1 credit",
        "Model: claude-opus-4.6",
        "From cache: 60% of input",
        "Context: 1.1k of 120k tokens (0%)",
      ],
      [
        "Last turn: not billed by GitHub (BYOK)",
        "This chat: not billed by GitHub (BYOK)",
        "Model: qwen3",
        "From cache: 60% of input",
        "Context: 1.1k of 128k tokens (0%)",
      ],
      [
        "Last turn: not reported by GitHub",
        "This chat: not reported by GitHub",
        "Model: thrifty",
        "From cache: 0% of input",
        "Missed, because the request is too short to be cached",
        "Context: 15 of 120k tokens (0%)",
      ],
    ]
  `)
  const { total, byKindAndModel, byDay } = JSON.parse(await printedBy("copilot", "usage", "--json"))
  expect(total).toMatchInlineSnapshot(`
    {
      "calls": 11,
      "credits": 63.875,
      "premiumRequests": 0,
      "unreported": 1,
    }
  `)
  expect(byDay).toEqual([{ day: lastWritten.toISOString().slice(0, 10), ...total }])
  expect(byKindAndModel.map(({ kind, model, credits }) => `${kind} on ${model}: ${credits}`)).toMatchInlineSnapshot(`
    [
      "compaction on thrifty: 16.5",
      "memory on thrifty: 16",
      "chat on thrifty: 16",
      "cron on thrifty: 8",
      "heartbeat on thrifty: 4",
      "chat on claude-opus-4.6: 2",
      "sub-agent on gpt-5.4: 1",
      "chat on scripted: 0.25",
      "title on thrifty: 0.125",
    ]
  `)
})
