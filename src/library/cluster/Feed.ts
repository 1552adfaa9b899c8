import { randomUUID } from "node:crypto"
import type { Entry } from "../../domain/history/Row.ts"
import { retell } from "../../domain/turn/joinRuns.ts"
import { type Decision, waits } from "../../domain/turn/OpenCalls.ts"
import { isFinalReply } from "../../domain/turn/Start.ts"
import type { TurnEvent } from "../../domain/turn/TurnEvent.ts"
import type { Offset } from "./protocol.ts"

/** A turn's events in the runner's memory, for whoever follows it. Nothing waits for a follower. */
export const makeFeed = (decisions: ReadonlyArray<Decision> | undefined, onChange: () => void) => {
  let run = randomUUID()
  let events: Array<TurnEvent> = []
  /** The turn was over before this run, which only gives its last reply again. */
  let isReplay = false
  /** How many of the events came before the decisions. */
  let earlier = 0
  const runningCalls = new Set<string>()

  const add = (...more: ReadonlyArray<TurnEvent>) => {
    events.push(...more)
    onChange()
  }

  const readerFrom = (start: () => number) => {
    const countRead = (offset: Offset) => start() + (offset.run === run ? offset.count : 0)
    return {
      after: (offset: Offset) => ({ run, events: events.slice(countRead(offset)) }),
      hasEventsAfter: (offset: Offset) => events.length > countRead(offset),
    }
  }

  const startRun = () => {
    run = randomUUID()
    events = []
    isReplay = false
    earlier = 0
    runningCalls.clear()
  }

  return {
    startRun,
    pickUp: (stored: ReadonlyArray<Entry>) => {
      isReplay = isFinalReply(stored.at(-1)?.row)
      const whole = retell(stored)
      earlier = whole.length - retell(stored, decisions).length
      add(...whole)
    },
    publish: (event: TurnEvent) => {
      if (event._tag === "Replied")
        for (const { id } of event.reply.toolCalls) if (!waits(event.reply, id)) runningCalls.add(id)
      if (event._tag === "ToolStarted") runningCalls.add(event.call.id)
      if (event._tag === "ToolFinished") runningCalls.delete(event.result.callId)
      if (!isReplay || event._tag === "Finished") add(event)
    },
    /** For the caller who has asked for this run: what its prompt or its decisions have led to. */
    asked: readerFrom(() => earlier),
    whole: readerFrom(() => 0),
    hasSteered: (steerId: string) =>
      events.some((event) => event._tag === "Steered" && event.message.steerId === steerId),
    toolIsRunning: () => runningCalls.size > 0,
  }
}

export type FeedReader = ReturnType<typeof makeFeed>["whole"]
