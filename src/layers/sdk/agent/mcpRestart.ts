import type { CopilotSession } from "@github/copilot-sdk"

/** The runtime goes on calling a server that has died, and lists it as connected. */
export const restartDeadServers = async ({ rpc }: CopilotSession): Promise<void> => {
  const { servers } = await rpc.mcp.list()
  const revive = (serverName: string) =>
    rpc.mcp.listTools({ serverName }).catch(() => rpc.mcp.restartServer({ serverName }))
  await Promise.allSettled(servers.filter(({ status }) => status === "connected").map(({ name }) => revive(name)))
}
