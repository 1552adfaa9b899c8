import * as Effect from "effect/Effect"
import { noCost } from "../domain/Charge.ts"
import { openCallsOf } from "../domain/OpenCalls.ts"
import { RequestRefused } from "../domain/refusals.ts"
import type { Entry } from "../domain/Row.ts"
import { isFinalReply, storedResult } from "../domain/storedResult.ts"
import type { TurnResult } from "../domain/TurnEvent.ts"
import { noUsage } from "../domain/Usage.ts"
import { MirrorWriteFailed, Transcript, TranscriptUnreadable } from "../services/Transcript.ts"
import { decide } from "./decide.ts"
import type { Entered } from "./history.ts"
import { entriesOf, lastTurnOf, newestOf, payOwed, unlessWriteHangs } from "./stored.ts"
import { publisher } from "./telemetry.ts"
import type { TurnInput } from "./TurnInput.ts"

/** How a run of a turn starts. */
export type TurnStart =
  /** With `again`, its prompt is stored a second time, because other turns lie between. */
  | { readonly _tag: "Prompt"; readonly turnId: string; readonly again?: boolean }
  /** From the end of the history, with no new prompt. `promptId` is the entry of the one that it began with. */
  | { readonly _tag: "GoOn"; readonly turnId: string; readonly promptId?: string | undefined }

type Over = { readonly _tag: "Over"; readonly result: TurnResult }

export const notStored = (what: string): MirrorWriteFailed =>
  new MirrorWriteFailed({
    cause: `${what} was not stored, and a turn that must run once cannot go on without it. Ask again when the store works.`,
  })

const notPending = (message: string) => new RequestRefused({ reason: "not-pending", message })

const checkDecisions = <R>({ decisions }: TurnInput<R>, turn: ReadonlyArray<Entry>, isLast: boolean) => {
  if (!decisions) return Effect.void
  if (turn.length === 0) return notPending("The conversation has no such turn to resume. Check the ids.")
  const asked = turn.flatMap(({ row }) => (row.role === "assistant" && row.pending) || [])
  const stray = decisions.find(({ id }) => !asked.includes(id))
  if (stray) return notPending(`The call ${stray.id} does not wait for a decision. Read history for those that do.`)
  if (isLast || isFinalReply(turn.at(-1)?.row)) return Effect.void
  return notPending("The conversation has gone on since that turn, so its calls can no longer run.")
}

/** A listener that only follows the deltas is still given the reply. */
const replay = Effect.fnUntraced(function* <R>(input: TurnInput<R>, turn: ReadonlyArray<Entry>) {
  const [reply, publish] = [turn.at(-1)?.row, publisher(input)]
  if (isFinalReply(reply) && reply.text) {
    const { result: _, ...shown } = reply
    yield* publish([
      { _tag: "TextDelta", delta: reply.text },
      { _tag: "Replied", reply: shown },
    ])
  }
  return { _tag: "Over", result: storedResult(turn) } satisfies Over
})

/** Removes a reply that was stopped halfway. The model would go on from it, and the caller get only the second half. */
const removeHalfReply = Effect.fnUntraced(function* ({ conversation }: Entered, last: Entry | undefined) {
  if (last?.row.role === "assistant" && last.row.aborted)
    yield* unlessWriteHangs((yield* Transcript).truncate(conversation, last.id))
})

const fromTranscript = Effect.fnUntraced(function* <R>(input: TurnInput<R>, entered: Entered, fresh: string) {
  const { conversation, claim } = entered
  yield* payOwed(conversation, claim)
  const named = input.turnId === undefined ? undefined : yield* entriesOf(conversation, { turnId: input.turnId })
  // Most turns are new, and for those it does not matter how the conversation ends.
  const newest = named?.length === 0 ? undefined : yield* newestOf(conversation)
  const turn = named ?? (yield* lastTurnOf(conversation, newest))
  const [turnId = fresh, isLast] = [input.turnId ?? newest?.turnId, turn.at(-1)?.id === newest?.id]
  yield* checkDecisions(input, turn, isLast)
  if (turn.length === 0) return { _tag: "Prompt", turnId } satisfies TurnStart
  const [isOver, open] = [isFinalReply(turn.at(-1)?.row), openCallsOf(turn)]
  if (!isOver && !isLast && !open?.pending.length) return { _tag: "Prompt", turnId, again: true } satisfies TurnStart

  input.onPickUp?.(turn)
  if (isOver || !isLast) return yield* replay(input, turn)
  yield* removeHalfReply(entered, newest)
  const pending = open?.calls.length ? yield* decide(input, entered, turnId, open) : []
  if (pending.length === 0) return { _tag: "GoOn", turnId, promptId: turn[0]?.id } satisfies TurnStart
  const result = { ...storedResult(turn), pending }
  return { _tag: "Over", result: input.decisions ? { ...result, usage: noUsage, cost: noCost } : result } satisfies Over
})

/** Looks up what has become of a turn that must run once, or is resumed. Its open calls get their results on the way. */
export const pickUp = <R>(input: TurnInput<R>, entered: Entered, turnId: string) =>
  input.once
    ? fromTranscript(input, entered, turnId)
    : Effect.succeed<TurnStart | Over>({ _tag: input.goesOn ? "GoOn" : "Prompt", turnId })

/** Without its turn's id in the store, the next ask would not find the turn, and would run it again. */
export const checkFindable = Effect.fnUntraced(function* ({ conversation }: Entered, promptId: string | undefined) {
  if (promptId === undefined) return yield* notStored("the prompt")
  const newest = yield* newestOf(conversation)
  if (newest?.turnId !== undefined) return
  return yield* new TranscriptUnreadable({ cause: "once needs a store that keeps the turnId of each row." })
})
