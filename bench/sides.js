// The library, as a way to open a conversation and then take turns in it.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { rmSync } from "node:fs"
import { attempt, layer, tool } from "../src/index.ts"
import { scratch } from "../test/support/system.js"
import { instructions } from "./bareSdk.js"

export const library = (model, provided = Layer.empty) => {
  const home = scratch("bench")
  const environment = { PATH: process.env.PATH, HOME: home, COPILOT_GITHUB_TOKEN: "made-up", ...model.environment }
  const runtime = ManagedRuntime.make(
    Layer.provide(layer({ copilotHome: home, environment }), provided).pipe(Layer.merge(Logger.layer([]))),
  )
  const tools = [
    tool({ name: "work", description: "Works.", parameters: Schema.Struct({}), handler: () => Effect.succeed("done") }),
  ]
  const endpoint = {
    api: "openai-completions",
    baseUrl: `${model.url}/v1`,
    apiKey: Redacted.make("made-up"),
    allowPrivateNetwork: true,
  }
  return {
    home,
    environment,
    run: (effect) => runtime.runPromise(effect),
    open: async ({ byok, conversation = randomUUID() } = {}) => {
      const input = {
        conversation,
        model: "scripted",
        instructions,
        tools,
        onEvent: () => Effect.void,
        ...(byok && { endpoint }),
      }
      return async (prompt) => (await runtime.runPromise(attempt({ ...input, prompt }))).text
    },
    [Symbol.asyncDispose]: () => runtime.dispose().then(() => rmSync(home, { recursive: true })),
  }
}
