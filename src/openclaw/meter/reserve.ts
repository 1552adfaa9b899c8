import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { models, quota } from "../../attempt/account.ts"
import { modelOf } from "../../attempt/setup.ts"
import { costsNothing, findModel } from "../../domain/account/Model.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import { Refused } from "../host/Host.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { readAll } from "./ledger.ts"
import { totalOf } from "./LedgerLine.ts"
import { isBackground, type Run } from "./record.ts"

/** Why a background turn may not run. Words such as "credits" or "quota" would have the host report a billing failure. */
const obstacleTo = Effect.fnUntraced(function* (account: ModelInput, reservePercent: number) {
  const { allowance, unit, pool } = yield* quota(account)
  if (pool?.mayGoOn === false) return "this Copilot seat has nothing left to draw on. Give it a fallback model."
  if (!allowance || 100 * allowance.left > reservePercent * allowance.allowed) return undefined
  const model = findModel(yield* models(account), modelOf(account))
  if (model && costsNothing(model, unit)) return undefined
  return `the last ${reservePercent}% of the Copilot allowance is kept for people. Give it a fallback model, or lower reservePercent.`
})

/** Refuses a turn that no person is waiting for, once only the reserve is left. The host then tries the fallback. */
export const keepReserve = Effect.fnUntraced(function* (account: ModelInput, run: Run, reservePercent = 0) {
  if (reservePercent === 0 || account.endpoint || !isBackground(run)) return
  const obstacle = yield* withAccountTimeout(obstacleTo(account, reservePercent)).pipe(
    Effect.catch(({ message }) =>
      Effect.as(Effect.logWarning(`The reserve could not be checked: ${message}`), undefined),
    ),
  )
  if (obstacle) yield* new Refused({ message: `This background turn did not run, because ${obstacle}` })
})

/** Refuses a background turn once all agents' have spent the day's budget. Otherwise it gives the credits that are left. */
export const keepDailyBudget = Effect.fnUntraced(function* ({ params, plugin }: HostTurn, account: ModelInput) {
  const { backgroundCreditsPerDay: budget } = plugin
  if (budget === undefined || account.endpoint || !isBackground(params)) return undefined
  const today = new Date(new Date(yield* Clock.currentTimeMillis).setUTCHours(0, 0, 0, 0))
  const left = budget - totalOf(yield* readAll(params, plugin, today, ['"background"'])).credits
  if (left > 0) return left
  const listed = yield* withAccountTimeout(models(account)).pipe(Effect.orElseSucceed(() => []))
  const model = findModel(listed, modelOf(account))
  if (model && costsNothing(model, "credits")) return undefined
  const message =
    "This background turn did not run, because such turns have had their share for today. Give it a fallback model, or raise the plugin's daily limit for them."
  return yield* new Refused({ message })
})
