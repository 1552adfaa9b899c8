import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Binding, type Conversation, emptyBinding, withEpoch } from "../domain/Binding.ts"
import { makeMemory } from "../domain/Memory.ts"
import type { Entry, Row } from "../domain/Row.ts"
import { Bindings, type Claim } from "../services/Bindings.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"
import { claimConversation } from "./claim.ts"
import { type Journal, openJournal } from "./journal.ts"
import type { TurnStart } from "./pickUp.ts"
import type { TurnInput } from "./TurnInput.ts"

const unsavedClaim = (): Claim => {
  let binding = emptyBinding
  return {
    durable: false,
    save: Effect.void,
    lost: Effect.never,
    get: () => binding,
    update: (change) => void (binding = change(binding)),
  }
}

/** A transcript that stores nothing. The journal itself knows the running turn. */
const nowhere = (earlier: ReadonlyArray<Row> | undefined): Transcript["Service"] => ({
  read: () =>
    Effect.succeed({
      entries: (earlier ?? []).map((row): Entry => ({ id: "", row })),
      cursor: { revision: "", position: "" },
      chosen: earlier !== undefined,
    }),
  since: () => Effect.succeed(undefined),
  append: () => Effect.succeed([]),
  clear: () => Effect.void,
  entries: () => Effect.succeed([]),
  truncate: () => Effect.void,
  list: () => Effect.succeed([]),
})

const standAlone = <R>(input: TurnInput<R>, home: string) => {
  const conversation: Conversation = { id: `alone:${randomUUID()}`, home }
  const entered = { conversation, claim: unsavedClaim(), memory: makeMemory().of(conversation, undefined) }
  const write: TranscriptMirror["Service"]["write"] = (_, group) =>
    Effect.as(
      input.onRows?.(group.map(({ row }) => row)) ?? Effect.void,
      group.map(({ key }) => key),
    )
  const journalFrom = (start: TurnStart) =>
    openJournal(entered, start, input).pipe(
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
  const journalFrom = (start: TurnStart) => openJournal(entered, start, input)

  const updateLater = (change: (binding: Binding) => Binding) =>
    bindings.claim(conversation).pipe(
      Effect.map((later) => later.update(change)),
      Effect.scoped,
      Effect.catch((error) => Effect.logWarning(error.message)),
    )
  return { ...entered, journalFrom, updateLater: claim.durable ? updateLater : undefined }
})
