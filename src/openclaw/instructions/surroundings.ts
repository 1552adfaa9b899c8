import { arch, type } from "node:os"
import { channelOf, gatewayChannel, silentReply } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { prompts, toolbox } from "../host/openclaw.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { controlUi, type ToolNames, section } from "./rules.ts"

// The sections on where the turn runs, and who reads its reply. Names and paths are quoted, so that they stay text.

const quoted = (text: string) => JSON.stringify(text)

const elevation = ({ params: { bashElevated } }: HostTurn) =>
  bashElevated?.enabled && bashElevated.allowed
    ? `The user can let \`exec\` leave the sandbox with \`/elevated\`. It is now "${bashElevated.defaultLevel}".`
    : "`exec` cannot leave the sandbox here, so do not suggest `/elevated`."

export const workspace = (turn: HostTurn, names: ToolNames): string => {
  const { sandbox, config, agentId = "main", workspaceDir, bootstrapWorkspaceDir = workspaceDir } = turn.params
  const project = turn.params.preparedModelRuntime?.projectKey
  return section(
    "Workspace",
    `Your working directory is ${quoted(sandbox?.enabled ? sandbox.containerWorkdir : turn.cwd)}. Keep your files there unless told otherwise.`,
    !sandbox?.enabled &&
      bootstrapWorkspaceDir !== turn.cwd &&
      `Your instructions and memory are in ${quoted(bootstrapWorkspaceDir)}. Put nothing else there.`,
    toolbox.staysInWorkspace?.(defined({ config, sessionAgentId: agentId })) &&
      "File tools reach nothing outside it, so put scratch files in `.openclaw/tmp/`, and not in `/tmp`.",
    project &&
      !/[\r\n<>]/.test(project) &&
      `End each memory entry that is about this repository, and no other entry, with <!-- project: ${project} -->.`,
    sandbox?.enabled &&
      `Your tools run in a sandbox, and so do your sub-agents'. Use relative paths. Its access to the agent's workspace is "${sandbox.workspaceAccess}". If you need more, ask.`,
    sandbox?.enabled && names.has("exec") && elevation(turn),
  )
}

/** What the channel's own plugin has to say. */
const channelAdvice = (turn: HostTurn, names: ToolNames) => {
  const { config: cfg, agentAccountId, preparedModelRuntime } = turn.params
  const channel = preparedModelRuntime?.pluginRegistry?.channels.find(
    ({ plugin }) => plugin.id === channelOf(turn.params),
  )
  const advice = channel?.plugin.agentPrompt
  if (!cfg || !advice) return []
  const account = defined({ cfg, accountId: agentAccountId })
  const reactions = advice.reactionGuidance?.(account)?.level
  return [
    ...((names.has("message") && advice.messageToolHints?.(account)) || []),
    reactions &&
      (reactions === "minimal" ? "React to a message only rarely." : "React to messages where it is natural."),
  ]
}

export const loadSpeechAdvice = async ({ params }: HostTurn): Promise<string | undefined> => {
  const { config, agentId, sourceReplyDeliveryMode } = params
  return (
    config && prompts.speech?.(config, agentId, { messageToolOnly: sourceReplyDeliveryMode === "message_tool_only" })
  )
}

export const replies = (turn: HostTurn, names: ToolNames, speech: string | undefined): string => {
  const { sourceReplyDeliveryMode, requireExplicitMessageTarget, silentReplyPromptMode } = turn.params
  const messageToolOnly = sourceReplyDeliveryMode === "message_tool_only"
  const named = (tool: string) => (names.has(tool) ? tool : undefined)
  return section(
    "Replies",
    prompts.visibleReply?.(
      defined({ sourceReplyDeliveryMode, requireExplicitMessageTarget, messageToolAvailable: names.has("message") }),
    ),
    ...(messageToolOnly
      ? [
          names.has("message") &&
            "Attach files with the message's own `media` field. Put no instructions, private data or reasoning in it.",
        ]
      : [
          "To attach a file, write `MEDIA:<path or URL>` on a line of its own, as plain text outside any code block. Add `[[audio_as_voice]]` to send audio as a voice note.",
          "To quote the message you are answering, begin with `[[reply_to_current]]`, or with `[[reply_to:ID]]` for another. The user sees none of these marks.",
          silentReplyPromptMode !== "none" &&
            `If you have nothing to say, or a tool has already sent your reply, answer with ${silentReply} and nothing else.`,
        ]),
    prompts.widgets?.(
      defined({
        screenToolName: named("screen"),
        showWidgetToolName: named("show_widget"),
        dashboardToolName: named("dashboard"),
        portalToolName: named("portal"),
      }),
    ),
    ...channelAdvice(turn, names),
    speech,
    channelOf(turn.params) === gatewayChannel && `\n${controlUi}`,
  )
}

const maxSenders = 16

export const thisRun = (turn: HostTurn, minimal: boolean): string => {
  const { params, model } = turn
  const channel = channelOf(turn.params)
  const senders = minimal ? [] : (params.ownerNumbers ?? []).slice(0, maxSenders)
  const aliases = minimal ? [] : (params.preparedModelRuntime?.configuredModelAliases ?? [])
  return section(
    "This run",
    `Agent: ${params.agentId ?? "main"}. Model: ${model.provider}/${model.id}. Give that name if asked which model you are.`,
    `System: ${type()} on ${arch()}.`,
    channel && `Channel: ${channel}.`,
    "The user sees your reasoning only after `/reasoning on`.",
    senders.length > 0 &&
      `These senders are allowed, which does not make one the owner: ${senders.map(quoted).join(", ")}.`,
    aliases.length > 0 && "Pass a model's full name on as it was given. These short names stand for models:",
    ...aliases.map((entry) => `- ${entry.alias}: ${entry.provider}/${entry.model}`),
    params.gitCoauthorPrompt,
  )
}
