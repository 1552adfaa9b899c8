// Each scenario runs on the built-in runtime and on ours. The facts must be equal, and what the scenario expects.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { root } from "../support/system.js"
import { useLab } from "./lab.js"
import { channels, duringATurn } from "./parity/channels.js"
import { capabilities, contextEngine } from "./parity/harness.js"
import { told } from "./parity/told.js"
import { mcp, tools } from "./parity/tools.js"

const lab = useLab()
const page = readFileSync(join(root, "docs/parity.md"), "utf8")

const compare = (scenarios) =>
  it.each(scenarios)("$name", async ({ name, run, expected, limit }) => {
    const facts = {}
    for (const side of ["builtin", "ours"]) {
      lab.play(["ok"])
      facts[side] = await run({ lab, side, model: `${side}-completions/m` })
    }
    expect({ builtin: facts.builtin }).toMatchObject({ builtin: expected })
    expect(facts.ours).toEqual(limit ? limit.ours : facts.builtin)
    expect(page.replaceAll(/ +/g, " ")).toContain(`| ${name} | ${limit ? `differs: ${limit.why}` : "same"} |`)
  })

describe("what the model is told", () => compare(told))
describe("tools", () => compare(tools))
describe("channels and groups", () => compare(channels))
describe("during a turn", () => compare(duringATurn))
describe("harness capabilities", () => compare(capabilities))

// These settings would slow or change every other test, so they are made for these alone.
describe.each([
  ["MCP", mcp, { mcp: { servers: { loud: { command: process.execPath, args: [join(import.meta.dirname, "mcp-server.js")] } } }, tools: { deny: ["loud__forbidden"] } }, { mcp: null, tools: null }],
  ["a context engine", contextEngine, { plugins: { slots: { contextEngine: "lab" } } }, { plugins: { slots: null } }],
])("with %s", (_, scenarios, change, undo) => {
  beforeAll(() => lab.configure(change))
  afterAll(() => lab.configure(undo))
  compare(scenarios)
})
