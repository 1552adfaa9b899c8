import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime"

/** The chat channel that a run came from, such as `telegram`. The host may give it in either of two fields. */
export const channelOf = (
  params: Pick<AgentHarnessAttemptParamsV2, "messageChannel" | "messageProvider">,
): string | undefined => params.messageChannel ?? params.messageProvider
