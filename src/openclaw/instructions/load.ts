import {
  buildCredentialSafetyPrompt,
  buildDelegationGuidanceSection,
  buildSkillWorkshopPromptSection,
  isActiveHarnessContextEngine,
  isSubagentSessionKey,
  resolveMainSessionDelegationMode,
  SKILL_WORKSHOP_TOOL_NAME,
} from "openclaw/plugin-sdk/agent-harness-runtime"
import { prepareMemorySystemPromptAddition } from "openclaw/plugin-sdk/core"
import { listRegisteredPluginAgentPromptGuidance } from "openclaw/plugin-sdk/plugin-runtime"
import { isCronSessionKey } from "openclaw/plugin-sdk/routing"
import { defined } from "../host/defined.ts"
import type { Offer } from "../tools/surface.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { filesSection, loadFiles } from "./files.ts"
import * as Rules from "./rules.ts"
import { replies, thisRun, workspace } from "./surroundings.ts"

/** A job and a sub-agent are told less about the owner and the chat. */
const isMinimal = ({ params: { promptMode, sessionKey } }: HostTurn) =>
  promptMode ? promptMode !== "full" : isSubagentSessionKey(sessionKey) || isCronSessionKey(sessionKey)

const delegation = (turn: HostTurn, { names }: Offer) => {
  const { config, agentId, sessionKey } = turn.params
  return (
    names.has("sessions_spawn") &&
    buildDelegationGuidanceSection({
      mode: resolveMainSessionDelegationMode(defined({ config, agentId, sessionKey })),
      isMinimal: isMinimal(turn),
      hiddenDelegationTool: "`sessions_spawn`",
      hasVisibleSessionSpawn: true,
      hasSessionsYield: names.has("sessions_yield"),
      hasSubagentsList: names.has("subagents"),
      hasSessionsSend: names.has("sessions_send"),
    }).join("\n")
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
  if (isMinimal(turn) || isActiveHarnessContextEngine(contextEngine)) return undefined
  const citationsMode = config?.memory?.citations
  return prepareMemorySystemPromptAddition(
    defined({
      availableTools: new Set(toolNames),
      citationsMode,
      agentId,
      agentSessionKey,
      sandboxed: sandbox?.enabled,
    }),
  )
}

/** Reads what the system prompt needs, and gives a builder of it. What changes least comes first. */
export const loadInstructions = async (
  turn: HostTurn,
  toolNames: ReadonlySet<string>,
  addition: string | undefined,
) => {
  const { sessionKey, extraSystemPrompt, permissionChange } = turn.params
  const [files, memory] = await Promise.all([loadFiles(turn), loadMemoryAdvice(turn, toolNames)])
  const surface = isSubagentSessionKey(sessionKey) ? "subagent" : "openclaw_main"
  const instructionsFor = (offer: Offer): string => {
    const { names } = offer
    return [
      "You are a personal assistant, running in OpenClaw.",
      Rules.conduct,
      Rules.safety,
      buildCredentialSafetyPrompt({ controlToolsAvailable: names.has("openclaw") || names.has("gateway") }),
      Rules.runtimeContext,
      Rules.toolUse(names, offer.directory),
      listRegisteredPluginAgentPromptGuidance({ surface }).join("\n"),
      Rules.approvals(names),
      Rules.subagents(names),
      delegation(turn, offer),
      Rules.gatewayControl(names),
      Rules.messaging(names),
      skills(turn, offer),
      names.has(SKILL_WORKSHOP_TOOL_NAME) && buildSkillWorkshopPromptSection().join("\n"),
      memory,
      workspace(turn, names),
      filesSection(files),
      replies(turn, names),
      thisRun(turn, isMinimal(turn)),
      extraSystemPrompt,
      addition,
      permissionChange?.notice,
    ]
      .filter(Boolean)
      .join("\n\n")
  }
  return { files, instructionsFor }
}
