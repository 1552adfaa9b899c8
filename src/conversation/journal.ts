import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { randomUUID } from "node:crypto"
import { stamped } from "../domain/cache/stamp.ts"
import type { Binding } from "../domain/history/Binding.ts"
import { isEarlierTry, reconcile } from "../domain/history/Continuity.ts"
import type { Entry, Row, ToolCall, UserRow } from "../domain/history/Row.ts"
import { type AttemptInput, hasPromptHook, type Prompt } from "../domain/turn/Attempt.ts"
import { startMark } from "../domain/turn/OpenCalls.ts"
import type { Start } from "../domain/turn/Start.ts"
import type { Beginning, Occasion } from "../services/Sessions.ts"
import { TranscriptUnreadable } from "../services/Transcript.ts"
import type { Held } from "./Held.ts"
import { historyOf } from "./history.ts"
import { makeKeys } from "./keys.ts"
import { unlessHung } from "./read.ts"
import { makeSentNotes } from "./sentNotes.ts"

export interface Opening
  extends
    Prompt,
    Pick<AttemptInput, "conversation" | "turnId" | "once" | "model" | "hooksConfig" | "messages">,
    Pick<Occasion, "passing"> {
  /** The time of the prompt's row, if a host has stored that. */
  readonly promptAt?: number | undefined
  /** If an earlier try of this turn has stored more than the prompt, go on from there, and do not send the prompt again. */
  readonly goesOnIfBegun?: boolean | undefined
  /** It is stored with the prompt. With `once`, a turn that is another's is refused. */
  readonly owner?: string | undefined
}

/** The ids of this many calls that have waited for a decision are remembered. */
const askedKept = 100

/** Writes one turn's rows, and keeps the binding and the memory of sent messages in step with them. */
export const openJournal = Effect.fnUntraced(function* (held: Held, start: Start, turnId: string, ask: Opening) {
  const { ref, memory, transcript, get, set } = held
  const prompt: UserRow = { role: "user", text: ask.prompt, images: ask.images }
  const clock = yield* Clock.Clock
  const keys = makeKeys(ref.id, turnId, clock)
  const promptAt = ask.promptAt ?? clock.currentTimeMillisUnsafe()
  const isHooked = hasPromptHook(ask)
  const stamp = <A extends Pick<Row, "text">>(message: A, at: number) =>
    isHooked || ask.messages ? message : stamped(message, at)
  if (start._tag !== "Send" || start.again) keys.afresh()
  const notes = makeSentNotes()
  const replyId = start.stored.findLast(({ row }) => row.role === "assistant" && !row.aborted)?.id ?? ""
  const [asked, suffix] = [new Set(get().asked), randomUUID().slice(0, 8)]
  let promptId = start.stored[0]?.id
  let begun = false
  // A turn that goes on in this process still has the context that its prompt came with.
  const context = ask.context || (promptId && memory.get(promptId)?.context) || undefined
  let isWaiting = false

  const storePrompt = (earlier: ReadonlyArray<Pick<Entry, "row">>) => {
    begun = true
    set({ sessionId: undefined })
    const keyed = { ...keys.prompt(prompt, earlier), at: promptAt, ...(ask.owner !== undefined && { user: ask.owner }) }
    return Effect.as(held.write([keyed], notes.filePrompt(keyed)), keyed.key)
  }

  yield* Effect.addFinalizer((exit) => {
    // A turn that is stopped before it begins still stores its prompt, since the user expects the next turn to know it.
    if (!begun && Exit.hasInterrupts(exit) && start._tag === "Send") void storePrompt([])
    // The binding counts this turn's rows as seen, which is only true of a session that has finished the turn well.
    if (begun && Exit.isFailure(exit)) set({ sessionId: undefined })
    return Effect.map(held.flush, () => {
      // If a passing turn stays after all, later requests have it as it is stored, which a restart does not change.
      if (!ask.passing) notes.commit(memory, Exit.isSuccess(exit))
      const remembered =
        context && (isWaiting || (ask.once && Exit.isFailure(exit))) && promptId && memory.get(promptId)
      if (remembered && promptId) memory.set(promptId, { ...remembered, context })
    })
  })

  const page = yield* Effect.cached(
    Effect.suspend(() => transcript.read(ref, { from: get().summary?.entry })).pipe(
      unlessHung,
      Effect.tap(({ cursor }) => Effect.sync(() => set({ cursor, seen: [] }))),
    ),
  )

  /** The prompt is history like any other row from here on. */
  const goOn = Effect.map(page, (): Beginning => {
    notes.leavePrompt()
    keys.afresh()
    set({ workedOn: promptId ?? get().workedOn, sessionId: undefined })
    // Another runtime or process sent the prompt, and a host may have stored other words for it.
    if (promptId && ask.prompt && !ask.once && !memory.get(promptId))
      memory.set(promptId, { rows: 1, messages: [stamp(prompt, promptAt)] })
    return { bound: undefined, missed: undefined, goesOn: true }
  })

  const rowsAfterPrompt = (entries: ReadonlyArray<Entry>) =>
    entries.slice(entries.findIndex(({ id }) => id === promptId) + 1).map(({ row }) => row)

  const owedRows = () => get().unwritten.flat()

  /** Makes up for writes that failed, learns what others have written, and stores the prompt. */
  const send = Effect.gen(function* () {
    const before = get()
    const news = before.cursor && (yield* unlessHung(transcript.since(ref, before.cursor, { from: undefined })))
    const reconciled = news && reconcile(before, news.entries)
    set({ cursor: reconciled && news.cursor, seen: [] })
    yield* held.rewrite(reconciled?.owed ?? (before.cursor ? [] : before.unwritten))
    const mayRepeat = !ask.once && !ask.goesOnIfBegun
    const tried = mayRepeat && ask.turnId !== undefined ? yield* unlessHung(transcript.entries(ref, { turnId })) : []
    const key = yield* storePrompt([...tried, ...owedRows().filter((keyed) => keyed.turnId === turnId)])
    // A host may have stored the prompt before the turn began.
    if (reconciled) set({ seen: get().seen.filter((id) => !news.entries.some((entry) => entry.id === id)) })
    else yield* page

    // A second try must not store the prompt again, even if the store is down.
    promptId = notes.promptId(reconciled && before.prompt?.key === key ? before.prompt.id : undefined)
    const missed = reconciled?.foreign.filter(({ id }) => id !== promptId).map(({ row }) => row)
    const beginning: Beginning = { bound: before.sessionId, missed, goesOn: false }
    if (promptId === undefined) return ask.once ? yield* held.notStored("the prompt") : beginning
    set({ prompt: { key, id: promptId }, unwritten: get().unwritten.filter(([first]) => first?.key !== key) })

    // Without its turn's id in the store, the next ask would not find the turn, and would run it again.
    if (ask.once && (yield* unlessHung(transcript.entries(ref, { limit: 1 })))[0]?.turnId === undefined)
      return yield* new TranscriptUnreadable({ cause: "once needs a store that keeps the turnId of each row." })
    const workedOn = promptId === before.workedOn
    if (ask.goesOnIfBegun) {
      const { entries } = yield* page
      const rows = [...rowsAfterPrompt(entries), ...owedRows().map(({ row }) => row)]
      // A summary that was made midway has left the prompt itself behind.
      if (entries.some(({ id }) => id === promptId) ? isEarlierTry(rows, workedOn) : workedOn) return yield* goOn
    }
    if (!mayRepeat) return beginning

    // A host's own rows name no turn.
    const entries = tried.length === 0 && workedOn ? (yield* page).entries : tried
    const earlier = entries === tried && !tried.some(({ id }) => id === promptId) ? [] : rowsAfterPrompt(entries)
    // A turn that runs again keeps its first run's rows after the stored prompt, so the model is sent the prompt twice.
    if (earlier.length > 0 || workedOn) notes.unstorePrompt()
    keys.follow(earlier, tried.length > 0 && tried[0]?.id !== promptId ? prompt : undefined)
    return beginning
  })

  const markStarted = (callId: string, hasStarted: boolean) => {
    const [mark, { started: before = [] }] = [startMark(replyId, callId), get()]
    const started = hasStarted ? [...before, mark] : before.filter((other) => other !== mark)
    if (started.length !== before.length) set({ started: started.length > 0 ? started : undefined })
  }

  return {
    /** Call it once the turn is sure to run. Until then, one that fails leaves no trace. */
    enter: yield* Effect.cached(start._tag === "Send" ? send : Effect.andThen(held.flush, goOn)),

    /**
     * Starts the write at once, and gives the first row's key if it was confirmed. Rows that could not be stored are
     * owed. That fails the turn only if it must run once, or would tell its caller of a call that waits.
     */
    record: (rows: ReadonlyArray<Row>) => {
      const [first] = rows
      const pending = (first?.role === "assistant" && first.pending) || []
      set({ workedOn: promptId ?? get().workedOn })
      if (pending.length > 0) set({ asked: [...new Set([...(get().asked ?? []), ...pending])].slice(-askedKept) })
      isWaiting ||= pending.length > 0
      const keyed = keys.group(rows)
      const group = ask.conversation === undefined ? keyed : notes.withWhatWasSent(keyed)
      const filed = first?.role === "tool" ? notes.extend(group) : notes.file(group)
      const writing = held.write(group, (ids) => {
        filed(ids)
        for (const row of rows) if (row.role === "tool") markStarted(row.callId, false)
      })
      return Effect.flatMap(writing, (ids) => {
        if (ask.conversation === undefined) return Effect.undefined
        if (ids?.length) return Effect.succeed(group[0]?.key)
        const what = first?.role === "assistant" && first.toolCalls.length > 0 ? "a tool call" : "a row of the turn"
        return ask.once || pending.length > 0 ? held.notStored(what) : Effect.undefined
      })
    },

    /** A call that has waited may start only once this is on disk. If that fails, it still waits. */
    noteStart: ({ id }: ToolCall) =>
      Effect.suspend(() => (markStarted(id, true), held.claim.save)).pipe(
        Effect.onError(() => Effect.sync(() => markStarted(id, false))),
      ),
    hasStarted: ({ id }: ToolCall) => get().started?.includes(startMark(replyId, id)) ?? false,
    /** Some servers number each reply's calls from 0. A decision that is sent twice would then approve the next call too. */
    idFor: (id: string) => (asked.has(id) ? `${id}_${suffix}` : id),

    /** All that a new session must be told. A turn that goes on is part of that; else its prompt is still to be sent. */
    history: (goesOn: boolean) =>
      Effect.map(Effect.andThen(held.flush, page), (read) =>
        historyOf(held, read, ask.model, {
          at: promptAt,
          names: notes.names(),
          groups: goesOn ? notes.groups() : [],
          unsent: goesOn ? undefined : prompt,
        }),
      ),
    /** The prompt, unless the turn goes on, and what ends each request. */
    toSend: (goesOn: boolean) => {
      const inline = isHooked && !goesOn && !ask.messages
      const text = [inline && context, prompt.text].filter(Boolean).join("\n\n")
      return { prompt: goesOn ? undefined : stamp({ ...prompt, text }, promptAt), tail: inline ? undefined : context }
    },
    stamp,
    startRun: notes.startRun,
    sent: notes.sent,
    /** Leaves the model's opaque reasoning out of every later history, for a provider that has refused it. */
    forgetOrigins: () => {
      for (const each of [memory, notes]) each.forgetOrigins()
      set({ originsRefusedAt: clock.currentTimeMillisUnsafe() })
    },
    /** Names the session that has seen all of the turn, if the next turn may use it. */
    bind: (session: Pick<Binding, "sessionId" | "refusedImages">) => set(session),
    noteChosen: (chosen: Binding["chosen"]) => chosen && set({ chosen }),
    /** Waits for every write so far. */
    flush: held.flush,
  }
})
