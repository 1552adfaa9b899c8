// OpenClaw exports these modules without declarations. This is as much of each as we use; the host tests hold it true.

declare module "openclaw/plugin-sdk/session-transcript-runtime" {
  import type { AgentMessage } from "openclaw/plugin-sdk/agent-harness-runtime"
  import type { OpenClawConfig } from "openclaw/plugin-sdk/plugin-entry"

  export interface Target {
    agentId: string
    sessionId: string
    sessionKey: string
    storePath?: string
    config?: OpenClawConfig
  }
  export type Anchor = Record<"agentId" | "sessionId" | "sessionKey" | "storePath" | "entryId", string>
  export interface Appended {
    appended: boolean
    messageId: string
    message: AgentMessage
    anchor?: Anchor
  }
  export function readSessionTranscriptEvents(target: Target): Promise<Array<unknown>>
  export function readSessionTranscriptVisibleMessageDelta(
    params: Target & { cursor?: string; maxMessages: number; maxBytes: number },
  ): Promise<
    | { kind: "page"; cursor: string; hasMore: boolean; entries: Array<{ entryId: string; message: unknown }> }
    | { kind: "reset" | "missing" | "unavailable" }
  >
  export function appendSessionTranscriptMessagesByIdentity(
    params: Target & { messages: Array<{ idempotencyLookup: "scan"; message: AgentMessage }> },
  ): Promise<Array<Appended>>
  export function publishSessionTranscriptUpdateByIdentity(
    params: Target & { update?: { message: AgentMessage; messageId: string; runId: string } },
  ): Promise<void>
  export function appendAssistantMirrorMessageByIdentity(params: Target & { text: string }): Promise<{ ok: boolean }>
  export function appendSessionYieldContext(
    params: Target & { message: string; assertCurrent: () => void },
  ): Promise<void>
}

declare module "openclaw/plugin-sdk/agent-sessions" {
  import type { AgentMessage } from "openclaw/plugin-sdk/agent-harness-runtime"
  import type { Target } from "openclaw/plugin-sdk/session-transcript-runtime"

  interface Manager {
    appendCustomEntry: (type: string) => string
    appendCustomEntryAsync?: (type: string) => Promise<string>
  }
  export const SessionManager: { openAsync: (target: Target) => Promise<Manager> }
  export function buildSessionContext(events: Array<unknown>): { messages: Array<AgentMessage> }
}

declare module "openclaw/plugin-sdk/text-utility-runtime" {
  export function resolveLiveToolResultMaxChars(params: { contextWindowTokens: number }): number
  export function sliceToolResultTextToBudget(text: string, maxChars: number): string
}

declare module "openclaw/plugin-sdk/tts-runtime" {
  import type { OpenClawConfig } from "openclaw/plugin-sdk/plugin-entry"

  export function buildTtsSystemPromptHint(
    config: OpenClawConfig,
    agentId: string | undefined,
    options: { messageToolOnly: boolean },
  ): string | undefined
}

declare module "openclaw/plugin-sdk/fetch-runtime" {
  export function shouldUseEnvHttpProxyForUrl(url: string): boolean
}

declare module "openclaw/plugin-sdk/provider-http" {
  import type { getModelProviderRequestTransport } from "openclaw/plugin-sdk/agent-harness-runtime"
  import type { fetchWithSsrFGuard } from "openclaw/plugin-sdk/ssrf-runtime"

  type Request = ReturnType<typeof getModelProviderRequestTransport>

  export function inspectTlsCertificateError(error: unknown): object | null
  export function sanitizeConfiguredModelProviderRequest(configured: object | undefined): Request
  export function resolveProviderHttpRequestConfig(params: {
    provider: string
    api: string
    baseUrl: string
    request: Request
  }): Pick<Parameters<typeof fetchWithSsrFGuard>[0], "dispatcherPolicy">
}

declare module "openclaw/plugin-sdk/llm" {
  import type { AnyAgentTool } from "openclaw/plugin-sdk/agent-harness-runtime"

  export function validateToolArguments(
    tool: AnyAgentTool,
    call: { id: string; name: string; arguments: unknown },
  ): unknown
}

declare module "openclaw/plugin-sdk/codex-mcp-projection" {
  import type {
    AnyAgentTool,
    materializeRequesterScopedMcpToolsForHarnessRun,
  } from "openclaw/plugin-sdk/agent-harness-runtime"

  export function materializeStaticMcpToolsForHarnessRun(
    params: Parameters<typeof materializeRequesterScopedMcpToolsForHarnessRun>[0] & {
      retireSessionRuntimeAfterDispose?: boolean
    },
  ): Promise<{ tools: Array<AnyAgentTool>; dispose: () => Promise<void> }>
}

declare module "openclaw/plugin-sdk/agent-harness-tool-runtime" {
  import type {
    AgentHarnessAttemptParamsV2 as Params,
    AgentHarnessAttemptResult,
    AnyAgentTool,
  } from "openclaw/plugin-sdk/agent-harness-runtime"

  type Options = Required<Parameters<NonNullable<Params["hostCapabilities"]["createToolSurface"]>>[0]>

  type Executor = Options["toolSearchCatalogExecutor"]

  export interface OfferedTools {
    tools: Array<AnyAgentTool>
    toolSchemaDirectoryPrompt: string | undefined
    callableToolNames: Array<string>
  }
  export function createAgentHarnessToolSurfaceRuntime(
    params: Partial<
      Pick<Params, "config" | "agentId" | "sessionKey" | "sessionId" | "runId" | "toolsAllow" | "disableTools">
    > &
      Partial<Pick<Params, "contextTokenBudget" | "codeModeOverride" | "scheduledToolPolicy">> & {
        model: Partial<Params["model"]>
        modelProvider: string
        modelId: string
        modelToolsEnabled: boolean
        isRawModelRun: boolean
        forceMessageTool: boolean
        forceCodeModeControls?: boolean
        runtimeToolAllowlist?: Array<string>
        supportsDeferredToolCalls: boolean
        abortSignal: AbortSignal
        executeTool: (call: Omit<Parameters<Executor>[0], "tool"> & { tool: AnyAgentTool }) => ReturnType<Executor>
      },
  ): Partial<
    Pick<Options, "config" | "runtimeToolAllowlist" | "toolSearchCatalogExecutor" | "toolSearchCatalogRef">
  > & {
    codeModeControlsEnabled: boolean
    includeToolSearchControls: boolean
    cleanup: () => void
    compactTools: (
      tools: Array<AnyAgentTool>,
      options: { hookContext: object },
    ) => {
      promptToolPolicy: {
        apply: (policy: { toolsAllow?: Array<string>; forceToolNames?: Array<string> }) => OfferedTools
      }
    }
  }
  export function normalizeAcceptedSessionSpawnResult(
    result: unknown,
  ): NonNullable<AgentHarnessAttemptResult["acceptedSessionSpawns"]>[number] | null
  export function acknowledgeInternalToolResult(result: unknown): void
}
