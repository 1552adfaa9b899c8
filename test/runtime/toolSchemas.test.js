import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { join } from "node:path"
import { describe, expect } from "vitest"
import { tool } from "../../src/index.ts"
import { plainTool, rowsOf } from "../support/core.js"
import { flawIn, toolsIn, validatorOf } from "../support/dialects.js"
import { toolResultsIn } from "../support/script.js"
import { root } from "../support/system.js"
import { everyRoute, over, reply, says, status, useRudeServer } from "./rude.js"

const models = [
  { id: "claude-9", wire: "messages" },
  { id: "claude-8", wire: "completions" },
  { id: "gpt-9", wire: "responses" },
  { id: "gemini-9", wire: "completions" },
]
const test = useRudeServer({ models })
const onEachModel = models.flatMap(({ id, wire }) => over(wire, everyRoute).map((route) => ({ ...route, model: id })))
const onGemini = onEachModel.filter(({ model }) => model === "gemini-9")

const refusal = (message) => status(400, { error: { message } })

/** Refuses a request as a model of the family does, and otherwise gives the answers in order. */
const asStrictAs =
  (family, ...answers) =>
  (response, request) => {
    const tools = toolsIn(request.body)
    const at = tools.findIndex(([, schema]) => flawIn(schema, family))
    const names = [...request.tools, ...request.messages.flatMap(({ toolCalls }) => toolCalls)]
    if (family === "gemini" && names.some((name) => !/^[a-z_][\w-]{0,63}$/i.test(name)))
      return refusal("invalid request body")(response)
    if (at >= 0) return refusal(`tools.${at}.input_schema: ${flawIn(tools[at][1], family)}`)(response)
    return (answers.length > 1 ? answers.shift() : answers[0])(response, request)
  }

const calling = (argumentsFor) => (response, request) =>
  reply(toolsIn(request.body).map(([name], at) => ({ id: `c${at}`, name, json: JSON.stringify(argumentsFor(name)) })))(
    response,
    request,
  )

const server = (tools) => ({
  command: process.execPath,
  args: [
    join(root, "test/support/mcp-tools.js"),
    JSON.stringify(tools.map((each) => ({ inputSchema: { type: "object" }, ...each }))),
  ],
})
const permissionPolicy = () => Effect.succeed({ kind: "approve-once" })

const awkward = {
  $schema: "http://json-schema.org/draft-07/schema#",
  type: "object",
  definitions: { Size: { type: "integer", enum: [1, 2] } },
  anyOf: [
    {
      properties: {
        pair: { type: "array", items: [{ type: "string" }, { $ref: "#/definitions/Size" }] },
        list: { type: "array" },
        rows: { type: "array", items: { type: ["object", "null"], properties: { a: { const: "b" } } } },
      },
      additionalProperties: false,
    },
    { properties: { "filter[name]": { type: "string" } }, additionalProperties: false },
  ],
}
const fitting = { pair: ["a", 1], list: [{}], rows: [null, { a: "b" }] }

for (const { id } of models) {
  const [family] = id.split("-")
  test(
    `${id} takes the schemas of our tools and of MCP's, with their meaning`,
    onEachModel.filter(({ model }) => model === id),
    function* (open) {
      const chat = open(
        asStrictAs(
          family,
          calling(() => fitting),
          says("ok"),
        ),
      )
      const tools = [plainTool("own", () => Effect.succeed("ran"), { parameters: awkward })]
      yield* chat.say("go", {
        tools,
        mcpServers: { mcp: server([{ name: "theirs", inputSchema: awkward }]) },
        permissionPolicy,
      })
      expect(toolResultsIn(chat.requests[1]).toSorted()).toEqual(["ran", expect.stringMatching(/^theirs.*"pair"/)])
      expect(chat.requests).toHaveLength(2)
      for (const [, schema] of toolsIn(chat.requests[0].body))
        expect(
          [fitting, { "filter[name]": "a" }, { pair: "a" }, { rows: [{ a: "c" }] }].map((value) =>
            validatorOf(schema)(value),
          ),
        ).toEqual([true, true, false, false])
    },
  )
}

test("arguments are checked against the original, which Gemini is not shown", onGemini, function* (open) {
  const parameters = Schema.Struct({ pair: Schema.Tuple([Schema.String, Schema.Int]) })
  const tools = [tool({ name: "pair", description: "", parameters, handler: () => Effect.succeed("ran") })]
  const chat = open(
    asStrictAs(
      "gemini",
      calling(() => ({ pair: [1, "a"] })),
      calling(() => ({ pair: ["a", 1] })),
      says("ok"),
    ),
  )
  yield* chat.say("go", { tools })
  expect(toolResultsIn(chat.requests[2])).toEqual([expect.stringContaining("pair"), "ran"])
})

describe("every tool can be called under a name of its own", () => {
  test("though Gemini refuses how it starts", onGemini, function* (open) {
    const names = ["1st", "_1st", "-x", `9${"a".repeat(62)}b`, `9${"a".repeat(62)}c`]
    const chat = open(
      asStrictAs(
        "gemini",
        calling(() => ({})),
        says("ok"),
      ),
    )
    yield* chat.say("go", { tools: names.map((name) => plainTool(name, () => Effect.succeed(name))) })
    expect((yield* rowsOf(chat.id)).slice(2, -1)).toEqual(names.map((name) => `tool: ${name}`))
  })

  test("though the runtime would give two the same", over("completions", everyRoute), function* (open) {
    const chat = open(
      calling(() => ({})),
      says("ok"),
    )
    const names = ["a.b", "a/b", "a b", "mine", "x-y"]
    const asked = new Set()
    yield* chat.say("go", {
      tools: [plainTool("mcp-mine", () => Effect.succeed("ours"))],
      mcpServers: { mcp: server(names.map((name) => ({ name }))), "mcp-x": server([{ name: "y" }]) },
      permissionPolicy: ({ serverName }) => (asked.add(serverName), permissionPolicy()),
    })
    expect(toolResultsIn(chat.requests[1]).toSorted()).toEqual(
      [...[...names, "y"].map((name) => `${name} {}`), "ours"].toSorted(),
    )
    expect(asked).toEqual(new Set(["mcp", "mcp-x"]))
  })
})

describe("a schema that a model refuses all the same", () => {
  const withField = (name, field) => plainTool(name, undefined, { parameters: { properties: { [name]: field } } })

  test("is made plainer, for other conversations too", everyRoute, function* (open, { payer }) {
    // Both payers' requests go to one address, so each needs a schema of its own.
    const tools = [
      withField("flag", { type: "boolean", default: true }),
      withField("pair", { ...awkward.anyOf[0].properties.rows, description: payer }),
    ]
    const fussy = (response, request) =>
      (/"type":\[/.test(JSON.stringify(request.body.tools))
        ? refusal("Invalid schema for function 'pair'")
        : says("ok"))(response, request)
    const [first, second] = [open(fussy), open(fussy)]
    for (const chat of [first, second]) yield* chat.say("go", { tools })
    expect([first.requests.length, second.requests.length]).toEqual([2, 1])
    expect(toolsIn(second.requests[0].body)[0][1].properties.flag.default).toBe(true)
  })

  test("is given in words at the last", onGemini, function* (open, { payer }) {
    const fussy = (response, request) =>
      (toolsIn(request.body)[0][1].properties.any
        ? refusal("function_declarations[0].parameters didn't specify the schema type field")
        : says("ok"))(response, request)
    const chat = open(fussy)
    yield* chat.say("go", { tools: [withField("any", { description: payer })] })
    expect(toolsIn(chat.requests[1].body)[0][1].description).toContain(`{"any":{"description":"${payer}"}}`)
  })

  test("fails the turn in the server's words if no form helps", everyRoute, function* (open) {
    const chat = open(refusal("The schema of the tool is no good."))
    const { message } = yield* Effect.flip(chat.say("go", { tools: [withField("never", {})] }))
    expect([message, chat.requests.length]).toEqual([expect.stringContaining("no good"), 3])
  })
})
