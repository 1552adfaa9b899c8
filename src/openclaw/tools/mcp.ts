import * as Effect from "effect/Effect"
import { channelOf } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { toolbox } from "../host/openclaw.ts"
import type { AnyAgentTool } from "../host/types.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { policyContextOf } from "./options.ts"

type Connected = { readonly tools: Array<AnyAgentTool>; readonly dispose: () => Promise<void> } | undefined

/** The tools of the configured MCP servers, for the scope. The host runs the servers, and applies its policy. */
export const openMcpTools = Effect.fnUntraced(function* (turn: HostTurn, takenNames: ReadonlyArray<string>) {
  const { params, host, workspace, cwd } = turn
  const { sessionId, sessionKey, agentId, agentDir, config: cfg, toolOverrides, toolsAllow, sandbox } = params
  const request = defined({
    sessionId,
    sessionKey,
    agentId,
    agentDir,
    cfg,
    toolOverrides,
    toolsAllow,
    workspaceDir: workspace,
    manifestRegistry: params.preparedModelRuntime?.metadataSnapshot.manifestRegistry,
    requesterSenderId: params.senderId,
    agentAccountId: params.agentAccountId,
    messageChannel: channelOf(params),
    policyContext: { ...policyContextOf(turn), ...defined({ sandboxToolPolicy: sandbox?.tools }) },
    // That approval is Codex's own. As on the built-in runtime, `before_tool_call` decides.
    autoApproveCodexAppServerApprovals: true,
  })

  const connect = (materialize: () => Promise<Connected>) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.suspend(() => {
        const connecting = host.enter(materialize)
        // An abort does not wait for a slow server, which is let go whenever it answers.
        return Effect.addFinalizer(() =>
          Effect.sync(() => void connecting.then((connected) => connected?.dispose()).catch(() => undefined)),
        ).pipe(Effect.andThen(restore(host.call(() => connecting))))
      }),
    ).pipe(
      Effect.map((connected) => connected?.tools ?? []),
      Effect.catch((error) => Effect.as(Effect.logWarning(`The turn goes on without MCP tools: ${error.message}`), [])),
    )

  const shared = yield* connect(async () =>
    toolbox.sharedMcp?.({
      ...request,
      reservedToolNames: takenNames,
      retireSessionRuntimeAfterDispose: params.cleanupBundleMcpOnRunEnd === true,
    }),
  )
  const reservedToolNames = [...takenNames, ...shared.map(({ name }) => name)]
  const personal = params.senderId
    ? yield* connect(async () => toolbox.personalMcp?.({ ...request, reservedToolNames }))
    : []
  const tools = [...shared, ...personal]
  return tools.length > 0 ? yield* host.call(() => params.hostCapabilities.bindToolSurface(tools, { cwd })) : []
})
