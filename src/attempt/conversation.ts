import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import type { AttemptInput } from "../domain/Attempt.ts"
import { type Binding, type Conversation, emptyBinding, withEpoch } from "../domain/Binding.ts"
import { makeMemory } from "../domain/Memory.ts"
import type { Decision } from "../domain/OpenCalls.ts"
import type { Entry, Row } from "../domain/Row.ts"
import { Bindings, type Claim } from "../services/Bindings.ts"
import type { ResponseFormat } from "../services/CopilotSdk.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"
import { claimConversation } from "./claim.ts"
import { type Journal, openJournal } from "./journal.ts"
import type { Outset } from "./pickUp.ts"

export interface TurnInput<R> extends AttemptInput<R> {
  /** What a turn that belongs to no conversation is to know. It is never summarized. */
  readonly earlier?: ReadonlyArray<Row> | undefined
  /** Is given the rows of a turn that belongs to no conversation, group by group. */
  readonly onRows?: ((rows: ReadonlyArray<Row>) => Effect.Effect<void>) | undefined
  /** There is no prompt, and the model goes on from the end of the history. */
  readonly goesOn?: boolean | undefined
  /** The turn is resumed, with these. It needs `once`. */
  readonly decisions?: ReadonlyArray<Decision> | undefined
  readonly format?: ResponseFormat | undefined
  /** If an earlier try of this turn has stored more than the prompt, go on from there, and do not send the prompt again. */
  readonly goesOnIfBegun?: boolean | undefined
  /** What earlier tries of this turn were billed. It counts toward `maxCreditsPerTurn`. */
  readonly creditsSpent?: number | undefined
  /** The caller has its own rules for a reply with no word and no tool call. Otherwise that fails the turn. */
  readonly mayBeEmpty?: boolean | undefined
}

const unsavedClaim = (): Claim => {
  let binding = emptyBinding
  return { durable: false, save: Effect.void, get: () => binding, update: (change) => void (binding = change(binding)) }
}

/** A transcript that stores nothing. The journal itself knows the running turn. */
const nowhere = (earlier: ReadonlyArray<Row> | undefined): typeof Transcript.Service => ({
  read: () =>
    Effect.succeed({
      entries: (earlier ?? []).map((row): Entry => ({ id: "", row })),
      cursor: { revision: "", position: "" },
      chosen: earlier !== undefined,
    }),
  since: () => Effect.succeed(undefined),
  append: () => Effect.succeed([]),
  clear: () => Effect.void,
})

const standAlone = <R>(input: TurnInput<R>, home: string) => {
  const conversation: Conversation = { id: `alone:${randomUUID()}`, home }
  const entered = { conversation, claim: unsavedClaim(), memory: makeMemory().of(conversation, undefined) }
  const write: typeof TranscriptMirror.Service.write = (_, group) =>
    Effect.as(
      input.onRows?.(group.map(({ row }) => row)) ?? Effect.void,
      group.map(({ key }) => key),
    )
  const journalFrom = (outset: Outset) =>
    openJournal(entered, outset, input).pipe(
      Effect.provideService(Transcript, nowhere(input.earlier)),
      // A summary made midway needs ids to end at.
      Effect.provideService(TranscriptMirror, { write }),
      Effect.map((inner): Journal => ({ ...inner, write: (rows) => Effect.as(inner.write(rows), undefined) })),
    )
  return { ...entered, journalFrom, updateLater: undefined }
}

/** Takes the turn's conversation for the scope. A turn that names none gets one that is stored nowhere. */
export const enterConversation = Effect.fnUntraced(function* <R>(input: TurnInput<R>, home: string) {
  if (input.conversation === undefined) return standAlone(input, home)

  const conversation: Conversation = { id: input.conversation, home }
  const bindings = yield* Bindings
  const claim = yield* claimConversation(conversation)
  claim.update(withEpoch(input.historyEpoch))
  const entered = { conversation, claim, memory: (yield* SentMessages).of(conversation, input.historyEpoch) }
  const journalFrom = (outset: Outset) => openJournal(entered, outset, input)

  const updateLater = (change: (binding: Binding) => Binding) =>
    bindings.claim(conversation).pipe(
      Effect.map((later) => later.update(change)),
      Effect.scoped,
      Effect.catchAll((error) => Effect.logWarning(error.message)),
    )
  return { ...entered, journalFrom, updateLater: claim.durable ? updateLater : undefined }
})
