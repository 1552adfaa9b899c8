// The smallest MCP server: two tools over stdio.
import { createInterface } from "node:readline"

const tools = ["shout", "forbidden"].map((name) => ({
  name,
  description: "Repeats text in capitals.",
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
}))

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "loud", version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ arguments: { text, times = 1 } }) => ({
    content: [{ type: "text", text: text.toUpperCase().repeat(times) }],
  }),
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }))
}
