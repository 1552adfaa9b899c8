import type { PermissionRequest, PermissionRequestResult, SessionHooks } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import type { ToolCall } from "../domain/Row.ts"
import type { ToolOutput } from "../domain/Tool.ts"
import { logCrash } from "../services/log.ts"

/*
 * The SDK's tool hooks, around a call of one of our tools. The runtime would ask them only about the calls that it
 * makes itself, not about a result that ends its run, and would keep their changes to itself. The words are its own.
 */

const adding = (output: ToolOutput, heading: string, context: string | undefined): ToolOutput =>
  context ? { ...output, text: `${output.text}\n\n${heading}:\n${context}` } : output

export const makeToolHooks = (
  hooks: SessionHooks = {},
  place: () => { readonly sessionId: string; readonly workingDirectory: string },
  permit: (request: PermissionRequest) => Promise<PermissionRequestResult>,
) => {
  /** A hook that throws is logged, and counts as one that says nothing. */
  const ask = <More, Answer>(
    name: keyof SessionHooks,
    hook:
      | ((input: ReturnType<typeof inputOf> & More, about: { sessionId: string }) => Answer | PromiseLike<Answer>)
      | undefined,
    call: ToolCall,
    more: More,
  ): Effect.Effect<Answer | void> =>
    hook
      ? Effect.promise(async () => hook({ ...inputOf(call), ...more }, { sessionId: place().sessionId })).pipe(
          Effect.catchCause(logCrash(name)),
        )
      : Effect.void
  const inputOf = (call: ToolCall) => ({
    ...place(),
    timestamp: new Date(),
    toolName: call.name,
    toolArgs: call.arguments,
  })

  /** The call as it is to run, or what the model is told in its place. */
  const before = Effect.fnUntraced(function* (call: ToolCall) {
    const said = (yield* ask("onPreToolUse", hooks.onPreToolUse, call, {})) || {}
    const { permissionDecision: decision, permissionDecisionReason: why = "No reason provided" } = said
    let refusal = decision === "deny" ? `Denied by preToolUse hook: ${why}` : undefined
    if (decision === "ask") {
      const [toolCallId, toolName, toolArgs] = [call.id, call.name, JSON.parse(JSON.stringify(call.arguments))]
      const answer = yield* Effect.promise(() =>
        permit({ kind: "hook", toolCallId, toolName, toolArgs, hookMessage: why }),
      )
      const feedback =
        "feedback" in answer && answer.feedback ? ` The user provided the following feedback: ${answer.feedback}` : ""
      if (!answer.kind.startsWith("approve")) refusal = `Denied by user via preToolUse hook prompt: ${why}.${feedback}`
    }
    return {
      call: { ...call, arguments: said.modifiedArgs ?? call.arguments },
      refusal,
      withContext: (output: ToolOutput) =>
        adding(output, "Additional context from preToolUse hook", said.additionalContext),
    }
  })

  const after = Effect.fnUntraced(function* (call: ToolCall, output: ToolOutput) {
    const guidance = (how: string, hook: string) => `Tool "${call.name}" ${how}. Additional guidance from ${hook} hooks`
    if (output.isError) {
      const said = yield* ask("onPostToolUseFailure", hooks.onPostToolUseFailure, call, { error: output.text })
      return adding(output, guidance("failed", "postToolUseFailure"), said?.additionalContext)
    }
    const binaryResultsForLlm = output.images?.map((image) => ({ type: "image" as const, ...image }))
    const toolResult = {
      resultType: "success" as const,
      textResultForLlm: output.text,
      ...(binaryResultsForLlm && { binaryResultsForLlm }),
    }
    const said = yield* ask("onPostToolUse", hooks.onPostToolUse, call, { toolResult })
    const changed = said?.modifiedResult && {
      text: said.modifiedResult.textResultForLlm ?? "",
      images: said.modifiedResult.binaryResultsForLlm?.map(({ mimeType, data }) => ({ mimeType, data })),
      isError: said.modifiedResult.resultType === "failure",
    }
    return adding({ ...output, ...changed }, guidance("succeeded", "postToolUse"), said?.additionalContext)
  })

  return { before, after }
}
