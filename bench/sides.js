// The library and the bare SDK, each as a way to open a conversation and then take turns in it.
import { CopilotClient } from "@github/copilot-sdk"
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

const instructions = "You are a benchmark."

export const library = (model, provided = Layer.empty) => {
  const home = scratch("bench")
  const environment = { PATH: process.env.PATH, HOME: home, COPILOT_GITHUB_TOKEN: "made-up", ...model.environment }
  const runtime = ManagedRuntime.make(
    Layer.provide(layer({ copilotHome: home, environment }), provided).pipe(
      Layer.merge(Logger.remove(Logger.defaultLogger)),
    ),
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

export const bareSdk = (model) => {
  const home = scratch("bench")
  const env = { PATH: process.env.PATH, HOME: home, ...model.environment }
  const client = new CopilotClient({
    mode: "empty",
    baseDirectory: home,
    workingDirectory: home,
    gitHubToken: "made-up",
    useLoggedInUser: false,
    env,
  })
  return {
    open: async ({ byok, resumeEachTurn } = {}) => {
      const config = {
        model: "scripted",
        streaming: true,
        systemMessage: { mode: "replace", content: instructions },
        availableTools: ["custom:*"],
        disabledMcpServers: ["github-mcp-server"],
        enableSessionTelemetry: false,
        tools: [
          {
            name: "work",
            description: "Works.",
            parameters: { type: "object", properties: {} },
            skipPermission: true,
            handler: () => "done",
          },
        ],
        onEvent: () => undefined,
        ...(byok
          ? { provider: { type: "openai", baseUrl: `${model.url}/v1`, apiKey: "made-up" } }
          : { gitHubToken: "made-up" }),
      }
      let session = await client.createSession(config)
      const { sessionId } = session
      return async (prompt) => {
        session ??= await client.resumeSession(sessionId, config)
        const reply = await session.sendAndWait({ prompt })
        if (resumeEachTurn) session = await session.disconnect()
        return reply?.data.content
      }
    },
    [Symbol.asyncDispose]: () => client.stop().then(() => rmSync(home, { recursive: true })),
  }
}
