// Testing your own agent, with no account, no network and no waiting.
import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Schema } from "effect"
import { TestClock } from "effect/testing"
import * as Copilot from "openclaw-copilot-effect"
import { layerInProcess, ScriptedModel } from "openclaw-copilot-effect/testing"

const baker = (onBaking: Effect.Effect<unknown>) =>
  Copilot.attempt({
    prompt: "Bake me a loaf.",
    tools: [
      Copilot.tool({
        name: "bake",
        description: "Bakes for some minutes.",
        parameters: Schema.Struct({ minutes: Schema.Finite }),
        handler: ({ minutes }) =>
          onBaking.pipe(Effect.andThen(Effect.sleep(`${minutes} minutes`)), Effect.as("golden brown")),
      }),
    ],
  })

it.effect("waits for the oven, and tells the model how the loaf came out", () =>
  Effect.gen(function* () {
    const baking = yield* Deferred.make<void>()
    const turn = yield* Effect.forkChild(baker(Deferred.succeed(baking, undefined)))
    yield* Deferred.await(baking)
    yield* TestClock.adjust("45 minutes")

    expect((yield* Fiber.join(turn)).text).toBe("Your loaf is ready.")
    expect((yield* ScriptedModel).requests.at(-1)?.last).toBe("golden brown")
  }).pipe(
    Effect.provide(
      layerInProcess([{ toolCalls: [{ name: "bake", arguments: { minutes: 45 } }] }, "Your loaf is ready."]),
    ),
  ),
)
