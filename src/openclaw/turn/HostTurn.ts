import * as Exit from "effect/Exit"
import type * as Redacted from "effect/Redacted"
import type { AttemptInput } from "../../domain/turn/Attempt.ts"
import type { ModelOverride, PluginConfig } from "../config.ts"
import type { Host } from "../host/Host.ts"
import type { AgentHarnessAttemptParamsV2, AgentMessage } from "../host/types.ts"
import { attemptModel, type HostModel, withModelOverride } from "../models/endpoint.ts"
import { type Fact, type Facts, has } from "./Fact.ts"
import { inheritFromEarlierAttempt } from "./rerun.ts"

/** The host's attempt parameters, and what a caller may add to them. */
export type CopilotAttemptParams = Omit<AgentHarnessAttemptParamsV2, "model"> &
  Pick<
    AttemptInput,
    | "copilotHome"
    | "reasoningEffort"
    | "infiniteSessionConfig"
    | "hooksConfig"
    | "permissionPolicy"
    | "enableSessionTelemetry"
  > & {
    readonly model?: AgentHarnessAttemptParamsV2["model"] | ModelOverride
    readonly useLoggedInUser?: boolean
    readonly gitHubToken?: string | Redacted.Redacted
    readonly profileId?: string
    readonly profileVersion?: string
  }

export type Recorder = NonNullable<AgentHarnessAttemptParamsV2["userTurnTranscriptRecorder"]>

export interface HostTurn {
  readonly params: Omit<CopilotAttemptParams, "model">
  readonly model: HostModel
  readonly host: Host
  readonly plugin: PluginConfig
  /** Where the tools work: in a sandbox without write access, that is the sandbox's own copy. */
  readonly workspace: string
  readonly cwd: string
  /** What has happened so far. It is kept outside the attempt's Effect, because an aborted turn has a result too. */
  readonly facts: Facts
  readonly record: (...facts: Facts) => void
  /** The host's recorder for each message that was sent mid-turn. */
  readonly steered: Map<string, Recorder | undefined>
  /** An earlier attempt may have left a part of this turn in the transcript. */
  readonly isRerun: boolean
  /** Its tool calls are shown to no one. */
  readonly hidesToolCalls?: boolean
  readonly abort: () => void
  readonly signal: AbortSignal
}

export const openTurn = (given: CopilotAttemptParams, host: Host, plugin: PluginConfig): HostTurn => {
  const { params, isRerun, facts: inherited } = inheritFromEarlierAttempt(given)
  const { sandbox, workspaceDir, abortSignal, model } = params
  const workspace = sandbox?.enabled && sandbox.workspaceAccess !== "rw" ? sandbox.workspaceDir : workspaceDir
  const stop = new AbortController()
  const facts: Array<Fact> = [...inherited]
  return {
    params,
    host,
    plugin,
    model: withModelOverride(params.config, attemptModel(params, model), plugin.model),
    workspace,
    cwd: sandbox?.enabled ? workspace : (params.cwd ?? workspace),
    steered: new Map(),
    isRerun,
    abort: () => stop.abort(),
    signal: abortSignal ? AbortSignal.any([abortSignal, stop.signal]) : stop.signal,
    facts,
    record: (...added) => void facts.push(...added),
  }
}

/** A bare model probe: no instructions, no tools and no history. */
export const isRawRun = ({ params }: HostTurn): boolean => params.modelRun === true || params.promptMode === "none"

/** The attempt has the run's own prompt, which an earlier one may have begun to answer. */
export const repeatsPrompt = ({ isRerun, params }: HostTurn): boolean => isRerun && !params.skipPreparedUserTurnMessage

/** The transcript's entry for the run's prompt, once the host has stored it. */
export const promptEntryOf = ({ params }: HostTurn): string | undefined =>
  params.userTurnTranscriptRecorder?.getAdmissionReceipt()?.entryId

/** The user's message as the host stores it. An attempt that has the host's nudge for a prompt has none. */
export const storedPromptOf = ({
  params: { userTurnTranscriptRecorder: recorder, skipPreparedUserTurnMessage },
}: HostTurn): Extract<AgentMessage, { role: "user" }> | undefined =>
  skipPreparedUserTurnMessage ? undefined : (recorder?.getPersistedMessage?.() ?? recorder?.message)

export const contextWindowOf = ({ params, model }: HostTurn): number | undefined =>
  params.contextTokenBudget ?? model.contextWindow

/** Whether the host may start another attempt after this end. It does not after a stop. */
export const mayBeTriedAgain = ({ facts }: HostTurn, exit: Exit.Exit<unknown, unknown>): boolean =>
  Exit.isFailure(exit) && (!Exit.hasInterrupts(exit) || has(facts, "PermissionsChanged"))
