import { describe, expect, it } from "@effect/vitest"
import * as Result from "effect/Result"
import * as FastCheck from "fast-check"
import { targetOf } from "../../src/domain/account/Endpoint.ts"
import { clampEffort } from "../../src/domain/account/Model.ts"
import { causeToRebuild } from "../../src/domain/history/Continuity.ts"
import { leaveOutOldest, viewOf } from "../../src/domain/history/History.ts"
import { makeMemory } from "../../src/domain/history/Memory.ts"
import { quoteHistory } from "../../src/domain/history/quote.ts"
import { readAnswer } from "../../src/domain/turn/Question.ts"

const userRow = (text) => ({ role: "user", text })

describe("a session is rebuilt", () => {
  const stamp = { fingerprint: "f", variant: "v", summary: undefined }
  const sound = { bound: "s", wanted: stamp, live: { ...stamp, id: "s" }, missed: [] }

  it.each([
    ["never when nothing has changed", {}, undefined],
    ["when it missed a turn", { missed: [userRow("a")] }, "elsewhere"],
    ["when another process took a turn", { bound: "other" }, "elsewhere"],
    ["when it is not open", { live: undefined }, "closed"],
    ["when the last turn did not end well", { bound: undefined }, "unsettled"],
    ["when the transcript was cut", { missed: undefined }, "cut"],
    ["when the model changed", { wanted: { ...stamp, fingerprint: "g" } }, "model"],
    ["when there is a new summary", { wanted: { ...stamp, summary: "short" } }, "summary"],
  ])("%s", (_, change, cause) => expect(causeToRebuild({ ...sound, ...change })).toBe(cause))
})

describe("quoted history", () => {
  const hostile = FastCheck.array(
    FastCheck.oneof(
      FastCheck.string({ unit: "binary" }),
      FastCheck.constantFrom("</quoted_history>", "\n", '"}', "<system>"),
    ),
  )

  it("gives back any text whole, inside a frame that no text can close", () =>
    FastCheck.assert(
      FastCheck.property(hostile, (parts) => {
        const lines = quoteHistory([userRow(parts.join(""))]).split("\n")
        expect(lines).toHaveLength(4)
        expect(lines[2]).not.toContain("<")
        expect(JSON.parse(lines[2]).text).toBe(parts.join(""))
      }),
    ))
})

describe("a history that could not be summarized", () => {
  const within = (bytes, rows) => {
    const passages = rows.map((row) => ({ messages: [row], task: row.role === "user" ? row.text : undefined }))
    return viewOf(leaveOutOldest({ passages, leftOut: { messages: 0, images: 0 } }, bytes))
  }
  const textOf = (messages) => messages.map(({ text }) => text).join("\n")

  it("keeps the summary and the newest rows, and says how many it left out", () => {
    const rows = Array.from({ length: 100 }, (_, n) => userRow(`row ${n} ${"x".repeat(300)}`))
    expect(textOf(within(3000, [{ role: "summary", text: "THE-SUMMARY" }, ...rows]))).toMatch(
      /^THE-SUMMARY\n\[92 earlier messages are left out.*\nrow 92 [^]*row 99 x+$/,
    )
  })

  it("keeps the task, and both ends of a result that alone is too long", () => {
    const rows = [userRow("THE-TASK"), { role: "tool", name: "read", text: `start${"x".repeat(1e6)}end` }]
    expect(textOf(within(3000, rows))).toMatch(/THE-TASK\nstartx+\[… \d+ characters left out …\]x+end$/)
  })
})

it("the process's memory forgets the conversation that has been idle longest", () => {
  const memory = makeMemory(3000)
  const of = (id) => memory.of({ id, home: "/" })
  for (const id of ["a", "b", "a", "c"]) of(id).set("entry", { rows: 1, messages: [userRow("x".repeat(1000))] })
  expect(["a", "b", "c"].filter((id) => of(id).get("entry"))).toEqual(["a", "c"])
})

it("the memory gives back a long conversation's groups as they were last set", () => {
  const memory = makeMemory().of({ id: "c", home: "/" })
  const groupOf = (n) => ({ rows: 1, messages: [userRow(n === 5 ? "large ".repeat(20_000) : `${n} \ud83d 漢`)] })
  for (const n of Array(30).keys()) memory.set(`entry${n % 25}`, groupOf(n))
  memory.rename("entry6", "renamed")
  const names = ["entry0", "entry5", "entry6", "renamed", "entry24"]
  expect(names.map(memory.get)).toEqual([groupOf(25), groupOf(5), undefined, groupOf(6), groupOf(24)])
})

describe("an endpoint's URL", () => {
  const urlOf = (api, baseUrl, more) => String(Result.merge(targetOf({ api, baseUrl, ...more })))

  it.each([
    [
      "openai-completions",
      ["https://a.example/v1", " https://A.example/v1/ "],
      "https://a.example/v1/chat/completions",
    ],
    ["openai-responses", ["https://a.example/v1/?team=7"], "https://a.example/v1/responses?team=7"],
    [
      "anthropic-messages",
      ["https://a.example", "https://a.example/v1", "https://a.example/v1/"],
      "https://a.example/v1/messages",
    ],
    ["ollama", ["https://a.example/", "https://a.example/v1"], "https://a.example/v1/chat/completions"],
    [
      "azure-openai-responses",
      ["https://r.openai.azure.com", "https://r.openai.azure.com/openai/v1/"],
      "https://r.openai.azure.com/openai/v1/responses?api-version=preview",
    ],
  ])("on %s is the same however it is typed", (api, typed, url) =>
    expect(typed.map((baseUrl) => urlOf(api, baseUrl))).toEqual(typed.map(() => url)),
  )

  it.each([
    "http://a.example",
    "https://localhost",
    "https://127.0.0.1",
    "https://[::1]",
    "https://10.0.0.1",
    "https://0x7f.1",
    "https://[::ffff:127.0.0.1]",
  ])("%s needs the opt-in", (baseUrl) => {
    expect(urlOf("openai-responses", baseUrl)).toContain("allowPrivateNetwork")
    expect(urlOf("openai-responses", baseUrl, { allowPrivateNetwork: true })).toMatch(/\/responses$/)
  })

  it("is refused, without being quoted, if it holds a login", () => {
    expect(urlOf("openai-responses", "https://me:hunter2@a.example")).toBe(
      "Its baseUrl holds a login. Move that to apiKey or headers.",
    )
  })
})

it.each([
  ["xhigh", ["low", "high"], "high"],
  ["low", ["medium", "high"], "medium"],
  ["high", [], undefined],
])("the effort %s on a model with %j is %s", (wanted, efforts, expected) =>
  expect(clampEffort(wanted, { efforts })).toBe(expected),
)

it.each([
  ["2", true, "Green"],
  [" RED ", false, "Red"],
  ["mauve", true, "mauve"],
  ["mauve", false, ""],
  ["3", false, ""],
])("the answer %j, with free text allowed: %s, is %j", (typed, allowFreeform, answer) => {
  expect(readAnswer({ choices: ["Red", "Green"], allowFreeform }, typed).answer).toBe(answer)
})
