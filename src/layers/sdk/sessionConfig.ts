import type { ProviderConfig, SessionConfigBase, SessionHooks, ToolResultObject } from "@github/copilot-sdk"
import * as Redacted from "effect/Redacted"
import { type Agent, offers } from "../../domain/agent/Agent.ts"
import type { ToolOutput } from "../../domain/turn/Tool.ts"
import type { Provider, ResponseFormat, SessionSpec } from "../../services/CopilotSdk.ts"
import { wellFormed } from "./wellFormed.ts"

/** The runtime takes this field, which the SDK's type leaves out. Our tools' results are stored as the model saw them. */
type Whole = { readonly skipLargeOutputProcessing: true }

const toolResult = ({ text, images = [], isError, endsTurn }: ToolOutput): ToolResultObject & Whole => ({
  skipLargeOutputProcessing: true,
  // "rejected" is the one result after which the runtime makes no further model call.
  // A failure with images counts as a success, as it must in a rebuilt session. The model is sent the same text.
  resultType: endsTurn ? "rejected" : isError && images.length === 0 ? "failure" : "success",
  textResultForLlm: text,
  ...(isError && images.length === 0 && { error: text }),
  ...(images.length > 0 && { binaryResultsForLlm: images.map((image) => ({ type: "image", ...image })) }),
})

const providerConfig = ({ wire, baseUrl, token }: Provider, { model, promptLimit }: SessionSpec): ProviderConfig => ({
  ...(wire === "messages" ? { type: "anthropic" } : { type: "openai", wireApi: wire }),
  baseUrl,
  bearerToken: Redacted.value(token),
  ...(promptLimit && { maxPromptTokens: promptLimit }),
  // The runtime would put a Claude in that name's place, though a router may have such a model.
  ...(model === "auto" && { modelId: "endpoint-auto", wireModel: model }),
})

/** The runtime takes `none` and `minimal`, which the SDK's type for this field leaves out. */
const effortOf = ({ reasoningEffort }: SessionSpec): object => (reasoningEffort ? { reasoningEffort } : {})

/** Strict mode would refuse a schema that has an optional field. */
export const responseFormatOf = (format: ResponseFormat | undefined): object =>
  format ? { responseFormat: { type: "json_schema", jsonSchema: { ...format, strict: false } } } : {}

/** The least that any session is given. */
export const bareConfig: SessionConfigBase = {
  availableTools: [],
  // Even in "empty" mode the runtime would contact GitHub's MCP server with the token.
  disabledMcpServers: ["github-mcp-server"],
  enableSessionTelemetry: false,
}

const ownTools = ({ asksUser }: SessionSpec) => (asksUser ? ["custom:*", "builtin:ask_user"] : ["custom:*"])

const asItWasGiven: SessionHooks = { onUserPromptTransformed: ({ prompt }) => ({ modifiedTransformedPrompt: prompt }) }

const isolatedConfig = (spec: SessionSpec): SessionConfigBase => ({
  ...bareConfig,
  model: spec.model,
  streaming: true,
  systemMessage: { mode: "replace", content: wellFormed(spec.instructions) },
  availableTools: ownTools(spec),
  // It would swap a large result for the path of a file that the model has no tool to read.
  largeOutput: { enabled: false },
  toolSearch: { enabled: false },
  // The model is the caller's choice.
  onAutoModeSwitchRequest: () => "no",
  // We decide when to summarize. The runtime would do so once in a session's life, and drop what its request cannot hold.
  infiniteSessions: { backgroundCompactionThreshold: 1, bufferExhaustionThreshold: 1 },
  enableSessionTelemetry: spec.telemetry ?? false,
  tools: wellFormed(spec.tools).map(({ name, description, parameters }) => ({
    name,
    description,
    parameters: { ...parameters },
    overridesBuiltInTool: true,
    skipPermission: true,
    handler: (args: unknown, { toolCallId }) =>
      spec.callTool({ id: toolCallId, name, arguments: args ?? {} }).then((output) => wellFormed(toolResult(output))),
  })),
  onPermissionRequest: (request) => spec.permit(request).then(wellFormed),
  ...(spec.asksUser && {
    onUserInputRequest: ({ question, choices, allowFreeform }) =>
      spec.ask({ question, choices: choices ?? [], allowFreeform: allowFreeform ?? true }).then(wellFormed),
  }),
  ...(spec.token && { gitHubToken: Redacted.value(spec.token) }),
  ...(spec.provider && {
    provider: providerConfig(spec.provider, spec),
    // Without this, images for a model that the runtime does not know are silently dropped.
    modelCapabilities: { supports: { vision: spec.vision ?? false } },
  }),
  ...effortOf(spec),
  ...(spec.autoTier && { capi: { autoTier: spec.autoTier } }),
  ...(spec.contextTier && { contextTier: spec.contextTier }),
  ...(spec.workingDirectory && { workingDirectory: spec.workingDirectory }),
  ...(spec.hooks && { hooks: spec.hooks }),
  ...(spec.plainPrompts && { hooks: { ...asItWasGiven, ...spec.hooks } }),
})

const agentConfig = (spec: SessionSpec, agent: Agent): SessionConfigBase => ({
  availableTools: [...ownTools(spec), "mcp:*", ...agent.builtinTools.map((name) => `builtin:${name}`)],
  largeOutput: { enabled: ["view", "grep", "bash", "powershell"].some((name) => offers(agent, name)) },
  enableHostGitOperations: agent.copilotPrompt,
  customAgents: Object.entries(wellFormed(agent.subAgents)).map(
    ([name, { description, instructions, tools, model }]) => ({
      name,
      description,
      prompt: instructions,
      ...(tools && { tools: [...tools] }),
      ...(model && { model: model.trim() }),
    }),
  ),
  mcpServers: agent.mcpServers,
  enableSkills: agent.skillDirectories.length > 0,
  skillDirectories: [...agent.skillDirectories],
  skipCustomInstructions: !agent.repositoryInstructions,
  ...(agent.copilotPrompt && {
    // Unless this section is named, the SDK takes it out, and the model does not know its working directory.
    systemMessage: {
      mode: "customize",
      content: wellFormed(spec.instructions),
      sections: {
        environment_context: {
          action: "append",
          content: agent.branch ? `* Git branch: ${agent.branch.replaceAll("<", "&lt;")}\n` : "",
        },
      },
    },
  }),
})

/** The whole config, each time: a session that gets a new one remembers neither its instructions nor its token. */
export const sessionConfig = (spec: SessionSpec): SessionConfigBase => {
  const { agent } = spec
  const config = { ...isolatedConfig(spec), ...(agent && agentConfig(spec, agent)) }
  return agent?.sessionConfig?.(config) ?? config
}
