import { dropWhile } from "effect/Array"
import type { Entry, Row } from "../history/Row.ts"
import { nameOfRow } from "../history/rowKeys.ts"
import { complete, type Draft, emptyDraft, extend } from "./Draft.ts"
import type { Decision } from "./OpenCalls.ts"
import { isEndMark } from "./Start.ts"
import type { TurnEvent } from "./TurnEvent.ts"

/*
 * A turn may take several runs, on several runners. Each run tells the turn from its start: first the rows that are
 * stored, then what it does itself. A relay makes one stream of that, in which nothing comes twice.
 */

const eventsOfRow = (row: Row): Array<TurnEvent> => {
  if (row.role === "tool") return [{ _tag: "ToolFinished", result: row }]
  if (row.role === "user") return row.steerId === undefined ? [] : [{ _tag: "Steered", message: row }]
  if (row.role === "summary" || row.aborted || isEndMark(row)) return []
  const { result: _, ...reply } = row
  return [{ _tag: "Replied", reply }]
}

/** The events for the stored rows of a turn's last try. With decisions, only the events that followed from them. */
export const retell = (turn: ReadonlyArray<Entry>, decisions: ReadonlyArray<Decision> = []): Array<TurnEvent> => {
  const isDecided = (id: string) => decisions.some((decision) => decision.id === id)
  const rows = turn.map(({ row }) => row)
  const start = rows.findLastIndex((row) =>
    row.role === "user" ? row.steerId === undefined : row.role === "assistant" && row.pending?.some(isDecided),
  )
  const sinceThen = dropWhile(rows.slice(start + 1), (row) => row.role === "tool" && !isDecided(row.callId))
  return sinceThen.flatMap(eventsOfRow)
}

const rowOf = (event: TurnEvent): Row | undefined => {
  if (event._tag === "Replied") return event.reply
  if (event._tag === "ToolFinished") return event.result
  return event._tag === "Steered" ? event.message : undefined
}

export const makeRelay = () => {
  /** The rows that the caller has had an event for, and those of them that this run has yet to tell. */
  const told: Array<string> = []
  let toSkip: Array<string> = []
  let draft: Draft = emptyDraft
  /** Goes up whenever the reply's text starts again, which tells the draft not to append to the old text. */
  let textVersion = 0

  const show = (delta: string) => {
    const [next, events] = extend(draft, String(textVersion), delta)
    draft = next
    return events
  }

  return {
    startRun: () => {
      toSkip = [...told]
      textVersion++
    },
    /** What the caller is to be given for this event of the current run. */
    pass: (event: TurnEvent): Array<TurnEvent> => {
      if (event._tag === "TextDelta") return show(event.delta)
      if (event._tag === "TextReplaced") return (textVersion++, show(event.text))
      const row = rowOf(event)
      if (!row) return [event]
      const name = nameOfRow(row)
      if (toSkip.includes(name)) return (toSkip.splice(toSkip.indexOf(name), 1), [])
      told.push(name)
      if (row.role !== "assistant") return [event]
      const [, corrections] = complete(draft, String(textVersion), row.text)
      draft = emptyDraft
      return [...corrections, event]
    },
  }
}
