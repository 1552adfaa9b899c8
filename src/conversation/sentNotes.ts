import { takeWhile } from "effect/Array"
import { timeIn } from "../domain/cache/stamp.ts"
import type { ConversationMemory } from "../domain/history/Memory.ts"
import { type Message, withoutOrigin } from "../domain/history/Message.ts"
import { completed } from "../domain/history/passages.ts"
import type { KeyedRow } from "../domain/history/Row.ts"
import type { OwnGroup } from "./history.ts"

/** A group of rows, and the messages that the model has for it. */
interface Note {
  group: ReadonlyArray<KeyedRow>
  sent: Array<Message>
  /** Undefined while the group is not stored. Empty if the store chose not to keep it. */
  ids?: ReadonlyArray<string> | undefined
}

type OnStored = (ids: Note["ids"]) => void

const linesOf = ({ group, ids }: Note) => group.map((keyed, index) => ({ ...keyed, id: ids?.[index] ?? "" }))

const rowsOf = ({ group }: Note) => group.map(({ row }) => row)

/** Pairs each group of rows that a turn stores with the messages that the model had for it, so a rebuild can repeat them. */
export const makeSentNotes = () => {
  const first: Note = { group: [], sent: [] }
  const notes: Array<Note> = []
  /** Messages whose rows are not complete yet, or that get none: an empty reply, or the runtime's own nudge. */
  let unfiled: Array<Message> = []
  let promptIsNext = false

  const sent = (message: Message) => {
    // A group is complete when its tools have returned, which is just before the runtime reports the last result.
    if (message.role === "tool" && unfiled.length === 0) notes.at(-1)?.sent.push(message)
    else if (message.role === "user" && promptIsNext) [first.sent, promptIsNext] = [[message], false]
    else unfiled.push(message)
  }

  /** A run was cut short. The reply that it had begun goes, and what the runtime had added before that stays. */
  const dropUnfinished = () => {
    notes.at(-1)?.sent.push(...takeWhile(unfiled, ({ role }) => role === "user"))
    unfiled = []
  }

  const file = (group: ReadonlyArray<KeyedRow>): OnStored => {
    // The runtime reports no message for a reply that was stopped halfway, so a rebuild uses its row.
    if (group.some(({ row }) => row.role === "assistant" && row.aborted)) dropUnfinished()
    const note: Note = { group, sent: unfiled }
    unfiled = []
    notes.push(note)
    return (ids) => void (note.ids = ids)
  }

  /** Adds what a new process needs to send the group again as it was sent: a reply's origin, or a user's time. */
  const withWhatWasSent = (group: ReadonlyArray<KeyedRow>): ReadonlyArray<KeyedRow> => {
    const [keyed, ...rest] = group
    const said = unfiled.filter(({ role }) => role === keyed?.row.role)
    const last = said.at(-1)
    if (!keyed || !last) return group
    const { row } = keyed
    if (row.role === "user") return [{ ...keyed, at: timeIn(last.text) ?? keyed.at }, ...rest]
    // A reply that hit the output limit was sent as several messages.
    if (row.role !== "assistant" || row.aborted || said.length > 1 || !last.origin) return group
    const origin = last.text === row.text ? last.origin : { ...last.origin, text: last.text }
    return [{ ...keyed, row: { ...row, origin } }, ...rest]
  }

  /** For results whose reply was filed ahead of them. */
  const extend = (results: ReadonlyArray<KeyedRow>): OnStored => {
    const note = notes.at(-1)
    // An earlier run stored the reply, so the history has these from the transcript too.
    if (!note) return () => undefined
    note.group = [...note.group, ...results]
    return (ids = []) => void (note.ids &&= [...note.ids, ...ids])
  }

  /** Hands the notes to the memory. A message that gets no row is kept with the group before it, or else the one after. */
  const commit = (memory: ConversationMemory, endedWell: boolean) => {
    if (!endedWell) dropUnfinished()
    const kept: Array<{ name: string; rows: number; messages: Array<Message> }> = []
    const leading: Array<Message> = []
    for (const note of notes) {
      const messages = completed(note.sent, rowsOf(note))
      const name = note.ids ? note.ids[0] : note.group[0]?.key
      if (name !== undefined)
        kept.push({ name, rows: note.group.length, messages: [...leading.splice(0), ...messages] })
      // A store that declines a stopped reply has its own copy of it.
      else if (note.sent.length > 0) (kept.at(-1)?.messages ?? leading).push(...messages)
    }
    kept.at(-1)?.messages.push(...unfiled)
    // Messages with no origin say nothing that their rows do not, so they are not worth remembering.
    for (const { name, ...group } of kept) if (group.messages.some(({ origin }) => origin)) memory.set(name, group)
  }

  return {
    filePrompt: (prompt: KeyedRow): OnStored => {
      first.group = [prompt]
      notes.push(first)
      return (ids) => void (first.ids = ids)
    },
    /** The prompt's entry. If its write has failed, that is `known`. */
    promptId: (known: string | undefined) => (first.ids ??= known === undefined ? undefined : [known])?.[0],
    /** For a prompt that is sent a second time. Its entry is the first try's. */
    unstorePrompt: () => void (first.ids = []),
    sent,
    withWhatWasSent,
    file,
    extend,
    commit,
    /** The turn's own images stay: a message that has no origin loses them on an endpoint that may not see any. */
    forgetOrigins: () => {
      for (const note of notes)
        note.sent = note.sent.map((message) => (message.role === "assistant" ? withoutOrigin(message) : message))
    },
    /** For a turn that goes on from an earlier try. Its prompt is then history like any other. */
    leavePrompt: () => void notes.splice(0),
    /** Says that a session starts a run, with the prompt or without it. */
    startRun: (withPrompt: boolean) => {
      unfiled = []
      promptIsNext = withPrompt
    },
    names: () => new Set(notes.flatMap(linesOf).flatMap(({ id, key }) => (id ? [id, key] : [key]))),
    groups: (): Array<OwnGroup> =>
      notes.map((note) => ({ lines: linesOf(note), sent: { rows: note.group.length, messages: note.sent } })),
  }
}
