// An MCP server over stdio with the tools that its argument lists. Each answers with its name and its arguments.
import { createInterface } from "node:readline"

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "any", version: "1" },
  }),
  "tools/list": () => ({ tools: JSON.parse(process.argv[2]) }),
  "tools/call": ({ name, arguments: given }) => ({
    content: [{ type: "text", text: `${name} ${JSON.stringify(given)}` }],
  }),
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }))
}
