import type { PermissionRequest } from "@github/copilot-sdk"
import * as Predicate from "effect/Predicate"
import type { ToolCall } from "../history/Row.ts"
import { type Agent, isShell, offers } from "./Agent.ts"

/** One thing that a call would do: to a path, a command line, a URL, or an MCP server by its name. */
export interface Access {
  readonly kind: "read" | "write" | "shell" | "url" | "mcp"
  readonly to: string
}

/** Undefined for a request that no rule can cover. */
export const accessAskedIn = (request: PermissionRequest): Access | undefined => {
  const { kind } = request
  if (kind === "read") return { kind, to: request.path }
  if (kind === "write") return { kind, to: request.fileName }
  if (kind === "shell") return { kind, to: request.fullCommandText }
  if (kind === "url") return { kind, to: request.url }
  return kind === "mcp" ? { kind, to: request.serverName } : undefined
}

const each = (kind: Access["kind"], given: unknown): Array<Access> =>
  [given]
    .flat()
    .filter(Predicate.isString)
    .map((to) => ({ kind, to }))

const filesInPatch = (patch: unknown) =>
  [...String(patch).matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)/gm)].map(([, path]) =>
    path?.trim(),
  )

/** The runtime names an MCP tool `server-tool`. The name of a server's second instance has `_` after the server's. */
const serverOf = ({ mcpServers }: Agent, tool: string) =>
  Object.keys(mcpServers)
    .filter((name) => ["-", "_"].some((joint) => tool.startsWith(name.replace(/[^\w-]/g, "-") + joint)))
    .toSorted((a, b) => b.length - a.length)[0]

/** What a call of one of Copilot's tools would do, by its arguments. The runtime asks again as the call runs. */
export const accessOf = (agent: Agent, { name, arguments: given }: Omit<ToolCall, "id">): Array<Access> => {
  const { path, paths, command, url, input } = Predicate.isObject(given) ? given : { input: given }
  if (!offers(agent, name)) return each("mcp", serverOf(agent, name))
  if (name === "view") return each("read", path)
  if (/^(grep|rg|glob)$/.test(name)) return each("read", paths ?? path ?? ".")
  if (name === "create" || name === "edit") return each("write", path)
  if (name === "apply_patch") return each("write", filesInPatch(input))
  if (isShell(name)) return each("shell", command)
  return name === "web_fetch" ? each("url", url) : []
}
