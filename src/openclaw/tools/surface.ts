import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { flawOf, type Tool } from "../../domain/turn/Tool.ts"
import { toolBuilderOf } from "../host/capabilities.ts"
import { toolSearchControls } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { log, results, toolbox } from "../host/openclaw.ts"
import type { AnyAgentTool } from "../host/types.ts"
import { type HostTurn, isRawRun } from "../turn/HostTurn.ts"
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

/** In code mode `exec` runs a script, and the shell is one of the tools that the script may call. */
const codeModeControls = ["exec", "wait"]

const takesNoTools = Schema.is(Schema.Struct({ supportsTools: Schema.Literal(false) }))

/** A run that recovers from a restart gets only tools that can safely run twice. */
const isRestartSafe = (tool: AnyAgentTool) => {
  const meta = toolbox.pluginOf(tool)
  return meta ? !meta.mcp && meta.replaySafe === true : !toolbox.channelOf(tool) && results.isToolSafeToRepeat?.(tool)
}

/** Leaves out any tool with a flawed definition. Otherwise one plugin's bad tool would fail every turn. */
const usable = (tools: ReadonlyArray<AnyAgentTool>) => {
  const names = new Set<string>()
  return tools.filter((tool) => {
    const flaw = flawOf(tool, names)
    if (flaw) log.warn(`[copilot] The tool ${JSON.stringify(tool.name)} is left out: ${flaw}.`)
    names.add(tool.name)
    return !flaw
  })
}

/** OpenClaw's tools for this turn. They carry its sender's authority, so they are built anew and end with the scope. */
export const openTools = Effect.fnUntraced(function* (turn: HostTurn) {
  const { params, model, host, cwd } = turn
  const buildTools = yield* toolBuilderOf(params.hostCapabilities)
  const policyContext = policyContextOf(turn)
  const { config, agentId, sessionKey, sessionId, runId, runtimeToolAllowlist } = policyContext
  const { disableTools, toolsAllow, contextTokenBudget, codeModeOverride, scheduledToolPolicy } = params
  const [toolsEnabled, isRawModelRun, forceMessageTool] = [
    !takesNoTools(model.compat),
    isRawRun(turn),
    mustOfferMessageTool(turn),
  ]
  const plan = toolbox.plan(defined({ disableTools, isRawModelRun, toolsEnabled, toolsAllow: runtimeToolAllowlist }))

  const ended = new AbortController()
  const abortSignal = AbortSignal.any([turn.signal, ended.signal])
  const cleanUps: Array<(reason: string) => unknown> = []
  yield* Effect.addFinalizer((exit) =>
    host.tell(() => {
      ended.abort()
      return Promise.all(cleanUps.map(async (cleanUp) => cleanUp(exit._tag === "Success" ? "completion" : "cancel")))
    }),
  )

  const runtime = yield* host.call(async () =>
    toolbox.open({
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
      // The runtime refuses a call to a tool that it was not given, so hidden tools go through tool search.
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
  const own = yield* host.call(async () => {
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
    return toolbox.narrow(await buildTools(options, { cwd }), runtime.runtimeToolAllowlist, {
      toolMeta: toolbox.pluginOf,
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
  const scriptControls = codeMode ? codeModeControls : []
  const taken = [...own, ...mcp].map(({ name }) => name)
  const clientTools = takesClientTools ? yield* clientToolsOf(turn, [...taken, ...scriptControls]) : []
  // A name that this host does not use for its controls is free for anyone's tool, which the policy must still check.
  const isDispatcher = (tool: AnyAgentTool) =>
    [...toolSearchControls, ...scriptControls].includes(tool.name) &&
    !(toolbox.pluginOf(tool) || toolbox.channelOf(tool) || clientTools.includes(tool))
  const offer = (allow?: Array<string>): Offer => {
    const offered = host.enter(() =>
      promptToolPolicy.apply(
        defined({ toolsAllow: allow, forceToolNames: forceMessageTool ? ["message"] : undefined }),
      ),
    )
    const tools = [...offered.tools, ...toolbox.narrow(clientTools, allow)]
    return {
      tools: usable(tools).map((tool) => toCoreTool(turn, tool, isDispatcher(tool))),
      names: new Set(offered.callableToolNames),
      directory: offered.toolSchemaDirectoryPrompt,
      narrowedTo: allow,
    }
  }
  const whole = offer()
  return { offer: (allow?: Array<string>) => (allow ? offer(allow) : whole), codeMode } satisfies Surface
})
