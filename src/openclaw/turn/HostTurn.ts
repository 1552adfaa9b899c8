import type * as Redacted from "effect/Redacted"
import type {
  AgentHarnessAttemptParamsV2,
  AgentHarnessAttemptResult,
  AgentMessage,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import type { AttemptInput } from "../../domain/Attempt.ts"
import { type AssistantRow, noUsage, type Usage } from "../../domain/Row.ts"
import type { ModelOverride, PluginConfig } from "../config.ts"
import { type HostModel, overridden } from "../endpoint.ts"
import type { Host } from "../host.ts"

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

/** The part of the host's result that is gathered while the turn runs. */
export type Facts = Omit<
  AgentHarnessAttemptResult & { terminal: unknown },
  | "terminal"
  | "sessionIdUsed"
  | "messagesSnapshot"
  | "assistantTexts"
  | "lastAssistant"
  | "cloudCodeAssistFormatError"
  | "replayMetadata"
> & {
  // The host reads these two, though its type for a plugin's result leaves them out.
  /** The turn's last row. Without it a context engine never hears of the turn. */
  contextEngineTerminalAnchor?: object
  /** Where each answer but the last ends, in a turn that took several messages. */
  answerSegments?: Array<{ readonly messageEnd: number }>
}

/** What has happened so far. It is kept outside the attempt's Effect, because an aborted turn has a result too. */
export interface Progress {
  readonly facts: Facts
  readonly replies: Array<AssistantRow>
  /** Read only if a hook or a context engine wants it. */
  history: Array<AgentMessage>
  /** What this turn has stored. */
  readonly messages: Array<AgentMessage>
  usage: Usage
  hadSideEffects: boolean
  timedOut: boolean
  /** What the model wants to be reminded of when it is woken after `sessions_yield`. */
  yieldMessage?: string
}

export interface HostTurn {
  readonly params: Omit<CopilotAttemptParams, "model">
  readonly model: HostModel
  readonly host: Host
  readonly plugin: PluginConfig
  /** Where the tools work: in a sandbox without write access, that is the sandbox's own copy. */
  readonly workspace: string
  readonly cwd: string
  readonly progress: Progress
  /** The host's recorder for each message that was sent mid-turn. */
  readonly steered: Map<string, Recorder | undefined>
  readonly abort: () => void
  readonly signal: AbortSignal
}

export const openTurn = (params: CopilotAttemptParams, host: Host, plugin: PluginConfig): HostTurn => {
  const { sandbox, workspaceDir, abortSignal, model } = params
  const workspace = sandbox?.enabled && sandbox.workspaceAccess !== "rw" ? sandbox.workspaceDir : workspaceDir
  const chosen =
    typeof model === "object" ? model : overridden({ provider: params.provider, id: params.modelId }, model)
  const stop = new AbortController()
  return {
    params,
    host,
    plugin,
    model: overridden(chosen, plugin.model),
    workspace,
    cwd: sandbox?.enabled ? workspace : (params.cwd ?? workspace),
    steered: new Map(),
    abort: () => stop.abort(),
    signal: abortSignal ? AbortSignal.any([abortSignal, stop.signal]) : stop.signal,
    progress: {
      replies: [],
      history: [],
      messages: [],
      usage: noUsage,
      hadSideEffects: false,
      timedOut: false,
      facts: {
        toolMetas: [],
        didSendViaMessagingTool: false,
        messagingToolSentTexts: [],
        messagingToolSentMediaUrls: [],
        messagingToolSentTargets: [],
        itemLifecycle: { startedCount: 0, completedCount: 0, activeCount: 0 },
      },
    },
  }
}

/** The texts that are meant as replies. What comes before a tool call is commentary. */
export const answersIn = (replies: ReadonlyArray<AssistantRow>): Array<string> =>
  replies.filter(({ text, toolCalls }) => text.trim() && toolCalls.length === 0).map(({ text }) => text)

/** A bare model probe: no instructions, no tools and no history. */
export const isRawRun = ({ params }: HostTurn): boolean => params.modelRun === true || params.promptMode === "none"
