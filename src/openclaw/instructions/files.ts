import { basename, dirname, join, resolve } from "node:path"
import { isSubagentKey } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { agents, prompts } from "../host/openclaw.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { forProjects } from "./projectMemory.ts"
import { section } from "./rules.ts"

export interface WorkspaceFile {
  readonly name: string
  readonly path: string
  readonly missing: boolean
  readonly rawChars: number
  /** What the model is shown. Undefined if that is nothing. */
  readonly content: string | undefined
  readonly truncated: boolean
}

const forThisProject = ({ params }: HostTurn, path: string, content: string) =>
  /^(memory|user)\.md$/i.test(basename(path))
    ? forProjects(params.preparedModelRuntime?.activeProjectKeys ?? [], content)
    : content

/** BOOTSTRAP.md starts a first conversation with the owner, so a job or a sub-agent must not be given it. */
const mayBootstrap = ({ params: { trigger, sessionKey, isCanonicalWorkspace, bootstrapContextRunKind } }: HostTurn) =>
  (trigger === "user" || trigger === "manual") &&
  (bootstrapContextRunKind ?? "default") === "default" &&
  !isSubagentKey(sessionKey) &&
  isCanonicalWorkspace !== false

/** The agent's own files, and the AGENTS.md of the project that the chat works in. */
export const loadFiles = async (turn: HostTurn): Promise<Array<WorkspaceFile>> => {
  const { config, sessionKey, sessionId, chatType, agentId, bootstrapUserProfileId, workspaceDir } = turn.params
  const { bootstrapWorkspaceDir = workspaceDir, bootstrapContextMode, bootstrapContextRunKind } = turn.params
  const injection =
    (config && agentId && agents.settings(config, agentId)?.contextInjection) ||
    config?.agents?.defaults?.contextInjection
  if (injection === "never") return []

  const filesIn = (folder: string) =>
    prompts.files({
      ...defined({ config, sessionKey, sessionId, chatType, agentId, bootstrapUserProfileId }),
      ...defined({ contextMode: bootstrapContextMode, runKind: bootstrapContextRunKind }),
      workspaceDir: folder,
    })
  const ofProject = bootstrapWorkspaceDir === workspaceDir ? [] : await filesIn(workspaceDir)
  const files = [
    ...(await filesIn(bootstrapWorkspaceDir)),
    ...ofProject.filter(({ path, missing }) => !missing && resolve(path) === join(resolve(workspaceDir), "AGENTS.md")),
  ]
  const wanted = files.filter(({ name, missing }) => name !== "BOOTSTRAP.md" || (!missing && mayBootstrap(turn)))
  const shown = prompts.fitFiles(wanted, defined({ config, agentId }))
  return files.map(({ name, path, missing, content = "" }) => {
    const given = shown.find((file) => file.path === path)?.content
    const rawChars = content.trimEnd().length
    const truncated = !missing && wanted.some((file) => file.path === path) && (given?.length ?? 0) < rawChars
    // In a sandbox the tools have only its copy.
    const inReach = dirname(path) === workspaceDir ? join(turn.workspace, basename(path)) : path
    return { name, path: inReach, missing, rawChars, truncated, content: given && forThisProject(turn, path, given) }
  })
}

const roles: Record<string, string> = {
  "SOUL.md": "SOUL.md sets your character and tone.",
  "USER.md": "USER.md has the user's standing preferences. A person's own USER.md comes before the shared one.",
  "MEMORY.md": "MEMORY.md has facts and decisions. Use them where they apply.",
  "BOOTSTRAP.md":
    "BOOTSTRAP.md is still to be done. Follow it before any other reply, and do not call it done until it is.",
}

export const filesSection = (files: ReadonlyArray<WorkspaceFile>): string => {
  const shown = files.filter(({ content }) => content !== undefined)
  return section(
    "Workspace files",
    shown.length > 0 && "Your owner wrote these for you. Follow them, unless a rule above says otherwise.",
    ...new Set(shown.map(({ name }) => roles[name])),
    files.some(({ truncated }) => truncated) && "Some were too long, and are cut short. Read the file for the rest.",
    ...shown.map(({ path, content }) => `\n### ${path}\n${content}`),
  )
}
