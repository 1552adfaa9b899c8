import type { Signal } from "../runtime/Signal.ts"
import { brokenOff, classify, isLastingLimit } from "./classify.ts"
import {
  atOutputLimit,
  type EndpointRefusal,
  type FailureReport,
  type ModelCallFailed,
  McpServerFailed,
} from "./Failure.ts"

/** A failure, and how long the runtime may go on trying the call before that ends the run. */
export interface Verdict {
  readonly error: ModelCallFailed | McpServerFailed
  readonly patienceMillis: number
}

/** As often as the runtime itself lets a text run into the output limit. */
const mostCutShort = 3

/** The wire saw the server's own answer. The runtime passes on little of it, and blames variables that we never set. */
export const withRefusal = (report: FailureReport, refusal: EndpointRefusal | undefined): FailureReport =>
  refusal ? { ...report, ...refusal, statusCode: refusal.statusCode ?? report.statusCode } : report

/** Reads one run's signals in order, and says when the run has failed. */
export const makeJudge = (
  lastRefusal: () => EndpointRefusal | undefined,
  rateLimitWaitSeconds: number,
): ((signal: Signal, now: number) => Verdict | undefined) => {
  let waitingSince: number | undefined
  let [cutShort, calledTools] = [0, false]

  const atOnce = (error: Verdict["error"]): Verdict => ({ error, patienceMillis: 0 })

  const afterFailedCall = (report: FailureReport, now: number): Verdict | undefined => {
    const refusal = lastRefusal()
    const error = classify(withRefusal(report, refusal), now)
    const { reason, retryAfterSeconds } = error
    const { statusCode: status = 0 } = report
    if (reason === "transient" && retryAfterSeconds === undefined) return undefined
    // The runtime backs off only after an HTTP status. After an error inside a stream it would ask again at once.
    if (reason === "transient" || (reason === "rate-limit" && (status === 429 || status >= 500))) {
      if (isLastingLimit(error)) return atOnce(error)
      const patienceMillis = (waitingSince ??= now) + rateLimitWaitSeconds * 1000 - now
      return patienceMillis > (retryAfterSeconds ?? 0) * 1000 ? { error, patienceMillis } : atOnce(error)
    }
    // After an overflow the runtime would go on without the oldest messages, and tell no one.
    if (reason === "context-overflow" || reason === "quota") return atOnce(error)
    return refusal?.mayPass ? undefined : atOnce(error)
  }

  return (signal, now) => {
    switch (signal._tag) {
      case "CallFailed":
        return afterFailedCall(signal.report, now)
      case "Failed":
        return atOnce(classify(withRefusal(signal.report, lastRefusal()), now))
      case "McpServerFailed":
        return atOnce(new McpServerFailed({ server: signal.name, detail: signal.cause, replaySafe: true }))
      case "SummaryBilled":
      case "Billed": {
        if ("bySubAgent" in signal) return undefined
        const { finishReason } = signal
        waitingSince = undefined
        cutShort = finishReason === "length" ? cutShort + 1 : 0
        const report = brokenOff(finishReason)
        return report && atOnce(classify(report))
      }
      case "Message":
        calledTools = signal.toolCalls.length > 0
        return undefined
      case "RoundEnded": {
        const stuck = calledTools && cutShort >= mostCutShort
        calledTools = false
        return stuck
          ? atOnce(atOutputLimit(`its tool calls hit the output limit ${cutShort} times in a row`))
          : undefined
      }
      default:
        return undefined
    }
  }
}
