// The parity scenarios that need a gateway of their own.
import { expect, it } from "vitest"
import { useOwnLab } from "../host/lab.js"
import { compare } from "../host/parity/compare.js"
import { extras } from "../host/parity/harness.js"
import { finished, jobThatFails, once } from "../host/parity/recovery.js"
import { conversationIn } from "../support/script.js"

const lab = await useOwnLab({ extras: true })

it("a job goes on after its tool, though a context engine leaves all rows out", async () => {
  const limited = once({ error: { status: 429, retryAfterSeconds: 3 } })
  expect(await jobThatFails(lab, { model: "ours-completions/m" }, limited)).toEqual(finished("m"))
  expect(conversationIn(lab.last())).toContain("ENGINE-HISTORY")
})

compare(lab, extras)
