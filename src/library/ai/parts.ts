import * as AiError from "@effect/ai/AiError"
import type * as Response from "@effect/ai/Response"
import * as Option from "effect/Option"
import type { TurnEvent, TurnResult } from "../../domain/TurnEvent.ts"
import { inputOf } from "../../domain/Usage.ts"
import type { AttemptError } from "../errors.ts"

// A turn's events, result and errors in the terms of `@effect/ai`.

export const module = "CopilotLanguageModel"

/** All of a response that is not text. Each call of a Toolkit's tool is left open, for `@effect/ai` to run. */
export const closingParts = ({ pending = [], finishReason = "stop", usage, model }: TurnResult) => {
  const inputTokens = inputOf(usage)
  return [
    ...pending.map(({ id, name, arguments: params }) => ({ type: "tool-call", id, name, params }) as const),
    { type: "response-metadata", ...(model && { modelId: model }) } as const,
    {
      type: "finish",
      reason: finishReason,
      usage: {
        inputTokens,
        outputTokens: usage.output,
        totalTokens: inputTokens + usage.output,
        cachedInputTokens: usage.cacheRead,
      },
    } as const,
  ]
}

/** Gives the parts for each event of one turn, in order. Reasoning and text each open and close a block. */
export const makePartReader = (id: string) => {
  let open: "text" | "reasoning" | undefined

  const enter = (block: typeof open): Array<Response.StreamPartEncoded> => {
    const last = open
    open = block
    if (last === block) return []
    return [
      ...(last ? [{ type: `${last}-end`, id } as const] : []),
      ...(block ? [{ type: `${block}-start`, id } as const] : []),
    ]
  }

  return (event: TurnEvent): Array<Response.StreamPartEncoded> => {
    if (event._tag === "TextDelta") return [...enter("text"), { type: "text-delta", id, delta: event.delta }]
    if (event._tag === "ReasoningDelta")
      return [...enter("reasoning"), { type: "reasoning-delta", id, delta: event.delta }]
    return event._tag === "Finished" ? [...enter(undefined), ...closingParts(event.result)] : []
  }
}

/** A program retries by an HTTP status, as it would with any provider. Every other failure is the error's `cause`. */
export const toAiError = (method: string, error: AttemptError): AiError.AiError => {
  const description = error.message
  if (error._tag !== "ModelCallFailed" || error.status === undefined)
    return new AiError.UnknownError({ module, method, description, cause: error })
  const { status, retryAfterSeconds: wait } = error
  return new AiError.HttpResponseError({
    module,
    method,
    description,
    reason: "StatusCode",
    request: { method: "POST", url: "copilot", urlParams: [], hash: Option.none(), headers: {} },
    response: { status, headers: wait === undefined ? {} : { "retry-after": String(wait) } },
  })
}
