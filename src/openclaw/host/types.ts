import type * as Harness from "openclaw/plugin-sdk/agent-harness-runtime"
import type { createAgentHarnessToolSurfaceRuntime } from "openclaw/plugin-sdk/agent-harness-tool-runtime"

// The host's types, as OpenClaw 2026.9.6 declares them. Importing this file loads nothing of the host.

export type {
  AgentHarnessAttemptParamsV2,
  AgentHarnessAttemptResult,
  AgentHarnessCompactParams,
  AgentHarnessCompactResult,
  AgentHarnessModelCatalogParams,
  AgentHarnessResetParams,
  AgentHarnessSupport,
  AgentHarnessSupportContext,
  AgentHarnessV2,
  AgentMessage,
  AnyAgentTool,
  OpenClawAgentToolResult,
} from "openclaw/plugin-sdk/agent-harness-runtime"
export type { OpenClawConfig, OpenClawPluginApi, PluginCommandContext } from "openclaw/plugin-sdk/plugin-entry"
export type { Anchor, Appended, Target } from "openclaw/plugin-sdk/session-transcript-runtime"

type Params = Harness.AgentHarnessAttemptParamsV2

/** What lets the host stop, steer and answer a running turn. */
export type RunHandle = Parameters<typeof Harness.setActiveEmbeddedRun>[1]

export type HookContext = Parameters<typeof Harness.runAgentHarnessLlmInputHook>[0]["ctx"]

export type HookChannelParams = Parameters<typeof Harness.buildAgentHookContextChannelFields>[0]

export type ProviderRequest = NonNullable<ReturnType<typeof Harness.getModelProviderRequestTransport>>

export type ToolOptions = Parameters<NonNullable<Params["hostCapabilities"]["createToolSurface"]>>[0]

export type NestedToolRunner = Parameters<typeof createAgentHarnessToolSurfaceRuntime>[0]["executeTool"]
