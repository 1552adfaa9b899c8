import * as Effect from "effect/Effect"
import { quota } from "../../attempt/account.ts"
import { needsSetUp } from "../../domain/failure/classify.ts"
import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import type { AttemptInput, ModelInput } from "../../domain/turn/Attempt.ts"
import type { Charge } from "../../domain/turn/Charge.ts"
import { hasOtherAccount } from "../account/profiles.ts"
import { withAccountTimeout } from "../meter/accountTimeout.ts"
import type { Kind } from "../meter/LedgerLine.ts"
import { kindOf, ledgerFor } from "../meter/record.ts"
import { keepDailyBudget, keepReserve } from "../meter/reserve.ts"
import { Warnings } from "../meter/Warnings.ts"
import { all } from "./Fact.ts"
import type { HostTurn } from "./HostTurn.ts"

/** Gives the turn's account with an `onCharge` that books each model call under `kind`, by default the turn's own. */
export type Metered = (kind?: Kind) => ModelInput & Pick<AttemptInput, "onCharge" | "creditsLeft">

/** Refuses a background turn that would spend the reserve, or pass its budget. Any other turn has its model calls written to the ledger. */
export const openMeter = Effect.fnUntraced(function* (turn: HostTurn, account: ModelInput) {
  const { params, plugin, facts, record } = turn
  const ownKind = kindOf(params)
  yield* keepReserve(account, params, plugin.reservePercent)
  const creditsLeft = yield* keepDailyBudget(turn, account)
  const inLedger = yield* ledgerFor(account, params)

  yield* Effect.addFinalizer(() => {
    const last = all(facts, "Charged").at(-1)?.charge
    // A turn with no model call gets a ledger line too, or `/copilot` would show the turn before as the last one.
    if (!last) return inLedger(ownKind)()
    if (!last.billed) return Effect.void
    return Effect.flatMap(Warnings, (warnings) => warnings.afterTurn({ params, plugin }, account, last.quota))
  })

  const metered: Metered = (kind = ownKind) => ({
    ...account,
    creditsLeft,
    onCharge: (charge: Charge) => {
      record({ _tag: "Charged", charge, isOverhead: charge.summary || kind !== ownKind })
      return inLedger(kind)(charge, all(facts, "SetUp")[0]?.setup)
    },
  })
  return metered
})

/** GitHub has refused the turn for its quota. Only the account can say why, and so what helps. */
const quotaAfterRefusal = Effect.fnUntraced(function* (turn: HostTurn, account: ModelInput) {
  const current = yield* withAccountTimeout(quota(account)).pipe(Effect.orElseSucceed(() => undefined))
  if (current) yield* (yield* Warnings).afterTurn(turn, account, current)
  return current
})

/** Notes a subscription that lacks the allowance, the model or the set-up for this turn, with no other account to take over. */
export const noteIfOnlyAccount = (turn: HostTurn, account: ModelInput) =>
  Effect.fnUntraced(function* (error: unknown) {
    const { params, plugin, host, record } = turn
    const lacks =
      error instanceof ModelCallFailed &&
      (error.reason === "quota" || error.reason === "model-unavailable" || needsSetUp(error))
    if (account.endpoint || !lacks) return
    const current = error.reason === "quota" ? yield* quotaAfterRefusal(turn, account) : undefined
    const paying = plugin.useLoggedInUser ? undefined : account.credential?.profile
    const hasOther = host.call(async () => paying !== undefined && hasOtherAccount(params, paying.id))
    if (!(yield* Effect.orElseSucceed(hasOther, () => false))) record({ _tag: "OnlyAccount", quota: current })
  })
