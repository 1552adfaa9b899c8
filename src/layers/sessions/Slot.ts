import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type { Rhythm } from "../../domain/cache/Rhythm.ts"
import type { Stamp } from "../../domain/history/Continuity.ts"
import type { Message } from "../../domain/history/Message.ts"
import type { Image } from "../../domain/history/Row.ts"
import type { Compaction, LeftOut } from "../../domain/turn/TurnEvent.ts"
import type { NewSummary } from "../../services/Sessions.ts"
import { type LiveSession, type OpenRequest, openSession } from "./LiveSession.ts"

type Summarized = NewSummary & { readonly compaction: Compaction }

/** What the process has open for one conversation. Only the holder of the conversation changes it. */
export interface Slot {
  scope?: Scope.Closeable | undefined
  /** What a turn that ended well has left for the next. */
  settled?: (Stamp & { readonly live: LiveSession; readonly leftOut: LeftOut; readonly rhythm: Rhythm }) | undefined
  /** A summary that no turn has used yet. */
  summary?: Summarized | undefined
  summarizing?: Fiber.Fiber<unknown> | undefined
  readonly scaled: Map<string, Image>
}

export const closeSession = (slot: Slot) =>
  Effect.suspend(() => {
    const { scope } = slot
    slot.scope = slot.settled = undefined
    return scope ? Scope.close(scope, Exit.void) : Effect.void
  })

export const reopen = Effect.fnUntraced(function* (slot: Slot, request: OpenRequest, history: ReadonlyArray<Message>) {
  yield* closeSession(slot)
  return yield* Scope.provide(openSession(request, history), (slot.scope = yield* Scope.make()))
})

/** The summary that is ready, or will be once it is made. */
export const awaitSummary = (slot: Slot) =>
  Effect.map(slot.summarizing ? Fiber.await(slot.summarizing) : Effect.void, () => slot.summary)

export const closeSlot = Effect.fnUntraced(function* (slot: Slot | undefined) {
  if (!slot) return
  if (slot.summarizing) yield* Fiber.interrupt(slot.summarizing)
  slot.summary = undefined
  slot.scaled.clear()
  yield* closeSession(slot)
})
