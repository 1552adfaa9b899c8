import { isConfiguredEngine, isCronKey, isSubagentKey } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { prompts } from "../host/openclaw.ts"
import type { Offer } from "../tools/surface.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { filesSection, loadFiles } from "./files.ts"
import * as Rules from "./rules.ts"
import { loadSpeechAdvice, replies, thisRun, workspace } from "./surroundings.ts"

/** A job and a sub-agent are told less about the owner and the chat. */
const isMinimal = ({ params: { promptMode, sessionKey } }: HostTurn) =>
  promptMode ? promptMode !== "full" : isSubagentKey(sessionKey) || isCronKey(sessionKey)

const delegation = (turn: HostTurn, { names }: Offer) => {
  const { config, agentId, sessionKey } = turn.params
  const mode = names.has("sessions_spawn") && prompts.delegationMode?.(defined({ config, agentId, sessionKey }))
  return (
    mode &&
    prompts
      .delegation?.({
        mode,
        isMinimal: isMinimal(turn),
        hiddenDelegationTool: "`sessions_spawn`",
        hasVisibleSessionSpawn: true,
        hasSessionsYield: names.has("sessions_yield"),
        hasSubagentsList: names.has("subagents"),
        hasSessionsSend: names.has("sessions_send"),
      })
      .join("\n")
  )
}

const skills = ({ params }: HostTurn, { names }: Offer) => {
  const list = params.skillsSnapshot?.prompt.trim()
  const rule =
    "If a skill clearly fits the task, `read` its file first, at the location given, and follow it. Of several, read only the most specific. If none fits, read none."
  return names.has("read") && list && Rules.section("Skills", rule, list)
}

/** A context engine gives its own advice on memory, so none is added when one is active. */
const loadMemoryAdvice = async (turn: HostTurn, toolNames: ReadonlySet<string>) => {
  const { agentId, sessionKey: agentSessionKey, config, sandbox, contextEngine } = turn.params
  if (isMinimal(turn) || isConfiguredEngine(contextEngine)) return undefined
  const citationsMode = config?.memory?.citations
  return prompts.memory?.(
    defined({
      availableTools: new Set(toolNames),
      citationsMode,
      agentId,
      agentSessionKey,
      sandboxed: sandbox?.enabled,
    }),
  )
}

/** The system prompt, in its order. */
export interface Instructions {
  readonly rules: string
  readonly files: string
  readonly surroundings: string
  /** What a context engine or a change of permissions has to say. */
  readonly additions: string
}

const joined = (...sections: ReadonlyArray<string | false | undefined>) => sections.filter(Boolean).join("\n\n")

export const textOf = ({ rules, files, surroundings, additions }: Instructions): string =>
  joined(rules, files, surroundings, additions)

/** Reads what the system prompt needs, and gives a builder of it. What changes least comes first. */
export const loadInstructions = async (
  turn: HostTurn,
  toolNames: ReadonlySet<string>,
  addition: string | undefined,
) => {
  const { sessionKey, extraSystemPrompt, permissionChange } = turn.params
  const [files, memory, speech] = await Promise.all([
    loadFiles(turn),
    loadMemoryAdvice(turn, toolNames),
    loadSpeechAdvice(turn),
  ])
  const surface = isSubagentKey(sessionKey) ? "subagent" : "openclaw_main"
  const instructionsFor = (offer: Offer): Instructions => {
    const { names } = offer
    const rules = joined(
      "You are a personal assistant, running in OpenClaw.",
      Rules.conduct,
      Rules.safety,
      prompts.credentials?.({ controlToolsAvailable: names.has("openclaw") || names.has("gateway") }),
      Rules.runtimeContext,
      Rules.toolUse(names, offer.directory),
      prompts.plugins?.({ surface }).join("\n"),
      Rules.approvals(names),
      Rules.subagents(names),
      delegation(turn, offer),
      Rules.gatewayControl(names),
      Rules.messaging(names),
      skills(turn, offer),
      prompts.tools?.([...names]).join("\n"),
      memory,
      workspace(turn, names),
    )
    return {
      rules,
      files: filesSection(files),
      surroundings: joined(replies(turn, names, speech), thisRun(turn, isMinimal(turn)), extraSystemPrompt),
      additions: joined(addition, permissionChange?.notice),
    }
  }
  return { files, instructionsFor }
}
