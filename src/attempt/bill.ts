import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import type { Identity } from "../domain/account/Identity.ts"
import { unknownQuota } from "../domain/account/Quota.ts"
import type { MeteredInput } from "../domain/turn/Attempt.ts"
import { addCost, type Charge, chargeOf, type Cost, noCost, suggestsNewPlan } from "../domain/turn/Charge.ts"
import type { Lease } from "../services/ClientPool.ts"
import { logCrash } from "../services/log.ts"
import type { Meter } from "../services/Sessions.ts"
import { bounded } from "../waits/bounded.ts"
import { readQuota, renewQuota } from "./account.ts"

/** What a turn or a compaction has cost so far, over all its sessions and tries. */
export interface Bill {
  /** What a session reports each model call to. It goes on working after the turn, for a summary in the background. */
  readonly meterFor: (lease: Lease, identity: Identity) => Effect.Effect<Meter>
  readonly cost: () => Cost
  /** For what an earlier run of the turn has cost. */
  readonly add: (cost: Cost) => void
}

/** Says whether the plan counts credits or premium requests. The turn runs even if the runtime cannot say. */
const accountOf = ({ runtime }: Lease, identity: Identity) =>
  readQuota(runtime, identity).pipe(
    Effect.timeout("5 seconds"),
    Effect.orElseSucceed(() => unknownQuota),
  )

type SoFar = { readonly cost?: Cost; readonly replaySafe?: boolean }

/** Only some errors have fields for how far their turn had got. Where one is raised, that is not known. */
export const withSoFar = <E extends object>(error: E, soFar: SoFar): E => {
  const fields: unknown = Reflect.get(error.constructor, "fields")
  const known = Object.entries(soFar).filter(([name]) => Predicate.hasProperty(fields, name))
  return Object.assign(error, Object.fromEntries(known))
}

/** Runs `work` with a bill. However it ends, `onCharge` has heard of each call, and a failure carries the cost. */
export const withBill = Effect.fnUntraced(function* <A, E extends object, R, ChargeR>(
  { onCharge, endpoint }: MeteredInput<ChargeR>,
  work: (bill: Bill) => Effect.Effect<A, E, R>,
) {
  // No scope owns these fibers: a call is paid for even if its turn has been stopped.
  const fork = Effect.runForkWith(yield* Effect.context<ChargeR>())
  const telling = new Set<Fiber.Fiber<void>>()
  let cost = noCost
  const add = (more: Cost) => void (cost = addCost(cost, more))

  const tell = (charge: Effect.Effect<Charge>) => {
    if (!onCharge) return
    const fiber = fork(Effect.flatMap(charge, onCharge).pipe(Effect.catchCause(logCrash("onCharge"))))
    telling.add(fiber)
    fiber.addObserver(() => telling.delete(fiber))
  }

  const meterFor: Bill["meterFor"] = Effect.fnUntraced(function* (lease, identity) {
    let account = endpoint ? undefined : yield* accountOf(lease, identity)
    let renewal: Fiber.Fiber<unknown> | undefined
    return (call) => {
      if (account && !renewal && suggestsNewPlan(call, account))
        renewal = fork(Effect.map(renewQuota(lease.runtime, identity, account), (current) => (account = current)))
      const charge = chargeOf(call, account)
      add(charge.cost)
      // The turn cannot wait to hear of a new plan. `onCharge` can, and so books even the first call in the right unit.
      tell(renewal ? Effect.map(Fiber.await(renewal), () => chargeOf(call, account)) : Effect.succeed(charge))
      return charge
    }
  })

  const allTold = Effect.suspend(() => (telling.size === 0 ? Effect.void : bounded(Fiber.awaitAll([...telling]))))
  return yield* work({ meterFor, cost: () => cost, add }).pipe(
    Effect.ensuring(allTold),
    Effect.mapError((error) => withSoFar(error, { cost })),
  )
})
