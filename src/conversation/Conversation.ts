import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { digest } from "../domain/digest.ts"
import { RequestRefused } from "../domain/failure/refusals.ts"
import type { Conversation } from "../domain/history/Binding.ts"
import type { Row } from "../domain/history/Row.ts"
import type { Decision } from "../domain/turn/OpenCalls.ts"
import { afresh, type Start, startOf } from "../domain/turn/Start.ts"
import type { NewSummary, SessionView } from "../services/Sessions.ts"
import { type Held, hold, holdNowhere, pastOf, pastOfRows, servicesToHold } from "./Held.ts"
import { historyOf } from "./history.ts"
import { openJournal, type Opening } from "./journal.ts"
import { entriesOf, lastTurnOf, newestOf, unlessHung, unlessWriteHangs } from "./read.ts"

export interface Where {
  /** Without it the conversation is stored nowhere. */
  readonly conversation?: string | undefined
  readonly historyEpoch?: string | undefined
  /** What a turn that belongs to no conversation is to know. It is never summarized. */
  readonly earlier?: ReadonlyArray<Row> | undefined
  /** In place of `earlier`: the conversation whose history it is to know. */
  readonly beside?: string | undefined
  /** Is given the rows of a turn that belongs to no conversation, group by group. */
  readonly onRows?: ((rows: ReadonlyArray<Row>) => Effect.Effect<void>) | undefined
}

export interface Ask extends Opening {
  /** There is no prompt, and the model goes on from the end of the history. */
  readonly goesOn?: boolean | undefined
  /** The turn is resumed, with these. It needs `once`. */
  readonly decisions?: ReadonlyArray<Decision> | undefined
}

/** A summary is dropped if a reset or another summary has come since it was begun. */
const basisOf = (held: Held) => digest(held.get().epoch, held.get().summary?.entry, held.get().cursor?.revision)

const summarize = (held: Held, { summary, basis }: NewSummary) => basisOf(held) === basis && held.set({ summary })

const viewOf = Effect.fnUntraced(function* (held: Held) {
  const services = yield* servicesToHold
  const summarizeLater = (made: NewSummary) =>
    Effect.map(hold(held.ref), (later) => summarize(later, made)).pipe(
      Effect.scoped,
      Effect.provide(services),
      Effect.catch((error) => Effect.logWarning(error.message)),
    )
  const view: SessionView = {
    ref: held.ref,
    durable: held.claim.durable,
    cacheOf: held.cacheOf,
    known: held.get,
    basis: () => basisOf(held),
    summarize: (made) => summarize(held, made),
    summarizeLater,
  }
  return view
})

/** Looks up what has become of a turn that must run once. */
const pickUp = Effect.fnUntraced(function* ({ ref, transcript, payOwed }: Held, { turnId, decisions, owner }: Ask) {
  yield* payOwed
  const named = turnId === undefined ? undefined : yield* entriesOf(ref, { turnId })
  // Most turns are new, and for those it does not matter how the conversation ends.
  const newest = named?.length === 0 ? undefined : yield* newestOf(ref)
  const stored = named ?? (yield* lastTurnOf(ref, newest))
  if (owner !== undefined && (stored[0]?.user ?? owner) !== owner) {
    const message = "That turnId is of another user's turn. Give each prompt an id of its own."
    return yield* new RequestRefused({ reason: "not-allowed", message })
  }
  const start = startOf(stored, stored.at(-1)?.id === newest?.id, decisions)
  if (start._tag === "RequestRefused") return yield* start
  // The model would go on from a reply that was stopped halfway, and the caller get only its second half.
  if (start._tag === "Continue" && newest?.row.role === "assistant" && newest.row.aborted)
    yield* unlessWriteHangs(transcript.truncate(ref, newest.id))
  return start
})

/** Takes a turn's conversation for the scope, and says how the turn starts. Only `journal` writes its rows. */
export const begin = Effect.fnUntraced(function* (home: string, ask: Ask & Where) {
  const { conversation: id, historyEpoch: epoch } = ask
  const borrowed = ask.beside === undefined ? undefined : yield* pastOf({ id: ask.beside, home })
  const held = yield* id === undefined
    ? holdNowhere(home, borrowed ?? pastOfRows(ask.earlier), ask.onRows)
    : hold({ id, home }, { epoch })
  const start: Start = ask.once ? yield* pickUp(held, ask) : { _tag: ask.goesOn ? "Continue" : "Send", ...afresh }
  const journal = yield* openJournal(held, start, ask.turnId ?? start.stored.at(-1)?.turnId ?? randomUUID(), ask)
  return { start, conversation: { ...(yield* viewOf(held)), ...journal, lost: held.claim.lost } }
})

/** A conversation that a turn has to itself. */
export type OpenConversation = Effect.Success<ReturnType<typeof begin>>["conversation"]

/** Takes a conversation for the scope, to summarize it. */
export const openToSummarize = Effect.fnUntraced(function* (ref: Conversation, model: string | undefined) {
  const held = yield* hold(ref)
  const page = yield* unlessHung(held.transcript.read(ref, { from: held.get().summary?.entry }))
  const history = Effect.sync(() => historyOf(held, page, model))
  return { conversation: yield* viewOf(held), history, isEmpty: page.entries.length === 0 }
})
