import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type AttemptInput, type Prompt, promptWithContext } from "../domain/Attempt.ts"
import { withNewTurn, withoutSession, withOwed, withRead, withStoredPrompt, withWorkOn } from "../domain/Binding.ts"
import { isEarlierTry, reconcile } from "../domain/Continuity.ts"
import type { History } from "../domain/History.ts"
import type { Message } from "../domain/Message.ts"
import { type KeyedRow, type Row, type UserRow } from "../domain/Row.ts"
import { type MirrorWriteFailed, Transcript, type TranscriptUnreadable } from "../services/Transcript.ts"
import { type Entered, historyOf, unlessHung } from "./history.ts"
import { makeKeys } from "./keys.ts"
import { makeNotes, type Note } from "./notes.ts"
import { checkFindable, type TurnStart } from "./pickUp.ts"
import { entriesOf } from "./stored.ts"
import { makeWriter } from "./writer.ts"

/** Where a turn stands in its transcript when it begins. */
export interface Beginning {
  /** What the transcript has gained without the bound session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
  /** An earlier try of the turn is in the transcript, and this one goes on from its end. */
  readonly resumes: boolean
}

/** Reads and writes the transcript for one turn, and keeps the binding and the memory of sent messages in step with it. */
export interface Journal {
  /** Makes up for writes that failed, and stores the prompt. Until then, a turn that fails leaves no trace. */
  readonly begin: Effect.Effect<Beginning, MirrorWriteFailed | TranscriptUnreadable>
  /** All that a new session must be told. A turn that goes on is part of that; else its prompt is still to be sent. */
  readonly history: (goesOn: boolean) => Effect.Effect<History, TranscriptUnreadable>
  readonly startRun: (withPrompt: boolean) => void
  /** How many groups of rows the turn has. */
  readonly groups: () => number
  readonly sent: (message: Message) => void
  /** Leaves the model's opaque reasoning out of every later history, for a provider that has refused it. */
  readonly forgetOrigins: () => void
  /**
   * Starts the write at once, and gives the first row's key if the write was confirmed.
   * A tool's result that comes without its reply joins the last group.
   */
  readonly write: (rows: ReadonlyArray<Row>) => Effect.Effect<string | undefined>
}

/** Open it before all else in the turn's scope, so that it is flushed after the model and the tools have stopped. */
export const openJournal = Effect.fnUntraced(function* (
  entered: Entered,
  start: TurnStart,
  input: Prompt & Pick<AttemptInput, "turnId" | "once"> & { readonly goesOnIfBegun?: boolean | undefined },
) {
  const { conversation, claim, memory } = entered
  const transcript = yield* Transcript
  const writer = yield* makeWriter(conversation, claim)
  const prompt: UserRow = { role: "user", text: input.prompt, images: input.images }
  const keys = makeKeys(conversation.id, start.turnId, yield* Clock.Clock)
  if (start._tag === "Prompt" && start.again) keys.afresh()
  const keyedPrompt = keys.one(prompt)
  const notes = makeNotes(keyedPrompt)
  const promptKey = keyedPrompt.key
  let begun = false
  let promptId: string | undefined

  const store = (note: Note) => writer.write(note.group, (ids) => (note.ids = ids))

  /** Writes the owed groups, and then the prompt. If a first try of this turn left the prompt among them, it stays there. */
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
      // A turn that is stopped before it begins still stores its prompt, since the user expects the next turn to know it.
      if (!begun && Exit.hasInterrupts(exit) && start._tag === "Prompt") {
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
      Effect.tap(({ cursor }) => Effect.sync(() => claim.update(withRead(cursor, () => true)))),
    ),
  )

  const hasBegun = Effect.fnUntraced(function* (id: string, workedOn: boolean) {
    const { entries } = yield* page
    // A summary that was made midway has left the prompt itself behind.
    const at = entries.findIndex((entry) => entry.id === id)
    const after = [...entries.slice(at + 1), ...claim.get().unwritten.flat()].map(({ row }) => row)
    return at < 0 ? workedOn : isEarlierTry(after, workedOn)
  })

  const resumeAt = (id: string | undefined) => {
    notes.leavePrompt()
    claim.update(withWorkOn(id))
    keys.afresh()
    // Another runtime or process sent the prompt. The transcript has it without its context, so we remember it with that.
    if (id && input.prompt && !memory.get(id)) memory.set(id, { rows: 1, messages: [promptWithContext(input)] })
  }

  /** What an earlier run of this turn stored after the prompt. */
  const earlierRun = Effect.fnUntraced(function* (id: string, workedOn: boolean) {
    const ofTurn = input.turnId === undefined ? [] : yield* entriesOf(conversation, { turnId: start.turnId })
    // A host's own rows name no turn.
    const entries = ofTurn.length === 0 && workedOn ? (yield* page).entries : ofTurn
    return entries.slice(entries.findIndex((entry) => entry.id === id) + 1).map(({ row }) => row)
  })

  const goOn = Effect.fnUntraced(function* (from: string | undefined) {
    begun = true
    promptId = from
    claim.update(withNewTurn(undefined))
    resumeAt(from)
    yield* page
    return { missed: undefined, resumes: true }
  })

  const withPrompt = Effect.gen(function* () {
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
    const beginning = { missed, resumes: false }
    if (input.once) yield* checkFindable(entered, promptId)
    if (promptId === undefined) return beginning
    claim.update(withStoredPrompt(promptKey, promptId))

    const workedOn = promptId === before.workedOn
    if (input.goesOnIfBegun && (yield* hasBegun(promptId, workedOn))) {
      resumeAt(promptId)
      return { ...beginning, resumes: true }
    }
    // A turn that runs again keeps its first run's rows after the stored prompt, so the model is sent the prompt twice.
    const earlier = input.goesOnIfBegun || input.once ? [] : yield* earlierRun(promptId, workedOn)
    if (earlier.length > 0 || (workedOn && !input.goesOnIfBegun)) notes.prompt.ids = []
    keys.follow(earlier)
    return beginning
  })

  const write: Journal["write"] = (rows) => {
    claim.update(withWorkOn(promptId))
    const group = keys.group(rows)
    let stored = false
    const onDone = rows[0]?.role === "tool" ? notes.extend(group) : notes.file(group)
    const writing = writer.write(group, (ids) => (onDone(ids), (stored = Boolean(ids?.length))))
    return Effect.map(writing, () => (stored ? group[0]?.key : undefined))
  }

  return {
    begin: Effect.provideService(start._tag === "GoOn" ? goOn(start.promptId) : withPrompt, Transcript, transcript),
    write,
    startRun: notes.startRun,
    sent: notes.sent,
    forgetOrigins: () => {
      memory.forgetOrigins()
      notes.forgetOrigins()
    },
    groups: () => notes.groups().length,
    history: (goesOn) =>
      Effect.map(Effect.andThen(writer.flush, page), (read) =>
        historyOf(entered, read, {
          names: notes.names(),
          groups: goesOn ? notes.groups() : [],
          unsent: goesOn ? undefined : prompt,
        }),
      ),
  } satisfies Journal
})
