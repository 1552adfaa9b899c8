import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Scope from "effect/Scope"
import type { CompactionNotice } from "../domain/Attempt.ts"
import { type Binding, type Conversation, emptyBinding, withoutSession } from "../domain/Binding.ts"
import { decide, type Plan } from "../domain/Continuity.ts"
import { digest } from "../domain/digest.ts"
import { classify, stalled } from "../domain/Failure.ts"
import { rebuilds } from "../domain/metrics.ts"
import { Bindings, type Claim } from "../services/Bindings.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { ClientPool } from "../services/ClientPool.ts"
import type { SdkRefused } from "../services/CopilotSdk.ts"
import {
  type HeldSession,
  type SessionRequest,
  Sessions,
  SessionUnavailable,
  type TurnRequest,
} from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { type LiveSession, sweep } from "./sessions/LiveSession.ts"
import { fingerprintOf, rebuild, resume, retire, type Seat, vacate } from "./sessions/Seat.ts"
import { keyOf } from "./shared/files.ts"
import { makeLeases } from "./shared/Leases.ts"

const compactionLimit = "5 minutes"

/** GitHub is asked about the token when a session opens, so a refusal may be the account's and not the session's. */
const explain = ({ message }: SdkRefused) => {
  const failure = classify({ message })
  return Effect.fail(
    failure.reason === "auth" ? failure : new SessionUnavailable({ reason: "refused", detail: message }),
  )
}

const withSummary = (notice: CompactionNotice, entry: string | undefined) => (binding: Binding) =>
  notice._tag === "Finished" && notice.compaction.summary && entry && binding.cursor
    ? { ...binding, summary: { text: notice.compaction.summary, entry } }
    : binding

const make = Effect.gen(function* () {
  const settings = yield* Settings
  const bindings = yield* Bindings
  const pool = yield* ClientPool
  const withProxy = Effect.provideService(ByokProxy, yield* ByokProxy)
  const seats = yield* makeLeases<Seat, never>({
    capacity: settings.maxLiveSessions,
    idleTime: Duration.seconds(settings.idleTimeoutSeconds),
    isUsable: () => true,
  })
  const fork = yield* FiberSet.makeRuntime()

  // Another process may have moved the conversation on. It could not delete a session that we had open.
  const leave = Effect.fnUntraced(function* (conversation: Conversation, seat: Seat) {
    const { live } = seat
    yield* vacate(seat)
    if (live && (yield* bindings.peek(conversation)).session?.id !== live.id) yield* sweep(live.runtime, [live.id])
  })

  const seatOf = (conversation: Conversation) =>
    seats.lease(
      keyOf(conversation),
      Effect.acquireRelease(
        Effect.sync((): Seat => ({})),
        (seat) => leave(conversation, seat),
      ),
    )

  const holdRoute = (live: LiveSession, { endpoint }: SessionRequest) =>
    endpoint && live.route ? live.route.hold(endpoint) : Effect.void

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
      Effect.all([request.lease.retain, seats.retain(keyOf(request.conversation)), holdRoute(live, request)]),
      scope,
    )
    fork(
      Effect.raceFirst(Deferred.await(done), live.runtime.lost).pipe(
        Effect.timeoutOption(compactionLimit),
        Effect.ensuring(Scope.close(scope, Exit.void)),
      ),
    )
  })

  /** By home, the sessions of a dead runtime that no binding will ever point to. */
  const strays = new Map<string, ReadonlyArray<string>>()
  const addStrays = (home: string, ids: ReadonlyArray<string>) =>
    ids.length > 0 && strays.set(home, [...(strays.get(home) ?? []), ...ids])
  const sweepStrays = ({ conversation: { home }, lease }: SessionRequest) =>
    Effect.suspend(() => {
      const ids = strays.get(home) ?? []
      strays.delete(home)
      return Effect.map(sweep(lease.runtime, ids), (left) => addStrays(home, left))
    })

  const open = Effect.fnUntraced(
    function* (seat: Seat, request: TurnRequest, plan: Plan) {
      yield* sweepStrays(request)
      const resumed = plan._tag === "Rebuild" ? undefined : yield* resume(seat, request, plan)
      if (resumed) return { plan, ...resumed }
      const reason = plan._tag === "Rebuild" ? plan.reason : "damaged"
      yield* Metric.increment(Metric.tagged(rebuilds, "reason", reason))
      return { plan: { _tag: "Rebuild", reason } as const, ...(yield* rebuild(seat, request)) }
    },
    withProxy,
    Effect.catchTag("SdkRefused", explain),
    Effect.timeoutFail({
      duration: Duration.seconds(settings.stallTimeoutSeconds),
      onTimeout: () => stalled(settings.stallTimeoutSeconds),
    }),
  )

  const hold = Effect.fn("Sessions.hold")(function* (request: TurnRequest) {
    const { claim, lease, setup, missed, fits } = request
    const seat = yield* seatOf(request.conversation)
    // A turn that does not end well leaves its session in a state that we cannot know, with events still to come.
    let settled = false
    yield* Effect.addFinalizer(() =>
      settled
        ? Effect.void
        : Effect.tap(
            retire(seat, claim, lease.runtime),
            () => claim.durable || addStrays(request.conversation.home, claim.get().litter),
          ),
    )

    // A live resume can change the reasoning effort, but cannot remove it.
    const identity = {
      fingerprint: fingerprintOf(request),
      variant: digest(request.historyEpoch, !setup.reasoningEffort),
    }
    const wanted = { ...identity, setup: digest(setup) }
    const current = seat.live?.runtime === lease.runtime && seat.live.hooks === request.hooks ? seat.live : undefined
    const decided = decide({ bound: claim.get().session, wanted, live: current, missed, fits })
    const { plan, live, sdk } =
      decided._tag === "Reuse" && current?.sdk
        ? { plan: decided, live: current, sdk: current.sdk }
        : yield* open(seat, request, decided)
    yield* Effect.annotateCurrentSpan("copilot.plan", plan._tag)

    yield* holdRoute(live, request)
    yield* Effect.addFinalizer(() => (settled ? release(live, request) : Effect.void))
    Object.assign(live, { setup: wanted.setup, hooks: request.hooks, entry: request.entry })
    reportCompactions(live, request, claim)

    return {
      plan,
      attend: (holder) => void (live.holder = holder),
      send: (message) => sdk.send(message).pipe(Effect.catchTag("SdkRefused", (error) => classify(error))),
      lastRefusal: () => live.route?.lastRefusal(),
      settle: Effect.sync(() => {
        if (!claim.durable) return
        settled = true
        claim.update((binding) => ({
          ...binding,
          session: { id: live.id, ...identity, lastMessage: live.lastMessage, model: live.model },
          litter: binding.litter.filter((id) => id !== live.id),
        }))
      }),
    } satisfies HeldSession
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

  const forget = Effect.fn("Sessions.forget")(
    function* (conversation: Conversation, claim: Claim) {
      claim.update((binding) => ({ ...emptyBinding, server: binding.server, litter: withoutSession(binding).litter }))
      const seat = seats.peek(keyOf(conversation)) ?? {}
      if (seat.live) yield* retire(seat, claim, seat.live.runtime)
      if (claim.get().litter.length > 0) {
        // Deleting needs a runtime, but no credential.
        const nobody = { home: conversation.home, credential: { _tag: "None" }, githubHost: undefined } as const
        const { runtime } = yield* pool.lease(nobody, { conversation: conversation.id, server: claim.get().server })
        yield* retire(seat, claim, runtime)
      }
      claim.update(({ litter }) => ({ ...emptyBinding, litter }))
    },
    Effect.scoped,
    Effect.catchAll((error) => Effect.logWarning(`Could not delete a conversation's SDK state: ${error.message}`)),
  )

  return Sessions.of({ hold, compact, forget })
})

export const layer: Layer.Layer<Sessions, never, Bindings | ByokProxy | ClientPool | Settings> = Layer.scoped(
  Sessions,
  make,
)
