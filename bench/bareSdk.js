import { CopilotClient, CopilotRequestHandler } from "@github/copilot-sdk"
import { randomUUID } from "node:crypto"
import { rmSync } from "node:fs"
import { seedEvents } from "../src/domain/runtime/seed.ts"
import { sessionFiles, sessionFsConfig } from "../src/layers/sdk/sessionFiles.ts"
import { scratch } from "../test/support/system.js"

export const instructions = "You are a benchmark."

/**
 * The fastest set-up of the SDK that we know. A session that is to be resumed needs `onDisk`.
 * With `passesOn`, its model calls leave from our process, through the SDK's own handler.
 */
export const bareSdk = (model, { onDisk = false, passesOn = false } = {}) => {
  const home = scratch("bench")
  const env = { PATH: process.env.PATH, HOME: home, ...model.environment }
  const client = new CopilotClient({
    mode: "empty",
    baseDirectory: home,
    workingDirectory: home,
    gitHubToken: "made-up",
    useLoggedInUser: false,
    env,
    ...(!onDisk && { sessionFs: sessionFsConfig(home) }),
    ...(passesOn && { requestHandler: new CopilotRequestHandler() }),
  })
  return {
    home,
    open: async ({ byok, resumeEachTurn, earlier = [] } = {}) => {
      const events = seedEvents(earlier, {})
      const config = {
        model: "scripted",
        streaming: true,
        systemMessage: { mode: "replace", content: instructions },
        availableTools: ["custom:*"],
        disabledMcpServers: ["github-mcp-server"],
        enableSessionTelemetry: false,
        largeOutput: { enabled: false },
        toolSearch: { enabled: false },
        infiniteSessions: { enabled: false },
        ...(!onDisk && { createSessionFsProvider: ({ sessionId }) => sessionFiles(sessionId, events).provider }),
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
      let session = await (events.length > 0
        ? client.resumeSession(randomUUID(), config)
        : client.createSession(config))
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
