import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { attemptParameters, attemptResult } from "../host/fields.ts"
import { channels, duringATurn } from "../host/parity/channels.js"
import { continuity } from "../host/parity/continuity.js"
import { capabilities, extras } from "../host/parity/harness.js"
import { reasons } from "../host/parity/reasons.js"
import { recovery } from "../host/parity/recovery.js"
import { safeguards } from "../host/parity/safeguards.js"
import { told } from "../host/parity/told.js"
import { tools } from "../host/parity/tools.js"
import { root } from "../support/system.js"

const scenarios = [safeguards, recovery, told, tools, channels, duringATurn, continuity, capabilities, extras].flat()
const fields = [attemptParameters, attemptResult].flatMap(Object.entries)

const listUnder = (heading) => {
  const page = readFileSync(join(root, "docs/parity.md"), "utf8")
  const section = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`))
  return section.replaceAll("\n  ", " ").match(/(?<=^- ).*/gm)
}

describe("docs/parity.md lists just what the suite checks", () => {
  it("the scenarios that differ", () =>
    expect(listUnder("In behaviour")).toEqual(
      scenarios.flatMap(({ name, limit }) => (limit ? `${name}: ${limit.why}.` : [])),
    ))

  it("the reasons why whole turns differ", () =>
    expect(listUnder("In requests, rows and events")).toEqual(Object.keys(reasons)))

  it("the fields that the plugin cannot honour", () =>
    expect(listUnder("In the host's parameters")).toEqual(
      fields.flatMap(([name, { is, why }]) => (is === "missing" ? `\`${name}\`: ${why}` : [])),
    ))

  it("how many there are", () => expect(scenarios.length).toBeGreaterThan(60))
})

it("the plugin's code names each field that the table calls honoured", () => {
  const files = globSync(join(root, "src/openclaw/**/*.ts")).filter((path) => !/(fields|\.d)\.ts$/.test(path))
  const words = new Set(files.flatMap((path) => readFileSync(path, "utf8").match(/\w+/g)))
  expect(fields.filter(([name, { is }]) => is === "honoured" && !words.has(name))).toEqual([])
})
