import * as Data from "effect/Data"
import * as Schema from "effect/Schema"
import type { Cost } from "./Charge.ts"

/** Named for what the caller should do about it. */
export const FailureReason = Schema.Literal(
  "auth",
  "quota",
  "rate-limit",
  "context-overflow",
  "model-unavailable",
  "transient",
  "stalled",
  "rejected",
)
export type FailureReason = typeof FailureReason.Type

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

/** How far a turn had got when it failed. */
interface SoFar {
  /** False once a tool has run or text has gone out: the same turn again would repeat them. */
  readonly replaySafe: boolean
  readonly cost?: Cost | undefined
}

export class ModelCallFailed extends Data.TaggedError("ModelCallFailed")<
  SoFar & {
    readonly reason: FailureReason
    readonly detail: string
    /** What to do, where the reason's usual advice would mislead. */
    readonly advice?: string | undefined
    readonly status?: number | undefined
    readonly retryAfterSeconds?: number | undefined
  }
> {
  override get message(): string {
    return `The model call failed (${this.reason}): ${this.detail.replace(/\.?\s*$/, ".")} ${this.advice ?? advice[this.reason]}`
  }
}

export const stalled = (seconds: number, sent = "nothing"): ModelCallFailed =>
  new ModelCallFailed({ reason: "stalled", detail: `it sent ${sent} for ${seconds} seconds`, replaySafe: true })

export const atOutputLimit = (detail: string): ModelCallFailed =>
  new ModelCallFailed({
    reason: "rejected",
    detail,
    advice: "Raise the output limit (maxOutputTokens, or the model's maxTokens), or ask for less at a time.",
    replaySafe: true,
  })

/** The caller's own cap has ended the turn. */
export class LimitReached extends Data.TaggedError("LimitReached")<
  SoFar & {
    readonly limit: "maxSteps" | "maxCreditsPerTurn"
    /** The model calls or the credits that the turn has used. */
    readonly used: number
  }
> {
  get detail(): string {
    return `the model had not finished after ${this.used} ${this.limit === "maxSteps" ? "calls" : "credits"}`
  }

  override get message(): string {
    return `The turn was stopped: ${this.detail}. It may be in a loop. If not, raise ${this.limit}.`
  }
}

export class McpServerFailed extends Data.TaggedError("McpServerFailed")<
  SoFar & {
    readonly server: string
    readonly detail: string
  }
> {
  override get message(): string {
    return `The MCP server ${this.server} did not start: ${this.detail.replace(/\.?\s*$/, ".")} Check its entry in mcpServers.`
  }
}

export class ListenerHung extends Data.TaggedError("ListenerHung")<SoFar & { readonly seconds: number }> {
  override get message(): string {
    return `onEvent took over ${this.seconds} seconds with one event. Do slow work in a fiber of its own, and do not wait for steer there.`
  }
}

/** All that is known of a failure. `failure/classify.ts` decides its reason. */
export interface FailureReport {
  readonly message: string
  readonly errorType?: string | undefined
  readonly errorCode?: string | undefined
  readonly statusCode?: number | undefined
  /** The server's error as it came, without secrets. */
  readonly body?: string | undefined
  readonly retryAfterSeconds?: number | undefined
}

/** Why the last request to a BYOK endpoint failed, as the proxy saw it. */
export interface EndpointRefusal extends Pick<FailureReport, "message" | "statusCode" | "body"> {
  readonly retryAfterSeconds: number | undefined
}
