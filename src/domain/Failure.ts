import * as Data from "effect/Data"

/** Named for what the caller should do about it. */
export type FailureReason =
  | "auth"
  | "quota"
  | "rate-limit"
  | "context-overflow"
  | "model-unavailable"
  | "transient"
  | "stalled"
  | "rejected"

const advice: Record<FailureReason, string> = {
  auth: "Sign in again, or check the token or API key.",
  quota: "Wait for the quota to renew, or use another account or model.",
  "rate-limit": "Try again later, or use another model.",
  "context-overflow": "Send less, or use a model with a larger context window.",
  "model-unavailable": "Choose a model that this account or endpoint offers.",
  transient: "Try again.",
  stalled: "Try again, or raise stallTimeoutSeconds (or the provider's timeoutSeconds) if the model is just slow.",
  rejected: "Check the model's settings against what its endpoint accepts.",
}

export class ModelCallFailed extends Data.TaggedError("ModelCallFailed")<{
  readonly reason: FailureReason
  readonly detail: string
  /** What to do, where the reason's usual advice would mislead. */
  readonly advice?: string | undefined
  readonly status?: number | undefined
  readonly retryAfterSeconds?: number | undefined
  /** False once a tool has run or text has gone out: the same turn again would repeat them. */
  readonly replaySafe: boolean
}> {
  override get message(): string {
    return `The model call failed (${this.reason}): ${this.detail.replace(/\.?\s*$/, ".")} ${this.advice ?? advice[this.reason]}`
  }
}

export const stalled = (seconds: number): ModelCallFailed =>
  new ModelCallFailed({ reason: "stalled", detail: `it sent nothing for ${seconds} seconds`, replaySafe: true })

/** What the runtime reports of a failure. */
export interface FailureReport {
  readonly message: string
  readonly errorType?: string | undefined
  readonly errorCode?: string | undefined
  readonly statusCode?: number | undefined
}

const overflow =
  /max_prompt_tokens|context.(length|window|size)|prompt [ia]s too long|prompt token count|too many tokens/i
const noSuchModel =
  /model.{0,80}(not.(found|supported|available|enabled)|does not exist)|(unknown|unsupported|invalid).model/i

// The runtime files most failures under "query", so the status and the wording have to decide.
const reasonOf = ({ message, errorType, errorCode, statusCode: status }: FailureReport): FailureReason => {
  const text = `${errorCode ?? ""} ${message}`
  if (status === 402 || errorType === "quota" || text.includes("insufficient_quota")) return "quota"
  if (status === 429 || errorType === "rate_limit") return "rate-limit"
  if (status !== undefined && (status >= 500 || status === 408)) return "transient"
  if (status === 413 || overflow.test(text)) return "context-overflow"
  if (status === 404 || (status !== 401 && noSuchModel.test(text))) return "model-unavailable"
  if (status === 401 || status === 403 || errorType?.startsWith("auth")) return "auth"
  if (status !== undefined) return "rejected"
  return /\b40[13]\b|not authenticated|No GitHub OAuth token/i.test(text) ? "auth" : "transient"
}

const unitSeconds: Record<string, number> = { second: 1, minute: 60, hour: 3600, day: 86_400 }

/** The runtime gives the wait only in its message: "reset in 1 hour 5 minutes". */
const waitIn = (message: string) => {
  const spans = [...message.matchAll(/(\d+) (second|minute|hour|day)/g)]
  return spans.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (unitSeconds[unit] ?? 0), 0) || undefined
}

/** The provider refused what it is sent only because it took it before: its own opaque reasoning, or an image. */
export const refusesOrigin = ({ reason, detail }: ModelCallFailed): boolean =>
  reason === "rejected" && /encrypted|signature|image/i.test(detail)

export const classify = (report: FailureReport): ModelCallFailed => {
  const reason = reasonOf(report)
  return new ModelCallFailed({
    reason,
    detail: report.message,
    status: report.statusCode,
    retryAfterSeconds: reason === "rate-limit" ? waitIn(report.message) : undefined,
    replaySafe: true,
  })
}
