import * as Schema from "effect/Schema"
import { optional, worded } from "../json/fields.ts"
import { Cost } from "../turn/Charge.ts"

/** Named for what the caller should do about it. */
export const FailureReason = Schema.Literals([
  "auth",
  "quota",
  "rate-limit",
  "context-overflow",
  "model-unavailable",
  "transient",
  "stalled",
  "rejected",
])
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
const soFar = {
  /** False once a tool has run or text has gone out: the same turn again would repeat them. */
  replaySafe: Schema.Boolean,
  cost: optional(Cost),
}

export class ModelCallFailed extends Schema.TaggedError<ModelCallFailed>()("ModelCallFailed", {
  ...soFar,
  reason: FailureReason,
  detail: Schema.String,
  /** What to do, where the reason's usual advice would mislead. */
  advice: optional(Schema.String),
  status: optional(Schema.Finite),
  retryAfterSeconds: optional(Schema.Finite),
  ...worded,
}) {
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
export class LimitReached extends Schema.TaggedError<LimitReached>()("LimitReached", {
  ...soFar,
  limit: Schema.Literals(["maxSteps", "maxCreditsPerTurn", "creditsLeft"]),
  /** The model calls or the credits that the turn has used. */
  used: Schema.Finite,
  ...worded,
}) {
  get detail(): string {
    return `the model had not finished after ${this.used} ${this.limit === "maxSteps" ? "calls" : "credits"}`
  }

  override get message(): string {
    if (this.limit === "creditsLeft")
      return "The turn was stopped, because its budget is used up. Add to the budget, and ask again."
    return `The turn was stopped: ${this.detail}. It may be in a loop. If not, raise ${this.limit}.`
  }
}

export class McpServerFailed extends Schema.TaggedError<McpServerFailed>()("McpServerFailed", {
  ...soFar,
  server: Schema.String,
  detail: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `The MCP server ${this.server} did not start: ${this.detail.replace(/\.?\s*$/, ".")} Check its entry in mcpServers.`
  }
}

export class ListenerHung extends Schema.TaggedError<ListenerHung>()("ListenerHung", {
  ...soFar,
  seconds: Schema.Finite,
  ...worded,
}) {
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
  /** What to do, if whoever reports it knows. */
  readonly advice?: string | undefined
}

/** Why a request to GitHub or to a BYOK endpoint failed, as the wire saw it. */
export interface EndpointRefusal extends FailureReport {
  /** The runtime may mend this by itself, as by renewing the token of `auto`'s choice. */
  readonly mayPass?: boolean | undefined
}
