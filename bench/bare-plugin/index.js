// The least that a harness on the Copilot runtime can do. Its turn shows what the host and the runtime take by themselves.
import { appendSessionTranscriptMessagesByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"

export default {
  id: "bare",
  name: "Bare SDK",
  register(api) {
    const { bareSdkUrl, model } = api.pluginConfig
    let sdk, opening
    const open = async () => (sdk = (await import(bareSdkUrl)).bareSdk(model)).open({ byok: true })

    api.registerAgentHarness({
      id: "bare",
      label: "Bare SDK",
      authBootstrap: "harness",
      autoSelection: { providerIds: [] },
      supports: () => ({ supported: true }),
      runAttempt: async ({ prompt }) => ({ assistantTexts: [await (await (opening ??= open()))(prompt)] }),
    })
    api.lifecycle.onDispose(() => sdk?.[Symbol.asyncDispose]())

    // To take 200 turns on each side would add minutes to the benchmark.
    api.registerGatewayMethod("bare.fill", async ({ params: { messages, ...target }, respond }) => {
      await appendSessionTranscriptMessagesByIdentity({ ...target, messages: messages.map((message) => ({ message })) })
      respond(true, {})
    })
  },
}
