import type { MCPServerConfig, SessionConfigBase } from "@github/copilot-sdk"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { resolve } from "node:path"
import { type InputInvalid, malformed } from "./refusals.ts"

type Secrets = Readonly<Record<string, string | Redacted.Redacted>>

/** A program that speaks MCP on its standard input and output, or a server at a URL. */
export type McpServer = {
  /** The names of the tools to offer. By default all. */
  readonly tools?: ReadonlyArray<string> | undefined
} & (
  | { readonly command: string; readonly args?: ReadonlyArray<string> | undefined; readonly env?: Secrets | undefined }
  | { readonly url: string; readonly headers?: Secrets | undefined; readonly type?: "http" | "sse" | undefined }
)

/** The parts of Copilot's own agent. A turn has none unless it asks. */
export interface AgentInput {
  /** Such as `view`, `grep` and `bash`, or `*` for all. Each call must pass `permissionPolicy`. */
  readonly builtinTools?: ReadonlyArray<string> | undefined
  /** Each call of their tools must pass `permissionPolicy`. */
  readonly mcpServers?: Readonly<Record<string, McpServer>> | undefined
  /** Folders that hold a folder with a `SKILL.md` for each skill. */
  readonly skillDirectories?: ReadonlyArray<string> | undefined
  /** Send Copilot's system prompt, with `instructions` after it. */
  readonly copilotPrompt?: boolean | undefined
  /** As `copilotPrompt`, with the working directory's `AGENTS.md` and `.github/copilot-instructions.md` in it. */
  readonly repositoryInstructions?: boolean | undefined
  /** Edits the SDK's config for the session, for what no other option reaches. */
  readonly sessionConfig?: ((config: SessionConfigBase) => SessionConfigBase) | undefined
  readonly workingDirectory?: string | undefined
}

export interface Agent {
  readonly workingDirectory: string
  readonly builtinTools: ReadonlyArray<string>
  readonly mcpServers: Record<string, MCPServerConfig>
  readonly skillDirectories: ReadonlyArray<string>
  readonly copilotPrompt: boolean
  readonly repositoryInstructions: boolean
  readonly sessionConfig: AgentInput["sessionConfig"]
}

/** Each tool that a caller can name, and those that the runtime needs beside it or gives some models in its place. */
const companions: Readonly<Record<string, ReadonlyArray<string>>> = {
  view: [],
  grep: [],
  glob: [],
  create: ["apply_patch"],
  edit: ["apply_patch"],
  bash: ["read_bash", "stop_bash", "list_bash"],
  powershell: ["read_powershell", "stop_powershell", "list_powershell"],
  web_fetch: [],
  task: ["read_agent", "write_agent", "list_agents"],
}

const known = new Set(["*", "rg", "skill", ...Object.entries(companions).flat(2)])

const namesIn = ({ builtinTools = [] }: AgentInput) => builtinTools.map((name) => name.trim().toLowerCase())

/** The runtime would leave out a tool that it does not know, and say nothing. */
export const unknownTool = (input: AgentInput): InputInvalid | undefined => {
  const tool = namesIn(input).find((name) => !known.has(name))
  if (tool === undefined) return undefined
  return malformed(
    `Copilot has no tool ${JSON.stringify(tool)}. In builtinTools use ${Object.keys(companions).join(", ")} or *.`,
  )
}

const revealed = (secrets: Secrets = {}) =>
  Record.map(secrets, (value) => (typeof value === "string" ? value : Redacted.value(value)))

const serverConfig = (server: McpServer, workingDirectory: string): MCPServerConfig => ({
  tools: [...(server.tools ?? ["*"])],
  ...("url" in server
    ? { type: server.type ?? "http", url: server.url.trim(), headers: revealed(server.headers) }
    : { command: server.command, args: [...(server.args ?? [])], env: revealed(server.env), workingDirectory }),
})

/** Undefined for a turn that asks for no part of it. */
export const agentOf = (input: AgentInput): Agent | undefined => {
  const { mcpServers = {}, skillDirectories = [], repositoryInstructions = false, sessionConfig } = input
  const builtinTools = [
    ...namesIn(input).flatMap((name) => [name, ...(companions[name] ?? [])]),
    ...(skillDirectories.length > 0 ? ["skill"] : []),
  ]
  const copilotPrompt = repositoryInstructions || (input.copilotPrompt ?? false)
  if (builtinTools.length === 0 && Record.isEmptyReadonlyRecord(mcpServers) && !copilotPrompt && !sessionConfig)
    return undefined
  // The runtime's own default is the home, which holds every conversation.
  const workingDirectory = resolve(input.workingDirectory ?? ".")
  return {
    workingDirectory,
    builtinTools: [...new Set(builtinTools)],
    mcpServers: Record.map(mcpServers, (server) => serverConfig(server, workingDirectory)),
    skillDirectories: skillDirectories.map((folder) => resolve(workingDirectory, folder)),
    copilotPrompt,
    repositoryInstructions,
    sessionConfig,
  }
}

/** A shell or a sub-agent may go on in the background, and only the session's end stops it. */
export const mayOutliveTurn = (agent: Agent | undefined): boolean =>
  agent !== undefined &&
  (agent.sessionConfig !== undefined || agent.builtinTools.some((name) => /^(\*|bash|powershell|task)$/.test(name)))
