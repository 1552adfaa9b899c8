import type { ToolDefinition } from "../../domain/turn/Tool.ts"
import { defined } from "../host/defined.ts"
import type { AgentHarnessAttemptResult } from "../host/types.ts"
import { asArguments } from "../transcript/messages.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { filesSection, type WorkspaceFile } from "./files.ts"

const skillsIn = (list: string) =>
  [...list.matchAll(/<skill>[^]*?<name>(.*?)<\/name>[^]*?<\/skill>/g)].map(([block, name = ""]) => ({
    name,
    blockChars: block.length,
  }))

const sizeOf = ({ name, description, parameters }: ToolDefinition) => ({
  name,
  summaryChars: description.trim().length,
  schemaChars: JSON.stringify(parameters).length,
  propertiesCount: Object.keys(asArguments(asArguments(parameters)["properties"])).length,
})

/** What takes up the model's window before the chat does, for `/context`. */
export const reportOf = (
  { params, model, workspace }: HostTurn,
  instructions: string,
  files: ReadonlyArray<WorkspaceFile>,
  tools: ReadonlyArray<ToolDefinition>,
): NonNullable<AgentHarnessAttemptResult["systemPromptReport"]> => {
  const skills = params.skillsSnapshot?.prompt.trim() ?? ""
  const listed = instructions.includes(skills) ? skills : ""
  const projectContextChars = Math.min(filesSection(files).length, instructions.length)
  const entries = tools.map(sizeOf)
  return {
    source: "run",
    generatedAt: Date.now(),
    ...defined({ sessionId: params.sessionId, sessionKey: params.sessionKey }),
    provider: model.provider,
    model: model.id,
    workspaceDir: workspace,
    sandbox: { sandboxed: params.sandbox?.enabled === true },
    systemPrompt: {
      chars: instructions.length,
      projectContextChars,
      nonProjectContextChars: instructions.length - projectContextChars,
    },
    injectedWorkspaceFiles: files.map(({ content = "", ...file }) => ({ ...file, injectedChars: content.length })),
    skills: { promptChars: listed.length, entries: skillsIn(listed) },
    tools: { listChars: 0, schemaChars: entries.reduce((sum, { schemaChars }) => sum + schemaChars, 0), entries },
  }
}
