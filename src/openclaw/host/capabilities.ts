import * as Effect from "effect/Effect"
import { Refused } from "./Host.ts"
import { explainGaps, type Gap } from "./lookup.ts"
import type { WithAsync } from "./modules.ts"
import { gaps } from "./openclaw.ts"
import type { AgentHarnessAttemptParamsV2 as Params, AgentMessage, AnyAgentTool, ToolOptions } from "./types.ts"

// What a host must have for a turn, and the calls that come with a turn's parameters and differ between hosts.

/** The refusal for turns of this kind, if the host lacks something for them. It names all that it lacks. */
export const refusalFor = (kind: NonNullable<Gap["refuses"]>): Refused | undefined => {
  const lacking = gaps.filter(({ refuses }) => refuses === kind)
  return lacking.length > 0 ? new Refused({ message: explainGaps(lacking) }) : undefined
}

type Capabilities = Params["hostCapabilities"]

type ToolBuilder = (
  options: ToolOptions,
  binding: { cwd: string },
) => Array<AnyAgentTool> | Promise<Array<AnyAgentTool>>

const noTools: Gap = {
  names: ["createToolSurfaceAsync", "createToolSurface"],
  cost: "it gives a plugin no tools",
  refuses: "all",
}

/** What builds OpenClaw's tools under a turn's authority. */
export const toolBuilderOf = (
  capabilities: Capabilities & WithAsync<Capabilities, "createToolSurface">,
): Effect.Effect<ToolBuilder, Refused> => {
  const build = capabilities.createToolSurfaceAsync ?? capabilities.createToolSurface
  return build ? Effect.succeed(build) : Effect.fail(new Refused({ message: explainGaps([noTools]) }))
}

type Manager = NonNullable<Params["sessionManager"]>

/** Adds a message to a run's own copy of its session. */
export const appendToCopy = async (
  manager: Manager & WithAsync<Manager, "appendMessage">,
  message: Extract<AgentMessage, { role: "user" | "assistant" | "toolResult" }>,
): Promise<void> => {
  await (manager.appendMessageAsync ? manager.appendMessageAsync(message) : manager.appendMessage(message))
}
