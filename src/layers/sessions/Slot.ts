import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type { Stamp } from "../../domain/Continuity.ts"
import type { Message } from "../../domain/Message.ts"
import type { Compaction, LeftOut } from "../../domain/TurnEvent.ts"
import type { NewSummary } from "../../services/Sessions.ts"
import { type LiveSession, type OpenRequest, openSession } from "./LiveSession.ts"

export interface Summarized extends NewSummary {
  readonly compaction: Compaction
}

/** A summary that no turn has used yet. */
export type CompactionState =
  | { readonly _tag: "None" }
  | { readonly _tag: "Running"; readonly fiber: Fiber.Fiber<Summarized | undefined> }
  | ({ readonly _tag: "Done" } & Summarized)

/** What a turn that ended well has left for the next. */
export interface Settled extends Stamp {
  readonly live: LiveSession
  /** The last turn's instructions and tools. */
  readonly setup: OpenRequest["setup"]
  readonly imageWeight: number
  readonly leftOut: LeftOut
}

/** What the process has open for one conversation. Only the holder of the conversation's claim changes it. */
export const makeSlot = () => {
  let scope: Scope.Closeable | undefined
  let settled: Settled | undefined
  let compaction: CompactionState = { _tag: "None" }

  const closeSession = Effect.suspend(() => {
    const closing = scope
    scope = settled = undefined
    return closing ? Scope.close(closing, Exit.void) : Effect.void
  })

  return {
    closeSession,
    /** Closes the session, and opens another. */
    rebuild: Effect.fnUntraced(function* (request: OpenRequest, history: ReadonlyArray<Message>) {
      yield* closeSession
      scope = yield* Scope.make()
      return yield* Scope.provide(openSession(request, history), scope)
    }),
    settled: () => settled,
    settle: (next: Settled) => void (settled = next),

    compaction: () => compaction,
    setCompaction: (next: CompactionState) => void (compaction = next),
    /** The summary that is ready, or will be once it is made. */
    awaitSummary: Effect.suspend(() =>
      compaction._tag === "Running"
        ? Fiber.join(compaction.fiber)
        : Effect.succeed(compaction._tag === "Done" ? compaction : undefined),
    ),
    close: Effect.suspend(() => {
      const running = compaction._tag === "Running" ? Fiber.interrupt(compaction.fiber) : Effect.void
      compaction = { _tag: "None" }
      return Effect.andThen(running, closeSession)
    }),
  }
}

export type Slot = ReturnType<typeof makeSlot>
