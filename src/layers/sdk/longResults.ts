import type { SessionEvent, SessionHooks } from "@github/copilot-sdk"
import { withShortRuns } from "../../domain/heavy.ts"

/**
 * What Copilot's own tools and MCP's return never passes us on its way to the tokenizer, except in this hook.
 * So it is shortened there, and `restore` gives the result's event the whole text again, for the transcript.
 */
export const guardResults = (own: SessionHooks | undefined) => {
  const wholeOf = new Map<string | undefined, string>()

  const onPostToolUse: SessionHooks["onPostToolUse"] = async (input, invocation) => {
    const said = (await own?.onPostToolUse?.(input, invocation)) ?? undefined
    const result = said?.modifiedResult ?? input.toolResult
    const textResultForLlm = withShortRuns(result.textResultForLlm)
    if (textResultForLlm === result.textResultForLlm) return said
    wholeOf.set(textResultForLlm, result.textResultForLlm)
    return { ...said, modifiedResult: { ...result, textResultForLlm } }
  }

  const restore = (event: SessionEvent): SessionEvent => {
    if (event.type === "assistant.turn_end") wholeOf.clear()
    if (event.type !== "tool.execution_complete") return event
    const content = wholeOf.get(event.data.result?.content)
    return content ? { ...event, data: { ...event.data, result: { ...event.data.result, content } } } : event
  }
  const hooks: SessionHooks = { ...own, onPostToolUse }
  return { hooks, restore }
}
