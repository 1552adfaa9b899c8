import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { type Conversation, withOwed, withStored } from "../domain/Binding.ts"
import type { KeyedRow } from "../domain/Row.ts"
import type { Claim } from "../services/Bindings.ts"
import type { Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"

/** The ids of a group's entries. Undefined if the group could not be stored, and is now owed. */
type Ids = ReadonlyArray<string> | undefined

export interface Writer {
  /** Starts the write at once, behind all earlier ones. To interrupt the wait for it does not stop it. */
  readonly write: (group: ReadonlyArray<KeyedRow>, onDone: (ids: Ids) => void) => Effect.Effect<void>
  /** Waits for every write so far. */
  readonly flush: Effect.Effect<void>
}

const writeLimit = "10 seconds"

/** Makes one turn's writes to the transcript in order. A write that fails or hangs never fails the turn. */
export const makeWriter = Effect.fnUntraced(function* (conversation: Conversation, claim: Claim) {
  const mirror = yield* TranscriptMirror
  const fork = Effect.runForkWith(yield* Effect.context<Transcript>())

  // The second line of defence: the mirror absorbs its typed errors, and this absorbs a defect or a hang.
  const contained = (group: ReadonlyArray<KeyedRow>) =>
    Effect.suspend(() => {
      const writing = fork(Effect.suspend(() => mirror.write(conversation, group)))
      // A write that is already done needs no timer, which would cost more than the write.
      return (
        writing.pollUnsafe() ??
        Fiber.join(writing).pipe(
          Effect.timeout(writeLimit),
          Effect.tapError(() => Effect.sync(() => writing.interruptUnsafe())),
        )
      )
    }).pipe(
      Effect.catchCause((cause) => Effect.as(Effect.logWarning("The transcript mirror failed", cause), undefined)),
    )

  let latest: Effect.Effect<Ids> = Effect.succeed([])

  const write: Writer["write"] = (group, onDone) => {
    const writing = latest.pipe(
      // After one failure the rest are owed too. That keeps their order, and a hung store costs one wait, not many.
      Effect.flatMap((earlier) => (earlier ? contained(group) : Effect.succeed(undefined))),
      Effect.map((ids) => {
        claim.update(ids ? withStored(ids) : withOwed(group))
        onDone(ids)
        return ids
      }),
    )
    latest = Fiber.join(fork(writing))
    return Effect.asVoid(latest)
  }

  return { write, flush: Effect.suspend(() => Effect.asVoid(latest)) } satisfies Writer
})
