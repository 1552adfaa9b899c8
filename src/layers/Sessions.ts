import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import { type Conversation, emptyBinding, withoutSession } from "../domain/Binding.ts"
import { decide, type Plan } from "../domain/Continuity.ts"
import { digest } from "../domain/digest.ts"
import { classify, stalled } from "../domain/Failure.ts"
import { rebuilds } from "../domain/metrics.ts"
import { Bindings, type Claim } from "../services/Bindings.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { ClientPool } from "../services/ClientPool.ts"
import { type HeldSession, type SessionRequest, Sessions, type TurnRequest } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { makeCompactions } from "./sessions/compactions.ts"
import { sweep } from "./sessions/LiveSession.ts"
import { explain, fingerprintOf, holdRoute, rebuild, resume, retire, type Seat, vacate } from "./sessions/Seat.ts"
import { keyOf } from "./shared/files.ts"
import { makeLeases } from "./shared/Leases.ts"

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

  const { reportCompactions, release, compact } = yield* makeCompactions(seatOf, (conversation) =>
    seats.retain(keyOf(conversation)),
  )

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
