import { expect, it } from "vitest"

/** Runs each scenario on the built-in runtime and on ours. The facts must be what it expects, and equal unless it names a limit. */
export const compare = (lab, scenarios) =>
  it.each(scenarios.map((scenario) => [scenario.name, scenario]))("%s", async (_, { run, expected, limit }) => {
    const facts = {}
    for (const side of ["builtin", "ours"]) {
      lab.play(["ok"])
      facts[side] = await run({ lab, side, model: `${side}-completions/m` })
    }
    expect(facts).toMatchObject({ builtin: expected })
    expect(facts.ours).toEqual(limit ? limit.ours : facts.builtin)
  })
