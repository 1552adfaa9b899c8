import type { SessionEvent, SessionHooks } from "@github/copilot-sdk"
import * as Predicate from "effect/Predicate"
import { type Agent, isShell } from "../../../domain/agent/Agent.ts"
import { asShown } from "../../../domain/agent/output.ts"
import { withShortRuns } from "../../../domain/runtime/oversized.ts"
import type { SessionSpec } from "../../../services/CopilotSdk.ts"

/** The runtime tells the model that a command in the background lasts from turn to turn. */
const noteOn = (tool: string, given: unknown) => {
  const { mode, detach, command } = isShell(tool) && Predicate.isObject(given) ? given : {}
  if (detach === true || /(?<![&|<>])&(?=\s|\)|$)/.test(String(command)))
    return "\nWhat this leaves running is stopped once you have answered."
  return mode === "async" ? "\nThe turn waits for this command, so stop it if it does not end by itself." : ""
}

/** Only these hooks show us a call of Copilot's own tools or of MCP's before it runs, and its result before the model has it. */
export const agentHooks = (spec: SessionSpec, agent: Agent, own: SessionHooks = {}, onFailure: () => Promise<void>) => {
  const isOurs = ({ toolName }: { readonly toolName: string }) => spec.tools.some(({ name }) => name === toolName)
  /** Long runs are shortened on their way to the tokenizer. The transcript gets the whole text. */
  const wholeOf = new Map<string | undefined, string>()

  const hooks: SessionHooks = {
    ...own,
    onPreToolUse: async (input, invocation) => {
      const said = (await own.onPreToolUse?.(input, invocation)) ?? undefined
      if (isOurs(input) || said?.permissionDecision === "deny") return said
      const call = { name: input.toolName, arguments: said?.modifiedArgs ?? input.toolArgs }
      const refusal = await spec.beforeCall(call, said?.permissionDecision === "allow")
      return refusal ? { permissionDecision: "deny", permissionDecisionReason: refusal } : said
    },
    onPostToolUse: async (input, invocation) => {
      const said = (await own.onPostToolUse?.(input, invocation)) ?? undefined
      const result = said?.modifiedResult ?? input.toolResult
      const whole = result.textResultForLlm + (isOurs(input) ? "" : noteOn(input.toolName, input.toolArgs))
      const textResultForLlm = withShortRuns(whole)
      if (textResultForLlm === result.textResultForLlm) return said
      wholeOf.set(textResultForLlm, whole)
      return { ...said, modifiedResult: { ...result, textResultForLlm } }
    },
    onPostToolUseFailure: async (input, invocation) => {
      if (!isOurs(input)) await onFailure()
      return own.onPostToolUseFailure?.(input, invocation)
    },
  }

  const withWholeText = (event: SessionEvent): SessionEvent => {
    if (event.type !== "tool.execution_complete") return event
    const content = wholeOf.get(event.data.result?.content)
    return content ? { ...event, data: { ...event.data, result: { ...event.data.result, content } } } : event
  }
  /** An event as the turn is to have it. */
  const restore = (event: SessionEvent): SessionEvent => {
    if (event.type === "assistant.turn_end") wholeOf.clear()
    return event.type.startsWith("tool.execution_") ? asShown(agent, withWholeText(event)) : event
  }
  return { hooks, restore }
}
