import { describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { quietly } from "../support/core.js"
import { checkSameConversation, conversations } from "../support/sameConversation.js"
import { makeWorld } from "./world.js"

const seed = Number(process.env.SEED ?? 1)

describe("a rebuilt session sends the bytes that the live one did", () => {
  it.scopedLive.each(["a subscription", "openai-completions", "openai-responses", "anthropic-messages"])("on %s", (api) =>
    Effect.gen(function* () {
      const { app, model, endpoint } = yield* makeWorld()
      const payer = api === "a subscription" ? {} : { model: "m", endpoint: endpoint({ api, vision: true }) }
      for (const [index, turns] of conversations(seed, 3, 6).entries()) {
        yield* checkSameConversation(turns, { model, app, input: { ...payer, conversation: `c${index}` } })
      }
    }).pipe(quietly),
  )
})
