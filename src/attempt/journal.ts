import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { randomUUID } from "node:crypto"
import { type Prompt, promptWithContext } from "../domain/Attempt.ts"
import { withNewTurn, withoutSession, withOwed, withRead, withStoredPrompt, withWorkOn } from "../domain/Binding.ts"
import { isEarlierTry, reconcile } from "../domain/Continuity.ts"
import type { History } from "../domain/History.ts"
import type { Message } from "../domain/Message.ts"
import { type KeyedRow, keyer, type Row, type UserRow } from "../domain/Row.ts"
import { Transcript, type TranscriptUnreadable } from "../services/Transcript.ts"
import { type Entered, historyOf, unlessHung } from "./history.ts"
import { makeNotes, type Note } from "./notes.ts"
import { makeWriter } from "./writer.ts"

/** Where a turn stands in its transcript when it begins. */
export interface Beginning {
  /** What the transcript has gained without the bound session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
  /** The entry at which this turn begins. */
  readonly entry: string | undefined
  /** An earlier try of the turn is in the transcript, and this one goes on from its end. */
  readonly resumes: boolean
}

/** One turn's dealings with the transcript. It keeps the binding and the process's memory true as it goes. */
export interface Journal {
  /** Makes up for writes that failed, and stores the prompt. Until then, a turn that fails leaves no trace. */
  readonly begin: Effect.Effect<Beginning, TranscriptUnreadable>
  /** All that a new session must be told. A turn that goes on is part of that; else its prompt is still to be sent. */
  readonly history: (goesOn: boolean) => Effect.Effect<History, TranscriptUnreadable>
  readonly startRun: (withPrompt: boolean) => void
  /** How many groups of rows the turn has. */
  readonly groups: () => number
  readonly sent: (message: Message) => void
  /** From here no history has what a model sent for itself alone, such as its opaque reasoning. */
  readonly forgetOrigins: () => void
  /** Starts the write at once. The effect gives the first row's key, if the write was confirmed. */
  readonly write: (rows: ReadonlyArray<Row>) => Effect.Effect<string | undefined>
}

/** Open it before all else in the turn's scope, so that it is flushed after the model and the tools have stopped. */
export const openJournal = Effect.fnUntraced(function* (
  entered: Entered,
  turnId: string,
  input: Prompt & { readonly goesOnIfBegun?: boolean | undefined },
) {
  const { conversation, claim, memory } = entered
  const transcript = yield* Transcript
  const writer = yield* makeWriter(conversation, claim)
  const prompt: UserRow = { role: "user", text: input.prompt, images: input.images }
  let keyed = keyer(conversation.id, turnId)
  const keyedPrompt = keyed(prompt)
  const notes = makeNotes(keyedPrompt)
  const promptKey = keyedPrompt.key
  let begun = false
  let promptId: string | undefined

  const store = (note: Note) => writer.write(note.group, (ids) => (note.ids = ids))

  /** The prompt's own earlier copy, from a first try of this turn, keeps its place in line. */
  const storeAfter = (owed: ReadonlyArray<ReadonlyArray<KeyedRow>>) => {
    begun = true
    for (const group of owed) {
      const key = group[0]?.key ?? ""
      if (key === promptKey) void store(notes.prompt)
      else void writer.write(group, (ids) => ids?.[0] && memory.rename(key, ids[0]))
    }
    if (!owed.some(([first]) => first?.key === promptKey)) void store(notes.prompt)
  }

  yield* Effect.addFinalizer((exit) =>
    Effect.gen(function* () {
      // The user did say it, and expects the next turn to know. Rows that are owed must still come first.
      if (!begun && Exit.isInterrupted(exit)) {
        begun = true
        if (claim.get().unwritten.length > 0) claim.update(withOwed(notes.prompt.group))
        else void store(notes.prompt)
      }
      if (!begun) return
      yield* writer.flush
      notes.commit(memory, Exit.isSuccess(exit))
      // The binding counts this turn's rows as seen, which is only true of a session that finished the turn.
      if (Exit.isFailure(exit)) claim.update(withoutSession)
    }),
  )

  const window = () => ({ from: claim.get().summary?.entry })
  const page = yield* Effect.cached(
    Effect.suspend(() => transcript.read(conversation, window())).pipe(
      unlessHung,
      Effect.tap(({ cursor }) => claim.update(withRead(cursor, () => true))),
    ),
  )

  const hasBegun = Effect.fnUntraced(function* (id: string, workedOn: boolean) {
    const { entries } = yield* page
    // A summary that was made midway has left the prompt itself behind.
    const at = entries.findIndex((entry) => entry.id === id)
    const after = [...entries.slice(at + 1), ...claim.get().unwritten.flat()].map(({ row }) => row)
    return at < 0 ? workedOn : isEarlierTry(after, workedOn)
  })

  const resumeAt = (id: string) => {
    notes.leavePrompt()
    claim.update(withWorkOn(id))
    // A model may repeat an earlier row to the letter, and under the same key it would not be stored.
    keyed = keyer(conversation.id, `${turnId}:${randomUUID()}`)
    // Another runtime sent it, and the transcript has only what the user typed.
    if (!memory.get(id)) memory.set(id, { rows: 1, messages: [promptWithContext(input)] })
  }

  const begin = Effect.gen(function* () {
    const before = claim.get()
    const news =
      before.cursor && (yield* unlessHung(transcript.since(conversation, before.cursor, { from: undefined })))
    const reconciled = news && reconcile(before, news.entries)
    claim.update(withNewTurn(reconciled && news.cursor))
    storeAfter(reconciled?.owed ?? (before.cursor ? [] : before.unwritten))
    yield* writer.flush
    // A host may have stored the prompt before the turn began.
    if (reconciled) claim.update(withRead(news.cursor, (id) => news.entries.some((entry) => entry.id === id)))
    else yield* page

    if (reconciled && before.prompt?.key === promptKey) notes.prompt.ids ??= [before.prompt.id]
    promptId = notes.prompt.ids?.[0]
    const missed = reconciled?.foreign.filter(({ id }) => id !== promptId).map(({ row }) => row)
    const beginning = { missed, entry: promptId ?? news?.entries.at(-1)?.id, resumes: false }
    if (promptId === undefined) return beginning
    claim.update(withStoredPrompt(promptKey, promptId))

    const workedOn = promptId === before.workedOn
    if (input.goesOnIfBegun && (yield* hasBegun(promptId, workedOn))) {
      resumeAt(promptId)
      return { ...beginning, resumes: true }
    }
    // When a turn runs again, what its first run did must still follow its prompt. The model is then sent that twice.
    if (workedOn && !input.goesOnIfBegun) notes.prompt.ids = []
    return beginning
  })

  return {
    begin,
    startRun: notes.startRun,
    sent: notes.sent,
    forgetOrigins: () => {
      memory.forgetOrigins()
      notes.forgetOrigins()
    },
    groups: () => notes.groups().length,
    history: (goesOn) =>
      Effect.map(Effect.zipRight(writer.flush, page), (read) =>
        historyOf(entered, read, {
          names: notes.names(),
          groups: goesOn ? notes.groups() : [],
          unsent: goesOn ? undefined : prompt,
        }),
      ),
    write: (rows) => {
      claim.update(withWorkOn(promptId))
      const note = notes.file(rows.map(keyed))
      return Effect.map(store(note), () => (note.ids?.length ? note.group[0]?.key : undefined))
    },
  } satisfies Journal
})
