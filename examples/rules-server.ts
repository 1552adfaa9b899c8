// A stand-in for a team's own MCP server, for review.ts. Its one tool gives the team's rules.
import { createInterface } from "node:readline"

const rules = { name: "rules", description: "The team's rules for code.", inputSchema: { type: "object" } }

const results: Record<string, object> = {
  initialize: {
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "team", version: "1" },
  },
  "tools/list": { tools: [rules] },
  "tools/call": { content: [{ type: "text", text: "Never call eval. Keep secrets out of the source." }] },
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }))
}
