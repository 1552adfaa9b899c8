import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { call } from "../test/support/script.js"

const hang = { ending: "hang" }
const stop = ({ fiber }) => Fiber.interrupt(fiber)
const kills = { strike: ({ killRuntime }) => killRuntime, costsRuntime: true }

/** The model hangs, with `text` said, until the fault has struck. */
const untilStruck = (turn, text) => (turn.wasStruck ? turn.reply : (turn.reach(), { ...hang, text }))

/** A call that a lost runtime has cut off is made again, so a script goes by the request and not by a count. */
export const withTool = (turn, { messages }) => (messages.at(-1).role === "tool" ? turn.reply : call("work"))

/**
 * Each may have a script and more input for its turn, and may strike before the turn, or once it is reached.
 * `ends` is the failure that is due. One that `costsRuntime` is kept to two accounts, so that the others' wear out.
 */
export const faults = {
  "runtime killed before any output": { ...kills, script: (turn) => untilStruck(turn) },
  "runtime killed in mid-reply": {
    ...kills,
    script: (turn) => (turn.wasStruck ? turn.reply : { ...hang, text: "Half" }),
    input: ({ reach }) => ({ onEvent: ({ _tag }) => Effect.sync(() => _tag === "TextDelta" && reach()) }),
  },
  "runtime killed during a tool": {
    ...kills,
    script: withTool,
    work: ({ reach }) => Effect.andThen(Effect.sync(reach), Effect.sleep("1 second")),
  },
  "runtime killed after a tool": {
    ...kills,
    script: (turn, { messages }) => (messages.at(-1).role === "tool" ? untilStruck(turn) : call("work")),
  },
  "token rotated": { before: ({ rotateToken }) => rotateToken(), costsRuntime: true },
  aborted: { script: (turn) => (turn.reach(), hang), strike: stop, ends: "interrupted" },
  "aborted in a 12 s hook": {
    script: () => call("work"),
    input: ({ reach }) => ({
      hooksConfig: { onPreToolUse: () => (reach(), Effect.runPromise(Effect.sleep("12 seconds"))) },
    }),
    strike: stop,
    ends: "interrupted",
  },
  "model silent": { script: () => hang, ends: "stalled" },
  "request refused": { script: () => ({ error: { status: 400 } }), ends: "rejected" },
  "stream cut": { script: ({ reply, requests }) => (requests > 1 ? reply : { text: reply, ending: "cut" }) },
  "binding damaged": { before: ({ damageBinding }) => damageBinding() },
  "slow listener": { input: () => ({ onEvent: () => Effect.sleep("500 millis") }) },
}
