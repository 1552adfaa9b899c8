import { describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { quietly } from "../support/core.js"
import { draws } from "../support/draws.js"
import { checkSameConversation, conversations } from "../support/sameConversation.js"
import { makeWorld } from "./world.js"

const seed = Number(process.env.SEED ?? 1)

/** On this wire a tool's image is a message of its own. Several keep the order in which their tools ended, or steering came. */
const forCompletions = (turn) => ({
  ...turn,
  rounds: turn.rounds.map((round) => ({
    ...round,
    calls: round.calls.map((call, at) => ({
      ...call,
      images: round.steering || at > 0 ? [] : call.images.slice(0, 1),
    })),
  })),
})

describe("a rebuilt session sends the bytes that the live one did", () => {
  it.live.each(["a subscription", "openai-completions", "openai-responses", "anthropic-messages"])("on %s", (api) =>
    Effect.gen(function* () {
      const { app, model, endpoint } = yield* makeWorld()
      const payer =
        api === "a subscription" ? { model: "scripted" } : { model: "m", endpoint: endpoint({ api, vision: true }) }
      for (const [index, turns] of conversations(seed, draws(1, 3), 6).entries()) {
        yield* checkSameConversation(/responses|messages/.test(api) ? turns : turns.map(forCompletions), {
          model,
          app,
          input: { ...payer, conversation: `c${index}` },
        })
      }
    }).pipe(quietly),
  )
})
