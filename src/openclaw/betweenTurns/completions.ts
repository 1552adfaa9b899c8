import * as Effect from "effect/Effect"
import type { TurnInput } from "../../attempt/TurnInput.ts"
import { stalled } from "../../domain/failure/Failure.ts"
import type { AssistantRow } from "../../domain/history/Row.ts"
import { keyer } from "../../domain/history/rowKeys.ts"
import type { TurnEvent } from "../../domain/turn/TurnEvent.ts"
import type { Copilot } from "../../layers/graph.ts"
import { attempt } from "../../program.ts"
import { modelInputOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import type { Host } from "../host/Host.ts"
import type { AgentHarnessV2 } from "../host/types.ts"
import { kindOf, ledgerFor } from "../meter/record.ts"
import { effortOf } from "../models/effort.ts"
import { configuredModel, type HostModel, withModelOverride } from "../models/endpoint.ts"
import type { HostChoice } from "../models/provider.ts"
import { overTransport } from "../models/transport.ts"
import { earlierRows } from "../transcript/earlier.ts"
import { assistantMessage, runUsage } from "../transcript/messages.ts"
import { storeRows } from "../transcript/store.ts"
import { readMessages, targetOf } from "../transcript/transcript.ts"
import { emit } from "../turn/events.ts"
import { endsTainted, taintedMarks } from "../turn/taint.ts"

// Single answers. Each runs in a throwaway session that has no tools, so it can do nothing but answer.

type Method = "runIsolatedCompletionV2" | "finalizeSettledTurn"

type Answering<Name extends Method> = (
  params: Parameters<NonNullable<AgentHarnessV2[Name]>>[0],
  host: Host,
  plugin: PluginConfig,
) => Effect.Effect<Awaited<ReturnType<NonNullable<AgentHarnessV2[Name]>>>, Error, Copilot>

const answer = (input: TurnInput<never>, model: HostModel, params: HostChoice & { timeoutMs: number }, host: Host) => {
  let credits: number | undefined
  const onEvent = (event: TurnEvent) => Effect.sync(() => event._tag === "Replied" && (credits = event.reply.credits))
  return attempt({ ...input, mayBeEmpty: true, onEvent }).pipe(
    overTransport(model, input.endpoint, params, host),
    Effect.timeoutOrElse({
      duration: params.timeoutMs,
      orElse: () => stalled(params.timeoutMs / 1000),
    }),
    Effect.map(({ text, usage }): AssistantRow => ({ role: "assistant", text, toolCalls: [], usage, credits })),
  )
}

/** For the host's own small jobs, such as a chat's title. */
export const complete: Answering<"runIsolatedCompletionV2"> = Effect.fnUntraced(function* (params, host, plugin) {
  const { authorization, provider, modelId } = params
  const [model, account] =
    authorization.owner === "host"
      ? [
          authorization.model,
          { authProfileId: authorization.auth.profileId, resolvedApiKey: authorization.auth.apiKey },
        ]
      : [
          configuredModel(params.config, provider, modelId),
          {
            authProfileId: authorization.plan.forwardedAuthProfileId,
            authProfileStore: authorization.authProfileStore,
          },
        ]
  const input = yield* modelInputOf(model, { ...params, ...account }, host, plugin)
  const request = {
    ...input,
    instructions: params.systemPrompt,
    prompt: params.prompt,
    reasoningEffort: effortOf(params.thinkLevel, model),
    onCharge: (yield* ledgerFor(input, {}))("title"),
  }

  yield* host.call(() => params.assertCurrent?.())
  const row = yield* answer(request, model, params, host)
  yield* host.call(() => params.assertCurrent?.())
  return { assistant: assistantMessage(row, model) }
})

/** The reply that a turn still owes after its tools have run. */
export const finalize: Answering<"finalizeSettledTurn"> = Effect.fnUntraced(function* (
  { attempt: params, settledAttempt },
  host,
  plugin,
) {
  const model = withModelOverride(params.config, params.model, plugin.model)
  const account = yield* modelInputOf(model, params, host, plugin)
  const stored = yield* host.call(() => readMessages(targetOf(params)))
  const request = {
    ...account,
    instructions:
      "You are an assistant in OpenClaw. Your tools have already run, and you have none now. Give the user your reply.",
    earlier: yield* earlierRows(params, account, stored),
    prompt: params.prompt,
    reasoningEffort: plugin.reasoningEffort ?? effortOf(params.thinkLevel, model),
    onCharge: (yield* ledgerFor(account, params))(kindOf(params)),
  }
  const row = yield* answer(request, model, params, host)
  const answered = { assistant: assistantMessage(row, model), usage: runUsage(row.usage, row.credits) }
  if (!row.text.trim()) return answered

  // The gateway ends a chat run with the text that was streamed, and stores no reply of its own after tool rows.
  yield* host.tell(() => emit({ params }, "assistant", { text: row.text, delta: row.text }))
  const reply = keyer(params.sessionId, params.runId)(row)
  const marks = params.isTurnTainted?.() || endsTainted(settledAttempt.messagesSnapshot) ? taintedMarks : undefined
  const written = yield* host
    .call(() => storeRows(params, model, [reply], () => marks))
    .pipe(Effect.orElseSucceed(() => []))
  return {
    ...answered,
    ...(written.length > 0 && { assistantTranscriptOwned: true, assistantTranscriptIdempotencyKey: reply.key }),
  }
})
