// A scenario gives facts. `expected` is all of them, as the built-in runtime gives them. Where they cannot all be written
// down, `includes` has some. Ours must give the same facts as the built-in runtime, unless `limit` says what differs.
import { expect, it } from "vitest"

const eachOf = (scenarios, test) =>
  it.each(scenarios.map((scenario) => [scenario.name, scenario]))("%s", (_, scenario) => test(scenario))

const factsOn = (side, lab, { run }) => {
  lab.play(["ok"])
  return run({ lab, side, model: `${side}-completions/m` })
}

const builtinFacts = async (lab, scenario) => {
  const facts = await factsOn("builtin", lab, scenario)
  if (scenario.includes) expect(facts).toMatchObject(scenario.includes)
  else expect(facts).toEqual(scenario.expected)
  return facts
}

const expectOfOurs = async (lab, scenario, builtin) =>
  expect(await factsOn("ours", lab, scenario)).toEqual(scenario.limit ? scenario.limit.ours : builtin)

/** Runs each scenario on both runtimes. */
export const compare = (lab, scenarios) =>
  eachOf(scenarios, async (scenario) => expectOfOurs(lab, scenario, await builtinFacts(lab, scenario)))

const isSpelledOut = ({ includes }) => !includes

/** What can be checked without the built-in runtime. OpenClaw's version is pinned, so `expected` stands for it. */
export const checkOurs = (lab, scenarios) =>
  eachOf(scenarios.filter(isSpelledOut), (scenario) => expectOfOurs(lab, scenario, scenario.expected))

/** What `checkOurs` leaves: that the built-in runtime does give what is expected, and the other scenarios on both. */
export const checkAgainstBuiltin = (lab, scenarios) =>
  eachOf(scenarios, async (scenario) => {
    const builtin = await builtinFacts(lab, scenario)
    if (!isSpelledOut(scenario)) await expectOfOurs(lab, scenario, builtin)
  })
