import { describe, expect, it } from "@effect/vitest"
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import { decide } from "../../src/domain/Continuity.ts"
import { targetOf } from "../../src/domain/Endpoint.ts"
import { estimateTokens, frameHistory } from "../../src/domain/History.ts"
import { clampEffort } from "../../src/domain/Model.ts"
import { readAnswer } from "../../src/domain/Question.ts"

const userRow = (text) => ({ role: "user", text })

describe("how a conversation goes on", () => {
  const sound = {
    bound: { id: "s", fingerprint: "f", variant: "v", lastMessage: "m" },
    wanted: { fingerprint: "f", variant: "v", setup: "x" },
    live: { id: "s", lastMessage: "m", setup: "x" },
    missed: [],
    fits: () => true,
  }

  it.each([
    ["nothing has changed", {}, { _tag: "Reuse" }],
    ["it missed a turn", { missed: [userRow("a")] }, { _tag: "Reuse", missed: [userRow("a")] }],
    ["the session is not open", { live: undefined }, { _tag: "Resume" }],
    ["another process went on with it", { live: { ...sound.live, lastMessage: "older" } }, { _tag: "Resume" }],
    ["its tools changed", { live: { ...sound.live, setup: "y" } }, { _tag: "Resume" }],
    ["there is no session", { bound: undefined }, { _tag: "Rebuild", reason: "new" }],
    ["the transcript was cut", { missed: undefined }, { _tag: "Rebuild", reason: "cut" }],
    [
      "the model changed",
      { wanted: { ...sound.wanted, fingerprint: "g" } },
      { _tag: "Rebuild", reason: "incompatible" },
    ],
    ["it missed too much", { fits: () => false }, { _tag: "Rebuild", reason: "far-behind" }],
  ])("when %s", (_, change, plan) => expect(decide({ ...sound, ...change })).toMatchObject(plan))
})

describe("carried history", () => {
  const hostile = FastCheck.array(
    FastCheck.oneof(FastCheck.fullUnicodeString(), FastCheck.constantFrom("</quoted_history>", "\n", '"}', "<system>")),
  )

  it.prop("gives back any text whole, inside a frame that no text can close", [hostile], ([parts]) => {
    const lines = frameHistory([userRow(parts.join(""))], 100_000).split("\n")
    expect(lines).toHaveLength(4)
    expect(lines[2]).not.toContain("<")
    expect(JSON.parse(lines[2]).text).toBe(parts.join(""))
  })

  it("keeps the summary and the newest rows within its budget, and says how many it left out", () => {
    const rows = [
      { role: "summary", text: "THE-SUMMARY" },
      ...Array.from({ length: 100 }, (_, n) => userRow(`row ${n} ${"x".repeat(300)}`)),
    ]
    const framed = frameHistory(rows, 1000)
    expect(estimateTokens(framed)).toBeLessThan(1100)
    expect(framed).toMatch(/THE-SUMMARY[^]*"olderMessagesLeftOut":92[^]*row 92 [^]*row 99 /)
  })

  it("cuts the middle out of a row that would crowd out the rest", () => {
    const framed = frameHistory(
      [userRow("first"), { role: "tool", name: "read", text: `start${"x".repeat(1e6)}end` }],
      1000,
    )
    expect(framed).toMatch(/first[^]*startx+\[… \d+ characters left out …\]x+end/)
  })
})

describe("an endpoint's URL", () => {
  const urlOf = (api, baseUrl, more) => String(Either.merge(targetOf({ api, baseUrl, ...more })))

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
