import {
  atOutputLimit,
  type EndpointRefusal,
  type FailureReport,
  type ModelCallFailed,
  McpServerFailed,
} from "../Failure.ts"
import type { Signal } from "../Signal.ts"
import { brokenOff, classify, isLastingLimit } from "./classify.ts"

/** A failure, and how long the runtime may go on trying the call before that ends the run. */
export interface Verdict {
  readonly error: ModelCallFailed | McpServerFailed
  readonly patienceMillis: number
}

/** The runtime reports the wait of a limit that it will not sit out just after the failed call. */
const waitForDetailsMillis = 2000

/** As often as the runtime itself lets a text run into the output limit. */
const mostCutShort = 3

/** The proxy saw the endpoint's own answer. The runtime saw only the proxy's, and blames variables we never set. */
export const withRefusal = (report: FailureReport, refusal: EndpointRefusal | undefined): FailureReport =>
  refusal ? { ...report, ...refusal, statusCode: refusal.statusCode ?? report.statusCode } : report

/** Reads one run's signals in order, and says when the run has failed. */
export const makeJudge = (
  lastRefusal: () => EndpointRefusal | undefined,
  rateLimitWaitSeconds: number,
): ((signal: Signal, now: number) => Verdict | undefined) => {
  let lastFailedCall: FailureReport | undefined
  let statedWait: number | undefined
  let finalReport: FailureReport | undefined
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
      if (isLastingLimit(error)) return { error, patienceMillis: refusal ? 0 : waitForDetailsMillis }
      const patienceMillis = (waitingSince ??= now) + rateLimitWaitSeconds * 1000 - now
      return patienceMillis > (retryAfterSeconds ?? 0) * 1000 ? { error, patienceMillis } : atOnce(error)
    }
    // After an overflow the runtime would go on without the oldest messages, and tell no one.
    if (reason === "context-overflow" || reason === "quota") return atOnce(error)
    // The runtime gives up by itself on a refusal from GitHub, unless it can mend it, as by renewing a session token.
    return !refusal && status >= 400 && status < 500 ? undefined : atOnce(error)
  }

  /** The runtime's final report has its own wording and often lacks the server's, so this adds the failed call's. */
  const afterGivingUp = (report: FailureReport, now: number) => {
    const { message: words, body } =
      (report.statusCode === lastFailedCall?.statusCode ? lastFailedCall : undefined) ?? {}
    // A "query" report only repeats the server's words. Other kinds say more, such as when a limit ends.
    const addition = report.errorType === "query" ? "" : `. ${report.message}`
    const message = words ? words + addition : report.message
    return classify(withRefusal({ retryAfterSeconds: statedWait, body, ...report, message }, lastRefusal()), now)
  }

  return (signal, now) => {
    switch (signal._tag) {
      case "CallStarted":
        return (lastFailedCall = undefined)
      case "CallFailed":
        lastFailedCall = signal.report
        return afterFailedCall(signal.report, now)
      case "WaitStated":
        statedWait = signal.seconds
        return finalReport && atOnce(afterGivingUp(finalReport, now))
      case "Failed": {
        finalReport = signal.report
        const lacksWait = signal.statesWait && statedWait === undefined
        return { error: afterGivingUp(finalReport, now), patienceMillis: lacksWait ? waitForDetailsMillis : 0 }
      }
      case "Idle":
        return finalReport && atOnce(afterGivingUp(finalReport, now))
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
      case "Message": {
        calledTools = signal.toolCalls.length > 0
        // The runtime would run the first of them twice, and the other never. The BYOK proxy gives each its own.
        const sharesIds = new Set(signal.toolCalls.map(({ id }) => id)).size < signal.toolCalls.length
        return sharesIds ? atOnce(classify({ message: "the model gave two tool calls one id" })) : undefined
      }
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
