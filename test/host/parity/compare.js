// A scenario gives facts. `expected` is all of them, as the built-in runtime gives them. Where they cannot all be written
// down, `includes` has some. Ours must give the same facts as the built-in runtime, unless `limit` says what differs.
import { expect, it } from "vitest"

const eachOf = (scenarios, test) =>
  it.each(scenarios.map((scenario) => [scenario.name, scenario]))("%s", (_, scenario) => test(scenario))

/** Facts are written down in the words of 2026.9.6. */
const inOldWords = (facts) =>
  JSON.parse(JSON.stringify(facts).replaceAll("dispatch_action", "tool_call"), (name, value) =>
    name === "tools" ? value.toSorted() : value,
  )

const factsOn = async (side, lab, { run }) => {
  lab.play(["ok"])
  const facts = await run({ lab, side, model: `${side}-completions/m` })
  return lab.january ? inOldWords(facts) : facts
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

/** Each scenario on this plugin, with the built-in runtime only where nothing else says what to expect. */
export const checkAllOfOurs = (lab, scenarios) =>
  eachOf(scenarios, async (scenario) =>
    expectOfOurs(lab, scenario, isSpelledOut(scenario) ? scenario.expected : await builtinFacts(lab, scenario)),
  )

/** What `checkOurs` leaves: that the built-in runtime does give what is expected, and the other scenarios on both. */
export const checkAgainstBuiltin = (lab, scenarios) =>
  eachOf(scenarios, async (scenario) => {
    const builtin = await builtinFacts(lab, scenario)
    if (!isSpelledOut(scenario)) await expectOfOurs(lab, scenario, builtin)
  })
