import { expect, it } from "vitest"
import { decodeSignal } from "../../src/domain/runtime/events.ts"
import { step, turnAfter } from "../../src/domain/turn/Turn.ts"

const delta = (messageId, deltaContent) => ({ type: "assistant.message_delta", data: { messageId, deltaContent } })
const message = (messageId, content) => ({ type: "assistant.message", data: { messageId, content } })
const usage = (finishReason) => ({ type: "assistant.usage", data: { model: "m", finishReason } })
const roundEnd = { type: "assistant.turn_end" }
const rules = { tools: [], maxSteps: 10, maxCredits: 10, spent: { steps: 0, credits: 0 } }
const retry = [{ type: "model.call_failure", data: {} }]

// Orders in which the real runtime sends its events. Which one it takes is a race, so no test on it can choose.
it.each([
  ["usage follows the text", [delta("a", "One, "), usage("length"), roundEnd, delta("b", "two."), usage("stop")]],
  ["usage overtakes the text", [usage("length"), delta("a", "One, "), roundEnd, usage("stop"), delta("b", "two.")]],
  [
    "the second piece is retried",
    [delta("a", "One, "), usage("length"), roundEnd, delta("x", "tw"), ...retry, delta("b", "two."), usage("stop")],
  ],
])("a reply in two pieces is shown once and stored whole when %s", (_, events) => {
  let [turn, shown] = [turnAfter(), ""]
  for (const event of [...events, message("b", "two."), roundEnd]) {
    const next = step(turn, decodeSignal(event), rules)
    turn = next.turn
    shown += next.events.map((each) => each.delta ?? "").join("")
  }
  expect([shown, turn.text]).toEqual(["One, two.", "One, two."])
})

// It would time out if each delta were compared with all the text before it.
it("a retry catches up with a reply of 400,000 deltas, and shows none again", () => {
  let [turn, shown] = [turnAfter(), 0]
  for (const messageId of ["cut", "retried"]) {
    for (let n = 0; n < 400_000; n++) {
      const next = step(turn, { _tag: "Delta", messageId, delta: "word " }, rules)
      turn = next.turn
      shown += next.events.length
    }
  }
  expect([shown, turn.draft.piece.length]).toEqual([400_000, 2_000_000])
})
