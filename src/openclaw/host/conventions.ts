import type { AgentHarnessAttemptParamsV2 as Params } from "./types.ts"

// The host's names and formats that are too small to be worth an import.

export const silentReply = "NO_REPLY"

export const isSilentReply = (text: string): boolean => /^\p{P}*\s*NO_REPLY(\s+NO_REPLY)*\s*\p{P}*$/iu.test(text.trim())

/** A session's key is `agent:<id>:<rest>`. */
export const agentInKey = (sessionKey: string): string | undefined =>
  /^agent:([^:]+):/.exec(sessionKey.trim().toLowerCase())?.[1]

export const isSubagentKey = (sessionKey: string | null | undefined): boolean =>
  /^\s*(agent:[^:]+:)?subagent:/i.test(sessionKey ?? "")

export const isCronKey = (sessionKey: string | null | undefined): boolean =>
  /^\s*agent:[^:]+:cron:/i.test(sessionKey ?? "")

/** Whether a session's key or a sender's address is that of a chat with several people in it. */
export const namesGroup = (keyOrAddress: string | undefined): boolean =>
  /(^|:)(group|channel):/i.test(keyOrAddress ?? "")

export const isGroupType = (chatType: string | undefined): boolean => chatType !== undefined && chatType !== "direct"

/** The Control UI and the other clients of the gateway. They show a chat's transcript. */
export const gatewayChannel = "webchat"

/** The chat channel that a run came from, such as `telegram`. The host may give it in either of two fields. */
export const channelOf = (params: Pick<Params, "messageChannel" | "messageProvider">): string | undefined =>
  params.messageChannel ?? params.messageProvider

type ContextEngine = NonNullable<Params["contextEngine"]>

/** The host passes an engine named `legacy` where none is configured. */
export const isConfiguredEngine = (engine: ContextEngine | undefined): engine is ContextEngine =>
  engine !== undefined && engine.info.id !== "legacy"

/** The tools of tool search. `dispatch_action` is what `tool_call` is called after 2026.9.6. */
export const toolSearchControls = ["dispatch_action", "tool_call", "tool_search", "tool_search_code", "tool_describe"]
