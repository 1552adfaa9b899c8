import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Chosen } from "../../domain/Binding.ts"
import { bytesOf, type Message } from "../../domain/Message.ts"
import type { SdkEvent, Signal } from "../../domain/Signal.ts"
import type { SessionSetup, Tokens } from "../../services/CopilotSdk.ts"

/** How full a session is, as far as that is known without asking the runtime. */
export interface Gauge {
  readonly observe: (event: SdkEvent, sent: ReadonlyArray<Message>, signal: Signal | undefined) => void
  readonly configure: (setup: SessionSetup) => void
  /** The runtime's last count, and a token for each byte since. */
  readonly atMost: () => number
  /** For a runtime that cannot count. */
  readonly estimate: () => Tokens
  /** How many images the runtime has said that it leaves out of its requests. */
  readonly imagesRemoved: () => number
  /** The model that last answered. */
  readonly chosen: () => Chosen | undefined
}

/** About right for code and for CJK text, and high for prose. */
export const bytesPerToken = 3

const decodeUsage = Schema.decodeUnknownOption(
  Schema.Struct({ currentTokens: Schema.Number, tokenLimit: Schema.Number }),
)

const decodeWarning = Schema.decodeUnknownOption(Schema.Struct({ message: Schema.String }))

/** A guess at Copilot's own prompt and tools, until the runtime has counted them. */
const agentBytes = 40_000

const bytesOfSetup = ({ instructions, tools, agent }: SessionSetup) =>
  Buffer.byteLength(instructions) + Buffer.byteLength(JSON.stringify(tools)) + (agent ? agentBytes : 0)

export const makeGauge = (setup: SessionSetup, history: ReadonlyArray<Message>): Gauge => {
  let fixedBytes = bytesOfSetup(setup)
  let [counted, bytesSince] = [0, fixedBytes + bytesOf(history)]
  let imagesRemoved = 0
  let [model, promptLimit]: [string | undefined, number | undefined] = [undefined, undefined]

  return {
    observe: ({ type, data }, sent, signal) => {
      bytesSince += bytesOf(sent)
      if (signal?._tag === "Billed") model = signal.model
      const warning = type === "session.warning" && Option.getOrUndefined(decodeWarning(data))
      if (warning) imagesRemoved = Number(/^Removed (\d+) image/.exec(warning.message)?.[1] ?? imagesRemoved)
      const usage = type === "session.usage_info" && Option.getOrUndefined(decodeUsage(data))
      if (usage) [counted, bytesSince, promptLimit] = [usage.currentTokens, 0, usage.tokenLimit]
    },
    configure: (next) => void (bytesSince += fixedBytes = bytesOfSetup(next)),
    atMost: () => counted + bytesSince,
    estimate: () => {
      const fixed = Math.ceil(fixedBytes / bytesPerToken)
      return { fixed, history: Math.max(0, counted + Math.ceil(bytesSince / bytesPerToken) - fixed) }
    },
    imagesRemoved: () => imagesRemoved,
    chosen: () => (model === undefined ? undefined : { model, promptLimit }),
  }
}
