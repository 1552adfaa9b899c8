import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import { type Conversation, withoutSession } from "../domain/Binding.ts"
import { fromSummary, reconcile } from "../domain/Continuity.ts"
import { type KeyedRow, keyer, type Row, type UserRow } from "../domain/Row.ts"
import type { Claim } from "../services/Bindings.ts"
import { type Page, Transcript, type TranscriptUnreadable } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"

/** One turn's dealings with the transcript. It keeps the binding's cursor true as it goes. */
export interface Journal {
  /** What the transcript has gained without the bound session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
  /** The entry at which this turn begins. */
  readonly entry: string | undefined
  /** All that a new session must be told. */
  readonly history: Effect.Effect<ReadonlyArray<Row>, TranscriptUnreadable>
  /** Never fails. Gives the first row's key if the write was confirmed. */
  readonly write: (group: ReadonlyArray<Row>) => Effect.Effect<string | undefined>
}

/** For a turn that belongs to no conversation. */
export const noJournal: Journal = {
  missed: [],
  entry: undefined,
  history: Effect.succeed([]),
  write: () => Effect.succeed(undefined),
}

const writeLimit = "10 seconds"

/** Checks the binding against the transcript, makes up for writes that failed, and stores the prompt. */
export const openJournal = Effect.fnUntraced(function* (
  conversation: Conversation,
  claim: Claim,
  turnId: string,
  prompt: UserRow,
) {
  const transcript = yield* Transcript
  const mirror = yield* TranscriptMirror
  const keyed = keyer(conversation.id, turnId)

  // The second line of defence: the mirror absorbs its typed errors, and this absorbs a defect or a hang.
  const fork = Runtime.runFork(yield* Effect.runtime<Transcript>())
  const contained = (group: ReadonlyArray<KeyedRow>) =>
    Effect.suspend(() => {
      const writing = fork(Effect.interruptible(Effect.suspend(() => mirror.write(conversation, group))))
      // A write that is already done needs no timer, which would cost more than the write.
      return (
        writing.unsafePoll() ??
        Fiber.join(
          fork(
            Fiber.join(writing).pipe(
              Effect.timeout(writeLimit),
              Effect.tapError(() => Fiber.interruptFork(writing)),
              Effect.interruptible,
            ),
          ),
        )
      )
    }).pipe(
      Effect.catchAllCause((cause) => Effect.as(Effect.logWarning("The transcript mirror failed", cause), undefined)),
    )

  // After one failure the rest wait too. That keeps their order, and a hung store costs one wait, not many.
  let failing = false
  const store = Effect.fnUntraced(function* (group: ReadonlyArray<KeyedRow>) {
    const ids = failing ? undefined : yield* contained(group)
    failing = !ids
    claim.update((binding) =>
      ids ? { ...binding, seen: [...binding.seen, ...ids] } : { ...binding, unwritten: [...binding.unwritten, group] },
    )
    return ids
  }, Effect.uninterruptible)

  const advance = ({ cursor, entries }: Page) =>
    claim.update((binding) => ({
      ...binding,
      cursor,
      seen: binding.seen.filter((id) => !entries.some((entry) => entry.id === id)),
    }))

  const before = claim.get()
  const page = before.cursor && (yield* transcript.since(conversation, before.cursor))
  const reconciled = page && reconcile(before, page.entries)

  const owed = reconciled?.owed ?? []
  const first = keyed(prompt)
  const promptId = yield* Effect.gen(function* () {
    // From here the binding counts rows as seen, which is only true of a session that finishes this turn.
    yield* Effect.addFinalizer((exit) => Effect.sync(() => Exit.isFailure(exit) && claim.update(withoutSession)))
    claim.update((binding) => ({ ...binding, seen: [], unwritten: [] }))
    for (const group of owed) if (group[0]?.key !== first.key) yield* store(group)
    failing = false
    return (yield* store([first]))?.[0]
  }).pipe(Effect.uninterruptible)

  const whole = yield* Effect.cached(Effect.tap(transcript.read(conversation), advance))
  if (page && reconciled) advance(page)
  else yield* whole

  return {
    missed: reconciled?.foreign.filter(({ id }) => id !== promptId).map(({ row }) => row),
    entry: promptId ?? page?.entries.at(-1)?.id,
    history: Effect.map(whole, ({ entries }) => {
      const { summary, unwritten } = claim.get()
      const summarized = fromSummary(summary, entries)
      if (!summarized) claim.update((binding) => ({ ...binding, summary: undefined }))
      const stored = (summarized ?? entries).filter(({ id }) => id !== promptId)
      return [...stored, ...unwritten.flat().filter(({ key }) => key !== first.key)].map(({ row }) => row)
    }),
    write: (rows) => {
      const group = rows.map(keyed)
      return Effect.map(store(group), (ids) => (ids?.length ? group[0]?.key : undefined))
    },
  } satisfies Journal
})
