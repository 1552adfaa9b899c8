import { expect, it } from "vitest"
import { everythingIn } from "../../support/script.js"
import { attemptParameters, attemptResult } from "../fields.ts"
import { counterparts } from "./promptRules.js"
import { reasons } from "./reasons.js"
import { differences, recordOf, turns } from "./whole.js"

const situations = {
  "a chat in the Control UI": async (lab, model) => (await lab.chat({ model })).send("hello"),
  "a sandboxed group": async (lab, model) =>
    (await lab.room({ model, agent: "boxed", group: true })).say("hello", { delivery: "message_tool_only" }),
  "a job": (lab, model) => lab.runJob({ payload: { message: "hello", model } }),
}

/** The host passes or reads these, and its types leave them out. */
const undeclared = {
  parameters: ["disableToolSearch", "sessionReadScopeKey"],
  result: ["contextEngineTerminalAnchor", "successfulNestedToolNames"],
}

export const checkWhole = (lab) => {
  it("turns differ in just the places that have a reason", async () => {
    const found = []
    for (const turn of Object.values(turns)) {
      const [builtin, ours] = [await recordOf(lab, "builtin", turn), await recordOf(lab, "ours", turn)]
      found.push(...differences(builtin.whole, ours.whole))
      expect(ours.given.filter((name) => !attemptParameters[name]).toSorted()).toEqual(undeclared.parameters)
      const unlisted = Object.keys(ours.whole.result).filter((name) => !attemptResult[name])
      expect(undeclared.result).toEqual(expect.arrayContaining(unlisted))
    }
    const explained = Object.values(reasons).flat()
    expect(found.filter(({ place }) => !explained.includes(place))).toEqual([])
    expect(explained.filter((place) => !found.some((difference) => difference.place === place))).toEqual([])
  })

  it.each(Object.keys(situations))("the system prompt has each of the host's rules, in %s", async (name) => {
    const firstRequestOn = async (side) => {
      lab.play(["NO_REPLY"])
      await situations[name](lab, `${side}-completions/m`)
      return lab.model.requests.find(({ tools }) => tools.length > 0)
    }
    const [builtin, ours] = [await firstRequestOn("builtin"), everythingIn(await firstRequestOn("ours"))]
    const lacking = builtin.system.split("\n").filter((line) => {
      if (ours.includes(line)) return false
      const [, words] = counterparts.find(([pattern]) => pattern.test(line)) ?? []
      return words !== null && (words === undefined || !ours.includes(words))
    })
    expect(lacking).toEqual([])
  })
}
