import { randomUUID } from "node:crypto"
import { type Decision, waits } from "../../domain/OpenCalls.ts"
import { retell } from "../../domain/relay.ts"
import type { Entry } from "../../domain/Row.ts"
import { isFinalReply } from "../../domain/storedResult.ts"
import type { TurnEvent } from "../../domain/TurnEvent.ts"
import type { Offset } from "./protocol.ts"

/** A turn's events in the runner's memory, for whoever follows it. Nothing waits for a follower. */
export const makeFeed = (decisions: ReadonlyArray<Decision> | undefined, onChange: () => void) => {
  let run = randomUUID()
  let events: Array<TurnEvent> = []
  /** The turn was over before this run, which only gives its last reply again. */
  let isReplay = false
  const running = new Set<string>()

  const add = (...more: ReadonlyArray<TurnEvent>) => {
    events.push(...more)
    onChange()
  }

  const startRun = () => {
    run = randomUUID()
    events = []
    isReplay = false
    running.clear()
  }

  return {
    startRun,
    /** A turn that loses its runtime may start over by itself, so this too begins a run. */
    pickUp: (stored: ReadonlyArray<Entry>) => {
      startRun()
      isReplay = isFinalReply(stored.at(-1)?.row)
      add(...retell(stored, decisions))
    },
    publish: (event: TurnEvent) => {
      if (event._tag === "Replied")
        for (const { id } of event.reply.toolCalls) if (!waits(event.reply, id)) running.add(id)
      if (event._tag === "ToolStarted") running.add(event.call.id)
      if (event._tag === "ToolFinished") running.delete(event.result.callId)
      if (!isReplay || event._tag === "Finished") add(event)
    },
    after: (offset: Offset) => ({ run, events: events.slice(offset.run === run ? offset.count : 0) }),
    hasSteered: (steerId: string) =>
      events.some((event) => event._tag === "Steered" && event.message.steerId === steerId),
    toolIsRunning: () => running.size > 0,
  }
}

export type Feed = ReturnType<typeof makeFeed>
