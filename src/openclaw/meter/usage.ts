import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { quota } from "../../attempt/account.ts"
import { homeDirOf, subscriptionOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import type { Host } from "../host/Host.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { read } from "./ledger.ts"
import { periodOf, usageOf, usageText } from "./usageReport.ts"

export interface UsageParams {
  readonly config: OpenClawConfig
  /** The agent whose account is asked about. */
  readonly agentId: string
  /** The agents whose turns are counted. */
  readonly agentIds: ReadonlyArray<string>
  readonly json: boolean
  readonly inChat?: boolean
  readonly authProfileId?: string | undefined
}

/** The output of `openclaw copilot usage`. If GitHub does not answer, it still has our own count. */
export const reportUsage = Effect.fnUntraced(function* (params: UsageParams, host: Host, plugin: PluginConfig) {
  const { config, agentIds, json } = params
  const asked = yield* subscriptionOf(params, host, plugin).pipe(
    Effect.flatMap(quota),
    withAccountTimeout,
    Effect.result,
  )
  const [account, accountError] = [
    Result.getOrUndefined(asked),
    Result.isFailure(asked) ? asked.failure.message : undefined,
  ]
  const now = new Date(yield* Clock.currentTimeMillis)
  const period = periodOf(account?.resetsAt, now)
  // Two agents may be given one folder.
  const agents = new Map(agentIds.map((agentId) => [homeDirOf({ config, agentId }, plugin), agentId]))
  const lines = yield* Effect.forEach(agents, ([home, agent]) =>
    Effect.map(read(home, period.from), (found) => found.map((line) => ({ ...line, agent }))),
  )
  const usage = usageOf(lines.flat(), account, period, now)
  return json
    ? JSON.stringify({ ...usage, accountError }, (_, value: unknown) => value ?? null, 2)
    : usageText(usage, accountError, params.inChat)
})
