import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import * as Option from "effect/Option"
import type * as Tracer from "effect/Tracer"
import { ModelCallFailed } from "../domain/failure/Failure.ts"
import { tokens, turns } from "../domain/metrics.ts"
import type { AttemptInput } from "../domain/turn/Attempt.ts"
import type { TurnEvent, TurnResult } from "../domain/turn/TurnEvent.ts"
import { inputOf, type Usage } from "../domain/turn/Usage.ts"
import { logWarning } from "../services/log.ts"
import { modelOf } from "./setup.ts"

// Spans follow OpenTelemetry's GenAI conventions, and carry no text of the conversation.

const usageAttributes = (usage: Usage) => ({
  "gen_ai.usage.input_tokens": inputOf(usage),
  "gen_ai.usage.output_tokens": usage.output,
})

const tokenCounters = (["input", "output", "cacheRead", "cacheWrite"] as const).map(
  (type) => [type, Metric.withAttributes(tokens, { type: type })] as const,
)

/** The runtime makes the model call and reports it afterwards, so its span is dated back. */
export const recordModelCall = ({
  model,
  usage,
  millis,
}: Extract<TurnEvent, { _tag: "ModelCalled" }>): Effect.Effect<void> =>
  Effect.gen(function* () {
    const [tracer, end] = [yield* Effect.tracer, yield* Clock.currentTimeNanos]
    const parent = yield* Effect.option(Effect.currentParentSpan)
    const span = tracer.span({
      name: `chat ${model}`,
      parent,
      annotations: Context.empty(),
      links: [],
      startTime: end - BigInt(Math.round(millis * 1e6)),
      kind: "client",
      root: Option.isNone(parent),
      sampled: Option.getOrUndefined(parent)?.sampled ?? true,
    })
    const attributes = { "gen_ai.operation.name": "chat", "gen_ai.response.model": model, ...usageAttributes(usage) }
    for (const [name, value] of Object.entries(attributes)) span.attribute(name, value)
    span.end(end, Exit.void)
    for (const [type, counter] of tokenCounters) if (usage[type] > 0) yield* Metric.update(counter, usage[type])
  })

/** An error's message stays out of the log, because a provider may quote the chat in it. */
const nameOf = (error: { readonly _tag: string }) => {
  if (error._tag === "RuntimeLost") return "the Copilot runtime was lost"
  if (!(error instanceof ModelCallFailed)) return error._tag
  return `the model call failed (${error.reason}${error.status ? `, HTTP ${error.status}` : ""})`
}

export const logRetry = (error: { readonly _tag: string }): Effect.Effect<void> =>
  logWarning(`Trying the turn again: ${nameOf(error)}.`)

/** The W3C header that makes the runtime's own spans children of ours. */
export const traceparent: Effect.Effect<string | undefined> = Effect.currentSpan.pipe(
  Effect.map(({ traceId, spanId, sampled }) => `00-${traceId}-${spanId}-${sampled ? "01" : "00"}`),
  Effect.orElseSucceed(() => undefined),
)

const outcomeOf = (exit: Exit.Exit<unknown, unknown>) => {
  if (Exit.isSuccess(exit)) return "ok"
  return Cause.hasInterruptsOnly(exit.cause) ? "interrupted" : "failed"
}

export const observeTurn =
  <Tools>(input: AttemptInput<Tools>) =>
  <E extends { readonly _tag: string }, R>(
    turn: Effect.Effect<TurnResult, E, R>,
  ): Effect.Effect<TurnResult, E, Exclude<R, Tracer.ParentSpan>> =>
    turn.pipe(
      Effect.tapError((error) => logWarning(`The turn failed: ${nameOf(error)}.`)),
      Effect.tap(({ usage }) => Effect.annotateCurrentSpan(usageAttributes(usage))),
      Effect.onExit((exit) => Metric.update(Metric.withAttributes(turns, { outcome: outcomeOf(exit) }), 1)),
      Effect.withSpan(
        "invoke_agent",
        {
          attributes: {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": input.endpoint?.api ?? "github-copilot",
            "gen_ai.request.model": modelOf(input),
            ...(input.conversation && { "gen_ai.conversation.id": input.conversation }),
          },
        },
        { captureStackTrace: false },
      ),
    )
