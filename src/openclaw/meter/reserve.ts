import * as Effect from "effect/Effect"
import { models, quota } from "../../attempt/account.ts"
import { modelOf } from "../../attempt/setup.ts"
import type { ModelInput } from "../../domain/Attempt.ts"
import { costsNothing, findModel } from "../../domain/Model.ts"
import { Refused } from "../host/Host.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { isBackground, type Run } from "./record.ts"

const wouldTakeFromReserve = Effect.fnUntraced(function* (account: ModelInput, reservePercent: number) {
  const { allowance, unit } = yield* quota(account)
  if (!allowance || 100 * allowance.left > reservePercent * allowance.allowed) return false
  const model = findModel(yield* models(account), modelOf(account))
  return !model || !costsNothing(model, unit)
})

/** Refuses a turn that no person is waiting for, once only the reserve is left. The host then tries the fallback. */
export const keepReserve = Effect.fnUntraced(function* (account: ModelInput, run: Run, reservePercent = 0) {
  if (reservePercent === 0 || account.endpoint || !isBackground(run)) return
  const refused = yield* withAccountTimeout(wouldTakeFromReserve(account, reservePercent)).pipe(
    Effect.catchAll(({ message }) =>
      Effect.as(Effect.logWarning(`The reserve could not be checked: ${message}`), false),
    ),
  )
  if (!refused) return
  // Words such as "credits" or "quota" would have the host take this for a billing failure, and say so instead.
  yield* new Refused({
    message: `This background turn did not run, because the last ${reservePercent}% of the Copilot allowance is kept for people. Give it a fallback model, or lower reservePercent.`,
  })
})
