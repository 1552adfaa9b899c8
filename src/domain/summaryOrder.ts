import * as Schema from "effect/Schema"
import type { SdkEvent } from "./Signal.ts"

const calledModel = Schema.is(
  Schema.Struct({ success: Schema.Literal(true), compactionTokensUsed: Schema.ObjectKeyword }),
)

/**
 * The runtime takes even a filter's notice for a summary, and may report that before it reports how the model call ended.
 * This puts the two in order, so that such a summary never replaces a conversation.
 */
export const makeSummaryOrder = () => {
  let running = false
  let answered = false
  const early: Array<SdkEvent> = []

  const inOrder = (event: SdkEvent): ReadonlyArray<SdkEvent> => {
    if (event.type === "session.compaction_start") [running, answered] = [true, false]
    if (event.type === "assistant.turn_start") running = false
    if (event.type === "model.model_call_success") {
      answered = true
      return [event, ...early.splice(0)]
    }
    if (event.type !== "session.compaction_complete" || answered || !calledModel(event.data)) return [event]
    early.push(event)
    return []
  }
  return { inOrder, isRunning: () => running }
}
