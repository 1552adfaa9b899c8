import type { SessionHooks } from "@github/copilot-sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Scope from "effect/Scope"
import type { CompactionNotice } from "../../domain/Attempt.ts"
import { askPolicy, rejectAllPolicy } from "../../domain/Permission.ts"
import { noAnswer } from "../../domain/Question.ts"
import { decodeSignal, messageIdOf, type Signal } from "../../domain/Signal.ts"
import type { Compaction } from "../../domain/TurnEvent.ts"
import type { Route } from "../../services/ByokProxy.ts"
import type { Runtime, SdkSession, SessionCallbacks } from "../../services/CopilotSdk.ts"
import type { Holder } from "../../services/Sessions.ts"
import { bounded } from "../shared/bounded.ts"

/** An SDK session that this process has open. It outlives turns, and takes nothing from them but the slot's content. */
export interface LiveSession {
  readonly id: string
  readonly runtime: Runtime
  readonly route: Route | undefined
  /** Owns the route. */
  readonly scope: Scope.CloseableScope
  sdk?: SdkSession
  /** What the session was last configured with. */
  setup: string
  hooks?: SessionHooks | undefined
  holder?: Holder | undefined
  lastMessage: string
  model?: string
  /** The transcript entry at which the newest turn began. */
  entry?: string | undefined
  /** A compaction in progress, and where the conversation stood when it began. */
  compacting?:
    | { readonly done: Deferred.Deferred<Compaction | undefined>; readonly entry: string | undefined }
    | undefined
  /** A compaction that ended after the last model call began. */
  justCompacted?: Compaction | undefined
  onCompaction?: ((notice: CompactionNotice, entry: string | undefined) => void) | undefined
}

const observe = (live: LiveSession, signal: Signal | undefined) => {
  live.lastMessage = messageIdOf(signal) ?? live.lastMessage
  if (signal?._tag === "Prompted") live.justCompacted = undefined
  if (signal?._tag === "Billed") live.model = signal.model
  if (signal?._tag === "CompactionStarted" && !live.compacting) {
    live.compacting = { done: Deferred.unsafeMake(FiberId.none), entry: live.entry }
    live.onCompaction?.({ _tag: "Started" }, live.entry)
  }
  if (signal?._tag === "CompactionEnded" && live.compacting) {
    const { done, entry } = live.compacting
    live.compacting = undefined
    live.justCompacted = signal.compaction
    if (signal.compaction) live.onCompaction?.({ _tag: "Finished", compaction: signal.compaction }, entry)
    Deferred.unsafeDone(done, Exit.succeed(signal.compaction))
  }
  live.holder?.signal(signal)
}

export const callbacksOf = (live: LiveSession): SessionCallbacks => ({
  onEvent: (event) => observe(live, decodeSignal(event)),
  callTool: async (call) => live.holder?.callTool(call) ?? { text: "No turn is running.", isError: true },
  ask: async (question) => live.holder?.ask(question) ?? noAnswer,
  permit: (request) => live.holder?.permit(request) ?? askPolicy(rejectAllPolicy, request),
})

/** Stops whatever the session is doing and closes it. A runtime that cannot do that in time is killed. */
export const close = (live: LiveSession): Effect.Effect<void> =>
  Effect.gen(function* () {
    live.holder = undefined
    if (live.compacting) yield* Deferred.succeed(live.compacting.done, undefined)
    if (live.sdk && live.runtime.isAlive()) {
      yield* bounded(Effect.ignore(live.sdk.abort).pipe(Effect.zipRight(live.sdk.disconnect)), live.runtime.kill)
    }
    yield* Scope.close(live.scope, Exit.void)
  }).pipe(Effect.uninterruptible)

/** Deletes sessions' files, and gives the ids of those that are still there. */
export const sweep = (runtime: Runtime, ids: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>> =>
  Effect.filter(ids, (id) => (runtime.isAlive() ? bounded(runtime.remove(id), runtime.kill) : Effect.succeed(false)), {
    negate: true,
  })
