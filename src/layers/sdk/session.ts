import type { CopilotSession } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { hasServers, mayOutliveTurn } from "../../domain/agent/Agent.ts"
import { asShown } from "../../domain/agent/output.ts"
import { Image } from "../../domain/history/Row.ts"
import { maybe } from "../../domain/json/nullable.ts"
import type { RuntimeLost, SdkRefused, SdkSession, SessionSpec } from "../../services/CopilotSdk.ts"
import { stopBackgroundWork } from "./agent/background.ts"
import { restartDeadServers } from "./agent/mcpRestart.ts"
import { responseFormatOf } from "./sessionConfig.ts"
import { wellFormed } from "./wellFormed.ts"

/** What a session needs of its runtime. */
interface Owner {
  readonly call: <A>(request: () => Promise<A>, token?: Redacted.Redacted) => Effect.Effect<A, SdkRefused | RuntimeLost>
  readonly folder: string
  readonly isAlive: () => boolean
  readonly disconnect: () => Promise<void>
}

const noLimits = { promptTokenLimit: 0, outputTokenLimit: 0 }

const asJson = Schema.decodeUnknownSync(Schema.MutableJson)

const decodeResult = Schema.decodeUnknownSync(
  Schema.Struct({
    textResultForLlm: Schema.String,
    resultType: maybe(Schema.String),
    binaryResultsForLlm: maybe(Schema.Array(Image)),
  }),
)

/** The SDK's session as an `SdkSession`. */
export const handleOf = (
  session: CopilotSession,
  { token, agent, onEvent }: SessionSpec,
  { call, folder, isAlive, disconnect }: Owner,
): SdkSession => ({
  send: ({ text, images = [], steering, goOn, traceparent, format }) =>
    call(async () => {
      const options = { ...(traceparent && { traceparent }), ...responseFormatOf(format) }
      if (!steering && hasServers(agent)) await restartDeadServers(session)
      if (goOn) return session.rpc.sendMessages({ messages: [], ...options }).then(() => "")
      const { messageId } = await session.rpc.send({
        prompt: wellFormed(text),
        attachments: images.map((image) => ({ type: "blob", ...image })),
        ...(steering && { mode: "immediate" }),
        ...options,
      })
      return messageId
    }),
  abort: call(() => session.abort()),
  compact: (customInstructions) =>
    call(() => session.rpc.history.compact(customInstructions ? wellFormed({ customInstructions }) : {}), token).pipe(
      // Neither an abort nor a disconnect ends a compaction's model call.
      Effect.onInterrupt(() => Effect.sync(() => void session.rpc.history.abortManualCompaction().catch(() => 0))),
      Effect.asVoid,
    ),
  events: call(() => session.getEvents()),
  tokens: call(async () => {
    const { contextInfo: counts } = await session.rpc.metadata.contextInfo(noLimits)
    return counts
      ? { fixed: counts.totalTokens - counts.conversationTokens, history: counts.conversationTokens }
      : undefined
  }),
  toolSchemas: call(async () => {
    const { tools } = await session.rpc.tools.getCurrentMetadata()
    return new Map(tools?.map(({ name, input_schema: schema }) => [name, wellFormed(schema)]))
  }),
  runTool: ({ id: toolCallId, name, arguments: given }) =>
    call(async () => {
      await session.rpc.tools.initializeAndValidate()
      onEvent({ type: "tool.execution_start", data: { toolCallId, toolName: name, arguments: given } })
      const result = await session.rpc.tools.execute({ name, arguments: asJson(given), toolCallId })
      const whole = typeof result === "string" ? { textResultForLlm: result } : result
      const { textResultForLlm: text, resultType = "success", binaryResultsForLlm = [] } = decodeResult(whole)
      return {
        text: agent ? asShown(agent, text) : text,
        isError: resultType !== "success",
        ...(binaryResultsForLlm.length > 0 && { images: binaryResultsForLlm }),
      }
    }),
  stopCommands: Effect.suspend(() =>
    agent && mayOutliveTurn(agent)
      ? Effect.map(stopBackgroundWork(session, folder, isAlive()), (names) => asShown(agent, names))
      : Effect.succeed([]),
  ),
  disconnect: call(disconnect),
})
