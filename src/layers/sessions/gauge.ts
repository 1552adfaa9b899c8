import type { Chosen } from "../../domain/history/Binding.ts"
import { bytesOf, type Message } from "../../domain/history/Message.ts"
import { hasLongRuns } from "../../domain/runtime/oversized.ts"
import type { Signal } from "../../domain/runtime/Signal.ts"
import type { SessionSetup, Tokens } from "../../services/CopilotSdk.ts"

/** About right for code and for CJK text, and high for prose. */
export const bytesPerToken = 3

/** A guess at Copilot's own prompt and tools, until the runtime has counted them. */
const agentBytes = 40_000

const bytesOfSetup = ({ instructions, tools, agent }: SessionSetup) =>
  Buffer.byteLength(instructions) + Buffer.byteLength(JSON.stringify(tools)) + (agent ? agentBytes : 0)

/** How full a session is, as far as that is known without asking the runtime. */
export const makeGauge = (setup: SessionSetup, history: ReadonlyArray<Message>) => {
  let fixedBytes = bytesOfSetup(setup)
  let [counted, bytesSince] = [0, fixedBytes + bytesOf(history)]
  let [imagesRemoved, isClogged] = [0, false]
  let [model, promptLimit]: [string | undefined, number | undefined] = [undefined, undefined]

  return {
    observe: (signal: Signal, sent: ReadonlyArray<Message>) => {
      bytesSince += bytesOf(sent)
      isClogged ||= sent.some((message) => message.role === "assistant" && hasLongRuns(message))
      if (signal._tag === "Billed") model = signal.call.model
      if (signal._tag === "ImagesRemoved") imagesRemoved = signal.count
      if (signal._tag === "Counted") [counted, bytesSince, promptLimit] = [signal.tokens, 0, signal.limit]
    },
    configure: (next: SessionSetup) => void (bytesSince += fixedBytes = bytesOfSetup(next)),
    /** The runtime's count of its last request. */
    counted: () => counted,
    /** The runtime's last count, and a token for each byte since. */
    atMost: () => counted + bytesSince,
    /** For a runtime that cannot count. */
    estimate: (): Tokens => {
      const fixed = Math.ceil(fixedBytes / bytesPerToken)
      return { fixed, history: Math.max(0, counted + Math.ceil(bytesSince / bytesPerToken) - fixed) }
    },
    /** How many images the runtime has said that it leaves out of its requests. */
    imagesRemoved: () => imagesRemoved,
    /** It has a reply that the runtime must not read again. A rebuilt session gets that shortened. */
    isClogged: () => isClogged,
    /** The model that last answered. */
    chosen: (): Chosen | undefined => (model === undefined ? undefined : { model, promptLimit }),
  }
}

export type Gauge = ReturnType<typeof makeGauge>
