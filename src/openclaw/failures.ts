import { AgentHarnessPreflightError } from "openclaw/plugin-sdk/agent-harness-runtime"
import { type FailureReason, ModelCallFailed } from "../domain/Failure.ts"
import { AuthIncomplete } from "../services/Auth.ts"
import { HomeNotWritable } from "../services/Bindings.ts"
import { EndpointRefused } from "../services/ByokProxy.ts"
import { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { HostCallFailed, Refused } from "./host.ts"

/** The host picks fallback, profile rotation or overflow recovery by an error's status, its code and its wording. */
const hostForms: Record<FailureReason, { readonly lead: string; readonly status?: number; readonly code?: string }> = {
  auth: { lead: "Unauthorized", status: 401 },
  quota: { lead: "Payment required: insufficient credits", status: 402 },
  "rate-limit": { lead: "Rate limit exceeded", status: 429 },
  "context-overflow": { lead: "Context length exceeded", code: "context_length_exceeded" },
  "model-unavailable": { lead: "Model not found", status: 404, code: "model_not_found" },
  transient: { lead: "Internal server error", status: 500 },
  stalled: { lead: "Request timed out", status: 408 },
  rejected: { lead: "Bad request", status: 400 },
}

const fromModel = ({ reason, detail, retryAfterSeconds }: ModelCallFailed) => {
  const { lead, ...fields } = hostForms[reason]
  const wait = retryAfterSeconds === undefined ? "" : ` Retry after ${retryAfterSeconds} seconds.`
  return Object.assign(new Error(`${lead} (${reason}): ${detail}${wait}`), fields)
}

export const signInCommand = "openclaw models auth login --provider github-copilot"

const setUpErrors = [AuthIncomplete, CopilotSdkMissing, EndpointRefused, HomeNotWritable, Refused, RuntimeStartFailed]

export const toHostError = (error: unknown): unknown => {
  if (error instanceof ModelCallFailed) return fromModel(error)
  if (error instanceof HostCallFailed) return error.cause
  if (!(error instanceof Error && setUpErrors.some((kind) => error instanceof kind))) return error
  // The host shows the user a preflight error's own words, and a general apology for any other.
  // It cuts them short, so the command comes first.
  const signedOut = error instanceof AuthIncomplete && error.reason === "signed-out"
  const userMessage = signedOut ? `Sign in with \`${signInCommand}\`. ${error.message}` : error.message
  return Object.assign(
    new AgentHarnessPreflightError(userMessage, { userMessage }),
    "code" in error && { code: error.code },
  )
}

export const forbidsReplay = (error: unknown): boolean =>
  (error instanceof ModelCallFailed || error instanceof RuntimeLost) && !error.replaySafe
