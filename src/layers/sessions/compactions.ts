import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Scope from "effect/Scope"
import type { CompactionNotice } from "../../domain/Attempt.ts"
import type { Binding, Conversation } from "../../domain/Binding.ts"
import { Bindings, type Claim } from "../../services/Bindings.ts"
import { ByokProxy } from "../../services/ByokProxy.ts"
import { type SessionRequest, type Sessions, SessionUnavailable } from "../../services/Sessions.ts"
import type { LiveSession } from "./LiveSession.ts"
import { explain, fingerprintOf, holdRoute, resume, retire, type Seat } from "./Seat.ts"

const compactionLimit = "5 minutes"

const withSummary = (notice: CompactionNotice, entry: string | undefined) => (binding: Binding) =>
  notice._tag === "Finished" && notice.compaction.summary && entry && binding.cursor
    ? { ...binding, summary: { text: notice.compaction.summary, entry } }
    : binding

/** A session's compactions: those that are asked for, and those that the runtime starts by itself. */
export const makeCompactions = Effect.fnUntraced(function* (
  seatOf: (conversation: Conversation) => Effect.Effect<Seat, never, Scope.Scope>,
  keepSeat: (conversation: Conversation) => Effect.Effect<void, never, Scope.Scope>,
) {
  const bindings = yield* Bindings
  const withProxy = Effect.provideService(ByokProxy, yield* ByokProxy)
  const fork = yield* FiberSet.makeRuntime()

  /** Stores the summaries, and tells the caller. `claim` serves while the caller has it; after that a claim of our own. */
  const reportCompactions = (live: LiveSession, { conversation, onCompaction }: SessionRequest, claim?: Claim) => {
    live.onCompaction = (notice, entry) => {
      const change = withSummary(notice, entry)
      if (claim) claim.update(change)
      else
        fork(
          Effect.scoped(Effect.map(bindings.claim(conversation), (later) => later.update(change))).pipe(
            Effect.ignoreLogged,
          ),
        )
      if (onCompaction) fork(onCompaction(notice))
    }
  }

  /** A compaction that outlasts its turn keeps the runtime, the seat and the route, but not the reply waiting. */
  const release = Effect.fnUntraced(function* (live: LiveSession, request: SessionRequest) {
    live.holder = undefined
    live.onCompaction = undefined
    if (!live.compacting) return
    reportCompactions(live, request)
    const { done } = live.compacting
    const scope = yield* Scope.make()
    yield* Scope.extend(
      Effect.all([request.lease.retain, keepSeat(request.conversation), holdRoute(live, request)]),
      scope,
    )
    fork(
      Effect.raceFirst(Deferred.await(done), live.runtime.lost).pipe(
        Effect.timeoutOption(compactionLimit),
        Effect.ensuring(Scope.close(scope, Exit.void)),
      ),
    )
  })

  const compact: typeof Sessions.Service.compact = Effect.fn("Sessions.compact")(
    function* (request, { instructions, unlessJustCompacted }) {
      const { claim, lease } = request
      const none = new SessionUnavailable({
        reason: "no-session",
        detail: "this conversation has no session to compact.",
      })
      const bound = claim.get().session
      if (bound?.fingerprint !== fingerprintOf(request)) return yield* none

      const seat = yield* seatOf(request.conversation)
      const kept =
        seat.live?.runtime === lease.runtime && seat.live.lastMessage === bound.lastMessage ? seat.live : undefined
      const background = kept?.compacting ? yield* Deferred.await(kept.compacting.done) : kept?.justCompacted
      if (background && unlessJustCompacted) return background

      // Interrupted, the compaction would go on unseen.
      yield* Effect.addFinalizer((exit) =>
        Exit.isInterrupted(exit) ? retire(seat, claim, lease.runtime) : Effect.void,
      )
      // Until a turn has resolved `auto`, the runtime refuses to compact for want of a model.
      const setup = request.setup.model === "auto" ? { ...request.setup, model: bound.model ?? "auto" } : request.setup
      const opened = kept?.sdk
        ? { live: kept, sdk: kept.sdk }
        : yield* withProxy(resume(seat, { ...request, setup }, bound))
      if (!opened) return yield* retire(seat, claim, lease.runtime).pipe(Effect.zipRight(none))
      const { live, sdk } = opened

      yield* holdRoute(live, request)
      yield* Effect.addFinalizer(() => release(live, request))
      live.entry ??= claim.get().seen[0]
      live.justCompacted = undefined
      reportCompactions(live, request, claim)
      yield* sdk.compact(instructions).pipe(Effect.catchTag("SdkRefused", explain))
      const compaction = live.compacting ? yield* Deferred.await(live.compacting.done) : live.justCompacted
      return (
        compaction ??
        (yield* new SessionUnavailable({ reason: "refused", detail: "the compaction did not succeed. Try again." }))
      )
    },
    Effect.scoped,
    Effect.timeoutFail({
      duration: compactionLimit,
      onTimeout: () =>
        new SessionUnavailable({ reason: "refused", detail: `the compaction took over ${compactionLimit}.` }),
    }),
  )

  return { reportCompactions, release, compact }
})
