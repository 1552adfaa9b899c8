import * as Effect from "effect/Effect"
import {
  type AnyAgentTool,
  applyEmbeddedAttemptToolsAllow,
  embeddedAgentLog,
  getChannelAgentToolMeta,
  getPluginToolMeta,
  isAgentToolReplaySafe,
  resolveEmbeddedAttemptToolConstructionPlan,
  supportsModelTools,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { createAgentHarnessToolSurfaceRuntime } from "openclaw/plugin-sdk/agent-harness-tool-runtime"
import { flawOf, type Tool } from "../../domain/Tool.ts"
import { defined } from "../host/defined.ts"
import { Refused } from "../host/Host.ts"
import { type HostTurn, isRawRun } from "../turn/HostTurn.ts"
import type { Presenter } from "../turn/presenter.ts"
import { clientToolsOf } from "./client.ts"
import { toCoreTool, executeNested } from "./execute.ts"
import { openMcpTools } from "./mcp.ts"
import { policyContextOf, mustOfferMessageTool, toolOptionsOf, sideChatParamsOf } from "./options.ts"

export interface Offer {
  readonly tools: ReadonlyArray<Tool>
  /** All that the model can call, directly or through tool search. */
  readonly names: ReadonlySet<string>
  /** The list of the tools behind tool search. */
  readonly directory: string | undefined
  /** The allowlist of a hook, if one gave any. */
  readonly narrowedTo: Array<string> | undefined
}

export interface Surface {
  /** The tools for the model. A hook may narrow them. */
  readonly offer: (toolsAllow?: Array<string>) => Offer
  /** The model calls tools from scripts. */
  readonly codeMode: boolean
}

const toolSearchControls = ["tool_search", "tool_search_code", "tool_describe", "tool_call"]
/** In code mode `exec` runs a script, and the shell is one of the tools that the script may call. */
const codeModeControls = ["exec", "wait"]

/** A run that recovers from a restart gets only tools that can safely run twice. */
const isRestartSafe = (tool: AnyAgentTool) => {
  const meta = getPluginToolMeta(tool)
  return meta ? !meta.mcp && meta.replaySafe === true : !getChannelAgentToolMeta(tool) && isAgentToolReplaySafe(tool)
}

/** Leaves out any tool with a flawed definition. Otherwise one plugin's bad tool would fail every turn. */
const usable = (tools: ReadonlyArray<AnyAgentTool>) => {
  const names = new Set<string>()
  return tools.filter((tool) => {
    const flaw = flawOf(tool, names)
    if (flaw) embeddedAgentLog.warn(`[copilot] The tool ${JSON.stringify(tool.name)} is left out: ${flaw}.`)
    names.add(tool.name)
    return !flaw
  })
}

/** OpenClaw's tools for this turn. They carry its sender's authority, so they are built anew and end with the scope. */
export const openTools = Effect.fnUntraced(function* (turn: HostTurn, presenter: Presenter) {
  const { params, model, host, cwd } = turn
  const { createToolSurface } = params.hostCapabilities
  if (!createToolSurface)
    return yield* new Refused({
      message: "This OpenClaw cannot give tools to a plugin. Upgrade it to 2026.9.6 or later.",
    })

  const policyContext = policyContextOf(turn)
  const { config, agentId, sessionKey, sessionId, runId, runtimeToolAllowlist } = policyContext
  const { disableTools, toolsAllow, contextTokenBudget, codeModeOverride, scheduledToolPolicy } = params
  const [toolsEnabled, isRawModelRun, forceMessageTool] = [
    supportsModelTools(model),
    isRawRun(turn),
    mustOfferMessageTool(turn),
  ]
  const plan = resolveEmbeddedAttemptToolConstructionPlan(
    defined({ disableTools, isRawModelRun, toolsEnabled, toolsAllow: runtimeToolAllowlist }),
  )

  const ended = new AbortController()
  const abortSignal = AbortSignal.any([turn.signal, ended.signal])
  const cleanUps: Array<(reason: string) => unknown> = []
  yield* Effect.addFinalizer((exit) =>
    host.tell(() => {
      ended.abort()
      return Promise.all(cleanUps.map(async (cleanUp) => cleanUp(exit._tag === "Success" ? "completion" : "cancel")))
    }),
  )

  const runtime = yield* host.call(() =>
    createAgentHarnessToolSurfaceRuntime({
      ...defined({ config, agentId, sessionKey, sessionId, runId, runtimeToolAllowlist, disableTools, toolsAllow }),
      ...defined({
        contextTokenBudget,
        codeModeOverride,
        scheduledToolPolicy,
        forceCodeModeControls: params.forceCodeModeTools,
      }),
      ...sideChatParamsOf(turn),
      model,
      modelProvider: model.provider,
      modelId: model.id,
      modelToolsEnabled: toolsEnabled,
      isRawModelRun,
      forceMessageTool,
      abortSignal,
      // The runtime refuses a call to a tool that it was not given, so hidden tools go through `tool_call`.
      supportsDeferredToolCalls: false,
      executeTool: executeNested(turn),
    }),
  )
  cleanUps.push(runtime.cleanup)

  const { includeToolSearchControls, toolSearchCatalogRef, toolSearchCatalogExecutor } = runtime
  // The host fills these with the tools that a sub-agent, or a job made in this turn, may use.
  const inheritedAllowlists = {
    inheritedToolAllowlistRef: new Array<string>(),
    cronCreatorToolAllowlistRef: new Array<string>(),
  }
  const own = yield* host.call(() => {
    if (!plan.constructTools) return []
    const options = {
      ...policyContext,
      ...toolOptionsOf(turn),
      ...sideChatParamsOf(turn),
      ...inheritedAllowlists,
      ...defined({
        config: runtime.config,
        runtimeToolAllowlist: runtime.runtimeToolAllowlist,
        toolSearchCatalogRef,
        toolSearchCatalogExecutor,
      }),
      includeToolSearchControls,
      includeCoreTools: plan.includeCoreTools,
      toolConstructionPlan: plan.codingToolConstructionPlan,
      abortSignal,
      registerRunCleanup: (cleanUp: (reason: string) => unknown) => void cleanUps.push(cleanUp),
    }
    return applyEmbeddedAttemptToolsAllow(createToolSurface(options, { cwd }), runtime.runtimeToolAllowlist, {
      toolMeta: getPluginToolMeta,
    })
  })
  const mcp = plan.constructTools
    ? yield* openMcpTools(
        turn,
        own.map(({ name }) => name),
      )
    : []

  for (const list of Object.values(inheritedAllowlists)) if (list.length > 0) list.push(...mcp.map(({ name }) => name))

  const { promptToolPolicy } = yield* host.call(() =>
    runtime.compactTools(
      [...own, ...mcp].filter((tool) => !params.forceRestartSafeTools || isRestartSafe(tool)),
      {
        hookContext: {
          config,
          agentId,
          sessionKey,
          sessionId,
          runId,
          cwd,
          channelId: params.currentChannelId,
          approvalReviewerDeviceId: params.approvalReviewerDeviceId,
          onToolOutcome: params.onToolOutcome,
          allocateToolOutcomeOrdinal: params.allocateToolOutcomeOrdinal,
        },
      },
    ),
  )
  const takesClientTools = toolsEnabled && !disableTools && !isRawModelRun && !params.forceRestartSafeTools
  const codeMode = runtime.codeModeControlsEnabled
  const dispatchers = [...toolSearchControls, ...(codeMode ? codeModeControls : [])]
  const taken = [...own, ...mcp].map(({ name }) => name)
  const clientTools = takesClientTools ? yield* clientToolsOf(turn, [...taken, ...dispatchers]) : []
  const offer = (allow?: Array<string>): Offer => {
    const offered = host.enter(() =>
      promptToolPolicy.apply(
        defined({ toolsAllow: allow, forceToolNames: forceMessageTool ? ["message"] : undefined }),
      ),
    )
    const tools = [...offered.tools, ...applyEmbeddedAttemptToolsAllow(clientTools, allow)]
    return {
      tools: usable(tools).map((tool) => toCoreTool(turn, tool, presenter, dispatchers.includes(tool.name))),
      names: new Set(offered.callableToolNames),
      directory: offered.toolSchemaDirectoryPrompt,
      narrowedTo: allow,
    }
  }
  const whole = offer()
  return { offer: (allow?: Array<string>) => (allow ? offer(allow) : whole), codeMode } satisfies Surface
})
