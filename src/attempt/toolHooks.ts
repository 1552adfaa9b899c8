import type { SessionHooks } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ToolCall } from "../domain/history/Row.ts"
import { parseJson } from "../domain/json/parseJson.ts"
import type { ToolOutput } from "../domain/turn/Tool.ts"
import type { SessionCallbacks } from "../services/CopilotSdk.ts"
import { logCrash } from "../services/log.ts"

/*
 * The SDK's tool hooks, around a call of one of our tools. The runtime would ask them only about the calls that it
 * makes itself, not about a result that ends its run, and would keep their changes to itself. The words are its own.
 */

const adding = (output: ToolOutput, heading: string, context: string | undefined): ToolOutput =>
  context ? { ...output, text: `${output.text}\n\n${heading}:\n${context}` } : output

/** A hook that throws is logged, and counts as one that says nothing. */
const ask = <A>(
  name: keyof SessionHooks,
  hook: (() => A | void | Promise<A | void>) | undefined,
): Effect.Effect<A | undefined> =>
  Effect.promise(async () => (await hook?.()) ?? undefined).pipe(
    Effect.catchCause((cause) => Effect.as(logCrash(name)(cause), undefined)),
  )

export const makeToolHooks = (
  { onPreToolUse: pre, onPostToolUse: post, onPostToolUseFailure: failed }: SessionHooks,
  place: { readonly sessionId: string; readonly workingDirectory: string },
  permit: SessionCallbacks["permit"],
) => {
  const about = (call: ToolCall) => ({ ...place, timestamp: new Date(), toolName: call.name, toolArgs: call.arguments })

  /** The call as it is to run, or what the model is told in its place. */
  const before = Effect.fnUntraced(function* (call: ToolCall) {
    const said = (yield* ask("onPreToolUse", pre && (() => pre(about(call), { ...place })))) ?? {}
    const { permissionDecision: decision, permissionDecisionReason: why = "No reason provided" } = said
    let refusal = decision === "deny" ? `Denied by preToolUse hook: ${why}` : undefined
    if (decision === "ask") {
      const asked = { toolCallId: call.id, toolName: call.name, toolArgs: JSON.parse(JSON.stringify(call.arguments)) }
      const answer = yield* Effect.promise(() => permit({ kind: "hook", ...asked, hookMessage: why }))
      const feedback = "feedback" in answer && answer.feedback
      const more = feedback ? ` The user provided the following feedback: ${feedback}` : ""
      if (!answer.kind.startsWith("approve")) refusal = `Denied by user via preToolUse hook prompt: ${why}.${more}`
    }
    const withContext = (to: ToolOutput) =>
      adding(to, "Additional context from preToolUse hook", said.additionalContext)
    const { modifiedArgs: given } = said
    const changed = typeof given === "string" ? Option.getOrUndefined(parseJson(given)) : given
    return { call: { ...call, arguments: changed ?? call.arguments }, refusal, withContext }
  })

  const after = Effect.fnUntraced(function* (call: ToolCall, output: ToolOutput) {
    const guidance = (how: string, hook: string) => `Tool "${call.name}" ${how}. Additional guidance from ${hook} hooks`
    if (output.isError) {
      const failure = { ...about(call), error: output.text }
      const said = yield* ask("onPostToolUseFailure", failed && (() => failed(failure, { ...place })))
      return adding(output, guidance("failed", "postToolUseFailure"), said?.additionalContext)
    }
    const images = output.images && {
      binaryResultsForLlm: output.images.map((it) => ({ type: "image" as const, ...it })),
    }
    const toolResult = { resultType: "success" as const, textResultForLlm: output.text, ...images }
    const said = yield* ask("onPostToolUse", post && (() => post({ ...about(call), toolResult }, { ...place })))
    const changed = typeof said?.modifiedResult?.textResultForLlm === "string" && {
      text: said.modifiedResult.textResultForLlm,
      images: said.modifiedResult.binaryResultsForLlm?.map(({ mimeType, data }) => ({ mimeType, data })),
      isError: said.modifiedResult.resultType === "failure",
    }
    return adding({ ...output, ...changed }, guidance("succeeded", "postToolUse"), said?.additionalContext)
  })

  return { before, after }
}
