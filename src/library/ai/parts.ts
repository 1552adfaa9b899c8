import type * as Response from "effect/ai/Response"
import type { TurnEvent, TurnResult } from "../../domain/turn/TurnEvent.ts"
import { inputOf } from "../../domain/turn/Usage.ts"

// A turn's events and result in the terms of `effect/ai`.

/** All of a response that is not text. Each call of a Toolkit's tool is left open, for `effect/ai` to run. */
export const closingParts = ({ pending = [], finishReason = "stop", usage, model }: TurnResult) => {
  const { input: uncached, output, cacheRead, cacheWrite } = usage
  return [
    ...pending.map(({ id, name, arguments: params }) => ({ type: "tool-call", id, name, params }) as const),
    { type: "response-metadata", ...(model && { modelId: model }) } as const,
    {
      type: "finish",
      reason: finishReason,
      usage: {
        inputTokens: { total: inputOf(usage), uncached, cacheRead, cacheWrite },
        outputTokens: { total: output },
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
