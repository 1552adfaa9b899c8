import { randomUUID } from "node:crypto"

/** Runs an agent as another plugin would, with any of the host's parameters. Gives what `onAgentToolResult` was told. */
export const registerRun = (api) =>
  api.registerGatewayMethod("lab.run", async ({ params, respond }) => {
    const config = api.runtime.config.current()
    const results = []
    await api.runtime.agent.runEmbeddedAgent({
      config,
      agentId: "main",
      runId: randomUUID(),
      sessionId: randomUUID(),
      sessionKey: `agent:main:${randomUUID()}`,
      workspaceDir: api.runtime.agent.resolveAgentWorkspaceDir(config, "main"),
      senderIsOwner: true,
      timeoutMs: 120_000,
      onAgentToolResult: (result) => results.push(result),
      ...params,
    })
    respond(true, { results })
  })
