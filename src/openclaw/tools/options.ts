import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { posix } from "node:path"
import { isSubagentKey } from "../host/conventions.ts"
import { defined, type Loose } from "../host/defined.ts"
import { toolbox } from "../host/openclaw.ts"
import type { ToolOptions } from "../host/types.ts"
import { has } from "../turn/Fact.ts"
import { contextWindowOf, type HostTurn } from "../turn/HostTurn.ts"

const decodeUndeclared = Schema.decodeUnknownOption(
  Schema.Struct({
    /** The one session that the run's tools may read. */
    sessionReadScopeKey: Schema.optionalKey(Schema.UndefinedOr(Schema.String)),
    disableToolSearch: Schema.optionalKey(Schema.UndefinedOr(Schema.Boolean)),
  }),
)

/** What the host passes for its side chat, though its type for an attempt leaves it out. */
export const sideChatParamsOf = ({ params }: HostTurn) => defined({ ...Option.getOrThrow(decodeUndeclared(params)) })

export const mustOfferMessageTool = ({ params }: HostTurn): boolean =>
  params.forceMessageTool === true || params.sourceReplyDeliveryMode === "message_tool_only"

/**
 * Who is asking, where, and on which model. The host's tool policy reads it; with a field missing, tools silently
 * vanish.
 */
export const policyContextOf = (turn: HostTurn): ToolOptions => {
  const { params, model, workspace, cwd } = turn
  const {
    config,
    agentId,
    agentDir,
    sessionId,
    runId,
    messageChannel,
    skillsSnapshot,
    workspaceDir,
    sandbox = null,
  } = params
  return defined({
    ...toolbox.runContext({ ...params, model, forceMessageTool: mustOfferMessageTool(turn) }),
    config,
    agentId,
    agentDir,
    sessionId,
    runId,
    messageChannel,
    skillsSnapshot,
    cwd,
    sessionKey: params.sandboxSessionKey ?? params.sessionKey ?? sessionId,
    runSessionKey: params.sessionKey ?? sessionId,
    messageProvider: params.messageProvider ?? messageChannel,
    workspaceDir: workspace,
    // A sub-agent starts from the agent's own workspace, and not from a project or a sandbox's copy.
    spawnWorkspaceDir:
      cwd !== workspace || (sandbox?.enabled && sandbox.workspaceAccess !== "rw") ? workspaceDir : undefined,
    modelProvider: model.provider,
    modelId: model.id,
    modelApi: model.api,
    modelBaseUrl: model.baseUrl,
    modelContextWindowTokens: contextWindowOf(turn),
    modelHasVision: model.input?.includes("image") ?? false,
    inputProvenance: params.inputProvenance,
    trustedInternalHandoff: params.trustedInternalHandoff,
  } satisfies Loose<ToolOptions>)
}

/** In a sandbox the model may call an attachment `file_1.jpg` or `file_1`. A name that fits two of them stands for none. */
const pathsByShortName = (media: HostTurn["params"]["media"] = []): Map<string, string> => {
  const named = media.flatMap(({ staged, path = "" }) => {
    const name = staged && /^media\/inbound\/openclaw-staged-[\w-]+\/input-(file_[^/\\]+)$/.exec(path)?.[1]
    return name ? [name, posix.parse(name).name].map((short) => [short, path] as const) : []
  })
  return new Map(named.filter(([short, path]) => named.every((other) => other[0] !== short || other[1] === path)))
}

/** The rest of what the host's tools are built from. */
export const toolOptionsOf = ({ params, model, facts, record, workspace }: HostTurn): ToolOptions => {
  const { config, permissionMode, onToolResult, messageChannel } = params
  return defined({
    sandbox: params.sandbox,
    stagedMediaPaths: pathsByShortName(params.media),
    policyAgentId: params.sandboxAgentId,
    exec: { ...params.execOverrides, ...defined({ config, elevated: params.bashElevated }) },
    sessionPermissionPolicy: permissionMode && { root: params.sessionRoot ?? workspace, mode: permissionMode },
    requireWorkspaceOnly: params.requireWorkspaceOnly,
    requireExplicitMessageTarget: params.requireExplicitMessageTarget ?? isSubagentKey(params.sessionKey),
    modelCompat: model.compat,
    authProfileStore: params.toolAuthProfileStore ?? params.authProfileStore,
    preparedModelRuntime: params.preparedModelRuntime,
    // Without this, a sub-agent would get tools that this run is denied.
    inheritRuntimeToolAllowlist: true,
    skillWorkshop: defined({
      env: params.skillWorkshopProposalEnv,
      origin: params.skillWorkshopOrigin,
      proposalOnly: params.skillWorkshopProposalOnly,
      updateProposals: params.skillWorkshopUpdateProposals,
      autonomousCapture: params.skillWorkshopAutonomousCapture,
      proposalMutationBudget: params.skillWorkshopProposalMutationBudget,
      proposalRevision: params.skillWorkshopProposalRevision,
      libraryAuthoring: params.skillLibraryAuthoring,
    }),
    channelContext: params.channelContext,
    inboundEventKind: params.currentInboundEventKind,
    conversationRecall: params.conversationRecall,
    allowGatewaySubagentBinding: params.allowGatewaySubagentBinding,
    delegationCapability: params.delegationCapability,
    githubPublicationAvailable: params.githubPublicationAvailable,
    oneShotCliRun: params.oneShotCliRun,
    webSearchEnabled: params.toolOverrides?.webSearch !== false,
    disableMessageTool: params.disableMessageTool,
    forceMessageTool: params.forceMessageTool,
    enableHeartbeatTool: params.enableHeartbeatTool,
    forceHeartbeatTool: params.forceHeartbeatTool,
    onToolOutcome: params.onToolOutcome,
    isTurnTainted: () => params.isTurnTainted?.() === true || has(facts, "Tainted"),
    sessionConfigSource: params.oneShotCliRun ? "pinned" : "runtime",
    allocateToolOutcomeOrdinal: params.allocateToolOutcomeOrdinal,
    questionPrompt: onToolResult && defined({ send: onToolResult, messageChannel }),
    onYield: (message: string, acknowledgment?: string) => record({ _tag: "Yielded", message, acknowledgment }),
  } satisfies Loose<ToolOptions>)
}
