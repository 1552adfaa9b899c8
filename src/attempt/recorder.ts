import type { Cost } from "../domain/Charge.ts"
import type { AssistantRow, Row } from "../domain/Row.ts"
import { isFinalReply } from "../domain/storedResult.ts"
import { leftovers, type Step, type Turn } from "../domain/Turn.ts"

/** Says which rows of a turn are stored at each point. */
export interface Recorder {
  /** A tool may not start until its call is stored. */
  readonly storesAhead: boolean
  readonly after: (step: Step) => ReadonlyArray<Row>
  /** For a turn that has ended well. */
  readonly atEnd: (turn: Turn) => ReadonlyArray<Row>
  readonly owed: typeof leftovers
}

/** A reply and the results of its calls are one write. */
export const inGroups: Recorder = {
  storesAhead: false,
  after: ({ group = [] }) => group,
  atEnd: () => [],
  owed: leftovers,
}

/** For a turn that must run once: each row is a write of its own, and a reply that may be the last holds the result. */
export const rowByRow = (costSoFar: () => Cost): Recorder => {
  let endsInReply = false
  const withResult = (reply: AssistantRow, { finishReason, usage }: Turn): AssistantRow => ({
    ...reply,
    result: { finishReason, usage, cost: costSoFar() },
  })

  return {
    storesAhead: true,
    after: ({ turn, events }) =>
      events.flatMap((event): Row | [] => {
        if (event._tag === "ToolFinished") return event.result
        if (event._tag !== "Replied") return []
        const { reply } = event
        endsInReply = reply.pending !== undefined || (isFinalReply(reply) && reply.text !== "")
        if (endsInReply) return withResult(reply, turn)
        return reply.toolCalls.length > 0 ? reply : []
      }),
    atEnd: (turn) =>
      endsInReply ? [] : [withResult({ role: "assistant", text: "", toolCalls: [], model: turn.model }, turn)],
    owed: (turn, aborted) => leftovers(turn, aborted).slice(turn.open ? 1 + turn.open.results.length : 0),
  }
}
