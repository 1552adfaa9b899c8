import type { CopilotSession, MCPServerConfig } from "@github/copilot-sdk"
import { shortDigest } from "../../../domain/digest.ts"

/*
 * The runtime names an MCP tool `server-tool`, with a dash for each odd character. Of two tools that so get one name it
 * keeps one, even at the cost of one of ours, and says nothing. A server's key is all that we can change. So a tool that
 * has lost or taken a name is served by a second instance of its server, under another key.
 */

export interface Servers {
  readonly mcpServers: Record<string, MCPServerConfig>
  /** The caller's key for each that we have made up. */
  readonly keys: ReadonlyMap<string, string>
}

/** Undefined if every tool has a name of its own already. */
export const withNamesApart = async (
  { rpc }: CopilotSession,
  servers: Servers["mcpServers"],
  ours: ReadonlyArray<{ readonly name: string }>,
): Promise<Servers | undefined> => {
  const { tools: named } = await rpc.tools.getCurrentMetadata()
  const offered = named?.filter(({ name }) => !ours.some((tool) => tool.name === name)) ?? []
  const [mcpServers, keys] = [{ ...servers }, new Map<string, string>()]
  for (const [serverName, server] of Object.entries(servers)) {
    // A server that has not started fails the turn by its own event.
    const { tools: all } = await rpc.mcp.listTools({ serverName }).catch(() => ({ tools: [] }))
    const wanted = all
      .filter(({ name, ui }) => server.tools?.some((each) => each === "*" || each === name) && !ui?.visibility)
      .map(({ name }) => name)
    const lost = wanted.filter(
      (name) => !offered.some((tool) => tool.mcpServerName === serverName && tool.mcpToolName === name),
    )
    if (lost.length > 0) mcpServers[serverName] = { ...server, tools: wanted.filter((name) => !lost.includes(name)) }
    for (const name of lost) {
      // Tools share an instance, unless their names may meet there too.
      const alike = lost.filter((other) => other.replace(/\W/g, "-") === name.replace(/\W/g, "-"))
      const key = `${serverName}_${shortDigest(serverName, alike.indexOf(name)).slice(0, 4)}`
      mcpServers[key] = { ...server, tools: [...(keys.has(key) ? (mcpServers[key]?.tools ?? []) : []), name] }
      keys.set(key, serverName)
    }
  }
  return keys.size > 0 ? { mcpServers, keys } : undefined
}
