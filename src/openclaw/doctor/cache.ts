import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { randomUUID } from "node:crypto"
import { homeOf } from "../../attempt/account.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import { inputOf } from "../../domain/turn/Usage.ts"
import { cacheUsageIn } from "../../domain/wire/cached.ts"
import { layer as memoryTranscript } from "../../layers/MemoryTranscript.ts"
import { attempt } from "../../program.ts"
import { Sessions } from "../../services/Sessions.ts"
import { ledgerFor } from "../meter/record.ts"
import * as words from "../meter/words.ts"
import { inMemory } from "../transcript/incognito.ts"
import { fail, pass } from "./Check.ts"
import { overhearing } from "./overhear.ts"
import { inTwoMinutes, reportThis } from "./turn.ts"

/** About 5,000 tokens. Some Claude models cache nothing under 4,096. */
const filler = Array.from({ length: 500 }, (_, line) => `Line ${line} only makes the request long enough.`).join("\n")

/** Two turns with a rebuild between. The second must come from the cache, and Claude's first be booked for an hour. */
export const probeCache = Effect.fnUntraced(
  function* (account: ModelInput, model: string) {
    const [name, conversation] = [`cache ${model}`, `doctor:${randomUUID()}`]
    let hour: string | undefined
    const say = attempt({
      ...account,
      model,
      conversation,
      cacheRetention: /claude/i.test(model) ? "long" : undefined,
      instructions: `You help to test a connection (${conversation}).\n${filler}`,
      prompt: "Reply with ok.",
      onCharge: (yield* ledgerFor(account, {}))("doctor"),
    }).pipe(
      overhearing((call) => ({
        ...call,
        onEvent: (event) => {
          const usage = cacheUsageIn(event)
          const booked = usage?.cache_creation
          const answer = booked
            ? booked.ephemeral_1h_input_tokens
              ? "booked"
              : "ignored"
            : "taken, and the reply does not say if it holds"
          if (usage) hour ??= call.asksLongLife() ? answer : "refused"
          call.onEvent(event)
        },
      })),
      inTwoMinutes,
    )
    const forget = (yield* Sessions).forget({ id: conversation, home: yield* homeOf(account) })
    const outcome = yield* Effect.result(say.pipe(Effect.andThen(forget), Effect.andThen(say)))
    if (Result.isFailure(outcome)) return [fail(name, outcome.failure.message, reportThis)]

    const { usage } = outcome.success
    const share = usage.cacheRead / Math.max(1, inputOf(usage))
    const detail = `${words.percent(share)} of a second turn came from it${hour ? `; a mark for an hour is ${hour}` : ""}`
    // Gemini promises no hit, and `auto` may have chosen it.
    return [share < 0.5 && /claude|gpt/i.test(model) ? fail(name, detail, reportThis) : pass(name, detail)]
  },
  inMemory,
  Effect.provide(memoryTranscript),
)
