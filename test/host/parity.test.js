import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { root } from "../support/system.js"
import { useLab } from "./lab.js"
import { channels, duringATurn } from "./parity/channels.js"
import { checkOurs } from "./parity/compare.js"
import { continuity } from "./parity/continuity.js"
import { capabilities, extras } from "./parity/harness.js"
import { told } from "./parity/told.js"
import { tools } from "./parity/tools.js"

const lab = useLab()

describe("what the model is told", () => checkOurs(lab, told))
describe("tools", () => checkOurs(lab, tools))
describe("channels and groups", () => checkOurs(lab, channels))
describe("during a turn", () => checkOurs(lab, duringATurn))
describe("the same conversation", () => checkOurs(lab, continuity))
describe("harness capabilities", () => checkOurs(lab, capabilities))

it("docs/parity.md lists just these scenarios, with their outcomes", () => {
  const page = readFileSync(join(root, "docs/parity.md"), "utf8")
  const listed = [...page.matchAll(/^\| (.+?) +\| (same|differs: .+?) +\|$/gm)].map(([, name, outcome]) => [
    name,
    outcome,
  ])
  const scenarios = [told, tools, channels, duringATurn, continuity, capabilities, extras].flat()
  expect(listed).toEqual(scenarios.map(({ name, limit }) => [name, limit ? `differs: ${limit.why}` : "same"]))
})
