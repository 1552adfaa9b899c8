import type * as Effect from "effect/Effect"
import type { CompactionNotice } from "../../domain/turn/Attempt.ts"
import { defined } from "./defined.ts"
import type { Host } from "./Host.ts"
import { hooks } from "./openclaw.ts"
import type { AgentHarnessAttemptParamsV2, HookChannelParams, HookContext } from "./types.ts"

type HookParams = Pick<AgentHarnessAttemptParamsV2, "sessionId" | "sessionFile" | "workspaceDir" | "modelId"> &
  Partial<Pick<AgentHarnessAttemptParamsV2, "runId" | "jobId" | "agentId" | "sessionKey" | "provider" | "config">> &
  Partial<Pick<AgentHarnessAttemptParamsV2, "contextTokenBudget" | "inputProvenance" | "channelContext">> &
  HookChannelParams & { readonly trigger?: string }

/** What other plugins' hooks are told about the run. */
export const hookContextOf = (params: HookParams): HookContext => {
  const { runId, jobId, agentId, sessionKey, sessionId, workspaceDir, modelId, trigger, config } = params
  const { contextTokenBudget, inputProvenance, channelContext, provider: modelProviderId } = params
  return {
    ...defined({
      runId,
      jobId,
      agentId,
      sessionKey,
      sessionId,
      workspaceDir,
      modelId,
      modelProviderId,
      trigger,
      config,
    }),
    ...defined({ contextTokenBudget, inputProvenance, channelContext }),
    ...hooks.channelFields(params),
  }
}

export const compactionHooks =
  (params: HookParams, host: Host) =>
  (notice: CompactionNotice): Effect.Effect<void> =>
    host.tell(() => {
      const event = { sessionFile: params.sessionFile, ctx: hookContextOf(params) }
      return notice._tag === "Started"
        ? hooks.beforeCompaction?.(event)
        : hooks.afterCompaction?.({ ...event, compactedCount: notice.compaction.messagesRemoved })
    })
