import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { modelOf } from "../../attempt/setup.ts"
import { digest } from "../../domain/digest.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import type { Charge } from "../../domain/turn/Charge.ts"
import { Auth } from "../../services/Auth.ts"
import { isCronKey, isSubagentKey } from "../host/conventions.ts"
import type { AgentHarnessAttemptParamsV2 } from "../host/types.ts"
import { append } from "./ledger.ts"
import type { Kind, LedgerLine } from "./LedgerLine.ts"

export type Run = {
  readonly [Name in "runId" | "sessionKey" | "spawnedBy"]?: AgentHarnessAttemptParamsV2[Name] | undefined
} & { readonly trigger?: string | undefined }

export const hashOf = (id: string): string => digest(id).slice(0, 16)

export const kindOf = ({ trigger, sessionKey }: Run): Kind => {
  if (trigger === "heartbeat" || trigger === "cron" || trigger === "memory") return trigger
  if (isSubagentKey(sessionKey)) return "sub-agent"
  // A wake for a finished command or the like, which is a heartbeat on 2026.9.6.
  if (trigger === "event") return "heartbeat"
  return trigger !== "user" && isCronKey(sessionKey) ? "cron" : "chat"
}

/** Whether the run is one that no person waits for: a heartbeat, a cron job or a cron job's sub-agent. */
export const isBackground = (run: Run): boolean =>
  ["heartbeat", "cron"].includes(kindOf(run)) || (kindOf(run) === "sub-agent" && isCronKey(run.spawnedBy))

/**
 * Makes the `onCharge` that puts a run's model calls in its agent's ledger. Given no charge, it notes a run that made
 * none.
 */
export const ledgerFor = Effect.fnUntraced(function* (account: ModelInput, run: Run) {
  const { home } = yield* (yield* Auth).resolve(account)
  const { runId = randomUUID(), sessionKey, spawnedBy } = run
  const about = {
    turn: hashOf(runId),
    chat: sessionKey && hashOf(sessionKey),
    parent: spawnedBy ? hashOf(spawnedBy) : undefined,
    background: isBackground(run) || undefined,
    byok: account.endpoint && true,
    auto: (!account.endpoint && modelOf(account).toLowerCase() === "auto") || undefined,
  }
  return (kind: Kind) => (charge?: Charge, setup?: LedgerLine["setup"]) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const { model = modelOf(account), usage, promptLimit, billed, summary, cacheMinutes } = charge ?? {}
      const what = { kind: summary ? "compaction" : kind, model, usage, promptLimit, billed, cacheMinutes, setup }
      return append(home, { v: 1, at: new Date(now), ...about, ...what })
    })
})
