import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { call } from "../test/support/script.js"

const hang = { ending: "hang" }
const stop = ({ fiber }) => Fiber.interrupt(fiber)

/**
 * Each may have a script and more input for its turn, and may strike before the turn, or once the model has had `at`
 * requests. `ends` is the failure that is due. One that `costsRuntime` is kept to two accounts, so that the others' wear out.
 */
export const faults = {
  "runtime killed before any output": {
    script: (reply) => [hang, reply],
    at: 1,
    strike: ({ killRuntime }) => killRuntime,
    costsRuntime: true,
  },
  "runtime killed after a tool": {
    script: () => [call("work"), hang],
    at: 2,
    strike: ({ killRuntime }) => killRuntime,
    ends: "RuntimeLost",
    costsRuntime: true,
  },
  "token rotated": { before: ({ rotateToken }) => rotateToken(), costsRuntime: true },
  aborted: { script: () => [hang], at: 1, strike: stop, ends: "interrupted" },
  "aborted in a 12 s hook": {
    script: () => [call("work")],
    input: ({ reach }) => ({
      hooksConfig: { onPreToolUse: () => (reach(), Effect.runPromise(Effect.sleep("12 seconds"))) },
    }),
    strike: stop,
    ends: "interrupted",
  },
  "model silent": { script: () => [hang], ends: "stalled" },
  "request refused": { script: () => [{ error: { status: 400 } }], ends: "rejected" },
  "stream cut": { script: (reply) => [{ text: reply, ending: "cut" }, reply] },
  "binding damaged": { before: ({ damageBinding }) => damageBinding() },
  "slow listener": { input: () => ({ onEvent: () => Effect.sleep("500 millis") }) },
}
