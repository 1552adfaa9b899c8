import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import { withoutSession } from "../../domain/Binding.ts"
import { digest } from "../../domain/digest.ts"
import { endpointKey } from "../../domain/Endpoint.ts"
import { classify } from "../../domain/Failure.ts"
import { identityKey, sessionToken } from "../../domain/Identity.ts"
import { decodeSignal, messageIdOf } from "../../domain/Signal.ts"
import type { Claim } from "../../services/Bindings.ts"
import { ByokProxy } from "../../services/ByokProxy.ts"
import type { Runtime, SdkRefused, SessionSpec } from "../../services/CopilotSdk.ts"
import { type SessionRequest, SessionUnavailable, type TurnRequest } from "../../services/Sessions.ts"
import { callbacksOf, close, type LiveSession, sweep } from "./LiveSession.ts"

/** A conversation's place among the live sessions. Only the holder of its claim changes it. */
export interface Seat {
  live?: LiveSession | undefined
}

type Request = SessionRequest & Partial<Pick<TurnRequest, "hooks">>

export const fingerprintOf = ({ identity, endpoint, setup }: SessionRequest): string =>
  digest(identityKey(identity), setup.model, endpoint && endpointKey(endpoint))

/** GitHub is asked about the token when a session opens, so a refusal may be the account's and not the session's. */
export const explain = ({ message }: SdkRefused) => {
  const failure = classify({ message })
  return Effect.fail(
    failure.reason === "auth" ? failure : new SessionUnavailable({ reason: "refused", detail: message }),
  )
}

export const holdRoute = (live: LiveSession, { endpoint }: SessionRequest) =>
  endpoint && live.route ? live.route.hold(endpoint) : Effect.void

export const vacate = (seat: Seat): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { live } = seat
    seat.live = undefined
    return live ? close(live) : Effect.void
  })

/** Gives up the conversation's SDK session, and deletes whatever `runtime` can of the sessions before it. */
export const retire = Effect.fnUntraced(function* (seat: Seat, claim: Claim, runtime: Runtime) {
  const open = seat.live ? [seat.live.id] : []
  claim.update(withoutSession)
  yield* vacate(seat)
  const litter = yield* sweep(runtime, [...new Set([...claim.get().litter, ...open])])
  claim.update((binding) => ({ ...binding, litter }))
}, Effect.uninterruptible)

const occupy = Effect.fnUntraced(function* (seat: Seat, { lease, endpoint }: Request, id: string) {
  const scope = yield* Scope.make()
  const route = endpoint && (yield* Scope.extend((yield* ByokProxy).open(endpoint), scope))
  const live: LiveSession = { id, runtime: lease.runtime, route, scope, setup: "", lastMessage: "" }
  seat.live = live
  return live
}, Effect.uninterruptible)

const specFor = (live: LiveSession, { setup, identity, hooks }: Request): SessionSpec => ({
  ...setup,
  ...callbacksOf(live),
  id: live.id,
  token: sessionToken(identity),
  provider: live.route?.provider,
  hooks,
})

/** Starts an empty session in place of whatever there was. */
export const rebuild = Effect.fnUntraced(function* (seat: Seat, request: Request) {
  const { claim, lease } = request
  yield* retire(seat, claim, lease.runtime)
  const live = yield* occupy(seat, request, randomUUID())
  // Litter until a turn has ended well on it, so that not even a crash leaves files that nothing points to.
  claim.update((binding) => ({ ...binding, server: lease.server, litter: [...binding.litter, live.id] }))
  yield* claim.save
  live.sdk = yield* lease.runtime.create(specFor(live, request))
  return { live, sdk: live.sdk }
})

/** Opens the bound session, or gives the live one a new config. Undefined if it is not as the binding describes it. */
export const resume = Effect.fnUntraced(
  function* (seat: Seat, request: Request, bound: { readonly id: string; readonly lastMessage: string }) {
    const { runtime } = request.lease
    if (seat.live?.id !== bound.id || seat.live.runtime !== runtime) {
      const earlier = seat.live
      yield* vacate(seat)
      if (earlier && earlier.id !== bound.id) yield* sweep(runtime, [earlier.id])
    }
    const live = seat.live ?? (yield* occupy(seat, request, bound.id))
    // The old handle is dropped, not disconnected: that would close the session for the new one too.
    live.sdk = yield* runtime.resume(specFor(live, request))
    // The runtime resumes a torn event log without complaint, as a shorter conversation.
    live.lastMessage ||=
      (yield* live.sdk.events).flatMap((event) => messageIdOf(decodeSignal(event)) ?? []).at(-1) ?? ""
    return live.lastMessage === bound.lastMessage ? { live, sdk: live.sdk } : undefined
  },
  Effect.catchTag("SdkRefused", (error) => Effect.as(Effect.logDebug(`Cannot resume: ${error.message}`), undefined)),
)
