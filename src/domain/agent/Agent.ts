import type { MCPServerConfig, SessionConfigBase } from "@github/copilot-sdk"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { resolve } from "node:path"
import { type InputInvalid, malformed } from "../failure/refusals.ts"
import { flawInPermissions, type Permissions } from "./Permission.ts"

type Secrets = Readonly<Record<string, string | Redacted.Redacted>>

/** A program that speaks MCP on its standard input and output, or a server at a URL. */
export type McpServer = {
  /** The names of the tools to offer. By default all. */
  readonly tools?: ReadonlyArray<string> | undefined
} & (
  | { readonly command: string; readonly args?: ReadonlyArray<string> | undefined; readonly env?: Secrets | undefined }
  | { readonly url: string; readonly headers?: Secrets | undefined; readonly type?: "http" | "sse" | undefined }
)

/** An agent to which the model can hand a task. It has a history of its own, and the turn's permissions. */
export interface SubAgent {
  /** Tells the model when to use it. */
  readonly description: string
  readonly instructions: string
  /** By default all of the turn's. */
  readonly tools?: ReadonlyArray<string> | undefined
  readonly model?: string | undefined
}

/** The parts of Copilot's own agent. A turn has none unless it asks. */
export interface AgentInput {
  /** Such as `view`, `grep` and `bash`, or `*` for all. Each call needs a permission. */
  readonly builtinTools?: ReadonlyArray<string> | undefined
  /** Each call of their tools needs a permission. */
  readonly mcpServers?: Readonly<Record<string, McpServer>> | undefined
  readonly permissions?: Permissions | undefined
  readonly subAgents?: Readonly<Record<string, SubAgent>> | undefined
  /** Variables for the turn's commands and MCP servers. */
  readonly env?: Secrets | undefined
  /** How long the turn waits for a command once the model has answered. By default `stallTimeoutSeconds`. */
  readonly commandWaitSeconds?: number | undefined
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
  readonly subAgents: Readonly<Record<string, SubAgent>>
  readonly env: Readonly<Record<string, string>>
  /** The values of `env` that no output may show. */
  readonly secrets: ReadonlyArray<string>
  readonly outputFolder: string
  readonly branch?: string | undefined
  readonly skillDirectories: ReadonlyArray<string>
  readonly copilotPrompt: boolean
  readonly repositoryInstructions: boolean
  readonly sessionConfig: AgentInput["sessionConfig"]
}

/** Each tool that a caller can name, and those that the runtime needs beside it or gives some models in its place. */
const companions: Readonly<Record<string, ReadonlyArray<string>>> = {
  view: [],
  grep: ["rg"],
  glob: [],
  create: ["apply_patch"],
  edit: ["apply_patch"],
  bash: ["read_bash", "stop_bash", "list_bash"],
  powershell: ["read_powershell", "stop_powershell", "list_powershell"],
  web_fetch: [],
  task: ["read_agent", "write_agent", "list_agents"],
}

const known = new Set(["*", "skill", ...Object.entries(companions).flat(2)])

const tidied = (name: string) => name.trim().toLowerCase()

const namesIn = ({ builtinTools = [] }: AgentInput) => builtinTools.map(tidied)

const withCompanions = (name: string) => [name, ...(companions[name] ?? [])]

export const isShell = (tool: string): boolean => tool === "bash" || tool === "powershell"

export const offers = ({ builtinTools }: Agent, name: string): boolean =>
  builtinTools.includes(name) || (builtinTools.includes("*") && known.has(name))

/** The runtime would leave out a tool that it does not know, and say nothing. */
const flawInTools = (input: AgentInput) => {
  const tool = namesIn(input).find((name) => !known.has(name))
  const names = Object.keys(companions).join(", ")
  return tool !== undefined && `Copilot has no tool ${JSON.stringify(tool)}. In builtinTools use ${names} or *.`
}

const flawInVariable = ([typed, value]: readonly [string, unknown]) => {
  const [name, text] = [typed.trim(), Redacted.isRedacted(value) ? Redacted.value(value) : value]
  if (!/^[^=\0]+$/.test(name) || typeof text !== "string" || text.includes("\0"))
    return `env has no usable variable ${JSON.stringify(typed)}. Give a name without =, and a text or a Redacted one.`
  // The runtime takes its settings from the first kind, and hides the second from commands.
  return (
    /^(COPILOT_|GITHUB_TOKEN$)/i.test(name) &&
    `env cannot set ${name}, which is the Copilot runtime's own. Use another name, such as GH_TOKEN for gh.`
  )
}

const flawInSubAgent = ([name, { description, instructions }]: readonly [string, SubAgent]) =>
  !(/^[\w-]+$/.test(name) && description && instructions) &&
  `The sub-agent ${JSON.stringify(name)} needs a description, instructions, and a name of letters, digits, _ and -.`

export const flawInAgent = (input: AgentInput): InputInvalid | undefined => {
  const { commandWaitSeconds: wait = 0, env = {}, subAgents = {}, permissions } = input
  const flaw = [
    flawInTools(input),
    !(wait >= 0 && wait <= 86_400) && `commandWaitSeconds is ${wait}. Give a number from 0 to 86400.`,
    permissions && flawInPermissions(permissions),
    ...Object.entries(env).map(flawInVariable),
    ...Object.entries(subAgents).map(flawInSubAgent),
  ].find(Boolean)
  return flaw ? malformed(flaw) : undefined
}

const reveal = (value: Secrets[string]) => (typeof value === "string" ? value : Redacted.value(value))

const revealed = (secrets: Secrets = {}) => Record.map(secrets, reveal)

const serverConfig = (server: McpServer, workingDirectory: string): MCPServerConfig => ({
  tools: [...(server.tools ?? ["*"])],
  ...("url" in server
    ? { type: server.type ?? "http", url: server.url.trim(), headers: revealed(server.headers) }
    : { command: server.command, args: [...(server.args ?? [])], env: revealed(server.env), workingDirectory }),
})

/** Undefined for a turn that asks for no part of it. */
export const agentOf = (input: AgentInput, outputFolder: string): Agent | undefined => {
  const { mcpServers = {}, skillDirectories = [], repositoryInstructions = false, sessionConfig } = input
  const { subAgents = {}, env = {} } = input
  const builtinTools = [
    ...[...namesIn(input), ...(Record.isEmptyReadonlyRecord(subAgents) ? [] : ["task"])].flatMap(withCompanions),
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
    subAgents: Record.map(subAgents, ({ tools, ...rest }) => ({
      ...rest,
      tools: tools?.flatMap((name) => (known.has(tidied(name)) ? withCompanions(tidied(name)) : name.trim())),
    })),
    env: Record.map(
      Record.mapKeys(env, (name) => name.trim()),
      reveal,
    ),
    // To mask a shorter value would garble the words around it.
    secrets: Object.values(env).flatMap((value) =>
      Redacted.isRedacted(value) && reveal(value).length >= 6 ? reveal(value) : [],
    ),
    outputFolder,
    skillDirectories: skillDirectories.map((folder) => resolve(workingDirectory, folder)),
    copilotPrompt,
    repositoryInstructions,
    sessionConfig,
  }
}

/** A shell or a sub-agent may go on in the background, and only the session's end stops it. */
export const mayOutliveTurn = (agent: Agent | undefined): boolean =>
  agent !== undefined &&
  (agent.sessionConfig !== undefined || ["bash", "powershell", "task"].some((name) => offers(agent, name)))

export const hasServers = (agent: Agent | undefined): boolean => !Record.isEmptyRecord(agent?.mcpServers ?? {})
