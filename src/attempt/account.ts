import * as Effect from "effect/Effect"
import { type HomeInput, type Identity, sessionToken } from "../domain/account/Identity.ts"
import { type ListedModel, withAuto } from "../domain/account/Model.ts"
import type { Quota } from "../domain/account/Quota.ts"
import { explainRefusal } from "../domain/failure/refusedAccount.ts"
import type { AppAccount } from "../domain/turn/Attempt.ts"
import { Auth } from "../services/Auth.ts"
import { ClientPool } from "../services/ClientPool.ts"
import type { Runtime, RuntimeLost, SdkRefused } from "../services/CopilotSdk.ts"
import { Lifetime } from "../services/Lifetime.ts"
import { unlessStalled } from "../waits/timeLimit.ts"
import { signIn } from "./signIn.ts"

export type SubscriptionInput<R = never> = Omit<AppAccount<R>, "endpoint">

/** For work on stored conversations, which needs no credential. */
export const homeOf = Effect.fnUntraced(function* (input: HomeInput) {
  return (yield* (yield* Auth).resolve({ ...input, credential: { useLoggedInUser: true } })).home
})

/** The runtime that an attempt with this input would use. Leasing it ahead of time spares the attempt its start. */
export const leaseRuntime = Effect.fnUntraced(function* (input: AppAccount) {
  const identity = (yield* signIn(input)).identity()
  const { runtime } = yield* (yield* ClientPool).lease(identity)
  return { identity, runtime }
})

/** A runtime asks GitHub about an account once in its life, so the question goes to a new one. */
const ask = Effect.fnUntraced(
  function* <A, R>(
    input: SubscriptionInput<R>,
    question: (runtime: Runtime, identity: Identity) => Effect.Effect<A, SdkRefused | RuntimeLost>,
  ) {
    const account = yield* signIn({ ...input, endpoint: undefined })
    return yield* Effect.gen(function* () {
      const identity = account.identity()
      return yield* question(yield* (yield* ClientPool).fresh(identity), identity).pipe(
        Effect.catchTag("SdkRefused", (refusal) => Effect.fail(explainRefusal(identity, refusal))),
        unlessStalled,
      )
    }).pipe(Effect.scoped, account.withRenewal)
  },
  (asking) => Effect.flatMap(Lifetime, (lifetime) => lifetime.within(asking)),
)

/** The quota as this runtime last read it. */
export const readQuota = (runtime: Runtime, identity: Identity) => runtime.quota(sessionToken(identity))

/** The quota as GitHub has it now, or else `known`. */
export const renewQuota = (runtime: Runtime, identity: Identity, known: Quota): Effect.Effect<Quota> =>
  runtime.currentQuota(sessionToken(identity)).pipe(
    Effect.timeout("4 seconds"),
    Effect.catch(({ message }) => Effect.as(Effect.logDebug(`The plan was not read again: ${message}`), known)),
  )

/** The runtime does not pass on what a seat has taken from its pool. */
const readWholeQuota = (runtime: Runtime, identity: Identity) =>
  Effect.flatMap(readQuota(runtime, identity), (known) =>
    known.pool ? renewQuota(runtime, identity, known) : Effect.succeed(known),
  )

/** The account's plan, and how much of its allowance is used, as GitHub has it now. */
export const quota = Effect.fn("quota")(<R = never>(input: SubscriptionInput<R> = {}) => ask(input, readWholeQuota))

const listModels = Effect.fnUntraced(function* (runtime: Runtime, identity: Identity) {
  const usable = (yield* runtime.models(sessionToken(identity))).map((model): ListedModel => ({
    ...model,
    disabled: false,
  }))
  // Only this list has the prices of cached input, and the models that a policy has disabled.
  const current = yield* runtime.currentModels(sessionToken(identity))
  return withAuto([...usable.filter(({ id }) => id === "auto"), ...current.filter(({ id }) => id !== "auto")])
})

/** The account's models with their prices, as GitHub has them now. */
export const models = Effect.fn("models")(<R = never>(input: SubscriptionInput<R> = {}) => ask(input, listModels))

/** Both answers, for the price of one runtime, and why it leaves out a model that GitHub lists. */
export const quotaAndModels = Effect.fn("quotaAndModels")((input: SubscriptionInput) =>
  ask(input, (runtime, identity) =>
    Effect.all([readWholeQuota(runtime, identity), listModels(runtime, identity)], { concurrency: 2 }).pipe(
      Effect.map((both) => [...both, (id: string) => runtime.whyHidden(sessionToken(identity), id)] as const),
    ),
  ),
)
