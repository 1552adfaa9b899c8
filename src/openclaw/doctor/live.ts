import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { quotaAndModels } from "../../attempt/account.ts"
import { type ContextTier, findModel, howToEnable } from "../../domain/account/Model.ts"
import { isUsedUp, type Quota } from "../../domain/account/Quota.ts"
import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { subscriptionOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { signInCommand, usedUpFix } from "../host/failures.ts"
import type { Host } from "../host/Host.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { withAccountTimeout } from "../meter/accountTimeout.ts"
import { accountReport, priceOf, tiersOf } from "../meter/chatReport.ts"
import { type Check, fail, pass } from "./Check.ts"
import { subscriptionModelsOf } from "./routes.ts"
import { reportThis, tryTurn } from "./turn.ts"
import { probeWire } from "./wire.ts"

// The checks that ask GitHub. Their report names no token and no login, so that it can go into a bug report.

type Answers = Effect.Success<ReturnType<typeof quotaAndModels>>

const planCheck = ({ plan = "unnamed", unit }: Quota) =>
  unit
    ? pass("plan", `${plan}, billed in ${unit === "credits" ? "AI credits" : "premium requests"}`)
    : fail("plan", `${plan}, but GitHub's answer has no quota that we can read`, reportThis)

const quotaCheck = (quota: Quota) => {
  const detail = accountReport(quota).join("; ").replace("Account: ", "")
  return isUsedUp(quota) ? fail("quota", detail, usedUpFix(quota)) : pass("quota", detail)
}

const modelCheck = (id: string, [{ unit }, listed, whyHidden]: Answers, tier: ContextTier | undefined) => {
  const name = `account model ${id}`
  const model = findModel(listed, id)
  const usable = listed.filter(({ disabled }) => !disabled).map((each) => each.id)
  if (id === "*") return pass("account models", usable.join(", "))
  if (!model) return fail(name, whyHidden(id) ?? "the account does not have it", `Use one of: ${usable.join(", ")}.`)
  if (model.disabled) return fail(name, "disabled by policy", howToEnable)
  return pass(name, [priceOf(model, unit), ...tiersOf(model, unit, tier)].join("; "))
}

export interface LiveParams {
  readonly config: OpenClawConfig
  readonly agentId: string
  readonly turn: boolean
}

export const checkLive = Effect.fnUntraced(function* (params: LiveParams, host: Host, plugin: PluginConfig) {
  const routed = subscriptionModelsOf(params.config, params.agentId, plugin.model)
  if (routed.length === 0) return [pass("github", "not asked, because no github-copilot model runs on copilot")]

  const found = yield* Effect.result(subscriptionOf(params, host, plugin))
  if (Result.isFailure(found)) return [fail("token", "not sent", found.failure.message)]
  const input = found.success
  const asked = yield* Effect.result(withAccountTimeout(quotaAndModels(input)))
  if (Result.isFailure(asked)) {
    const { failure } = asked
    return failure instanceof ModelCallFailed && failure.advice
      ? [fail("token", failure.detail, failure.advice)]
      : [fail("token", failure.message, `Check the network, or sign in again: ${signInCommand}`)]
  }

  const [account, listed] = asked.success
  const checks: Array<Check> = [
    pass("token", "GitHub accepts it"),
    planCheck(account),
    ...(account.unit ? [quotaCheck(account)] : []),
    ...routed.map((id) => modelCheck(id, asked.success, plugin.contextTier)),
  ]
  const model = routed.find((id) => findModel(listed, id)?.disabled === false) ?? "auto"
  if (!params.turn) return checks
  return [...checks, ...(yield* tryTurn({ ...input, model })), ...(yield* probeWire(input, listed, account.unit))]
})
