import * as Predicate from "effect/Predicate"
import type { Quota } from "../../domain/account/Quota.ts"
import { needsSetUp } from "../../domain/failure/classify.ts"
import { type FailureReason, LimitReached, ListenerHung, ModelCallFailed } from "../../domain/failure/Failure.ts"
import { InputInvalid, WaitRefused } from "../../domain/failure/refusals.ts"
import { AuthIncomplete } from "../../domain/failure/refusals.ts"
import { HomeNotWritable } from "../../services/Bindings.ts"
import { EndpointRefused } from "../../services/ByokProxy.ts"
import { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../../services/CopilotSdk.ts"
import { LayerClosed } from "../../services/Lifetime.ts"
import { HostCallFailed, Refused } from "./Host.ts"
import { PreflightError } from "./openclaw.ts"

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

const fromModel = ({
  reason,
  detail,
  retryAfterSeconds,
}: Pick<ModelCallFailed, "reason" | "detail" | "retryAfterSeconds">) => {
  const { lead, ...fields } = hostForms[reason]
  const wait = retryAfterSeconds === undefined ? "" : ` Retry after ${retryAfterSeconds} seconds.`
  return Object.assign(new Error(`${lead} (${reason}): ${detail}${wait}`), fields)
}

export const signInCommand = "openclaw models auth login --provider github-copilot"

/** Every other model on this plugin would fail in the same way. */
const isPluginError = (error: unknown) =>
  [CopilotSdkMissing, HomeNotWritable, RuntimeStartFailed].some((kind) => error instanceof kind) ||
  (error instanceof WaitRefused && error.reason === "runtimes-busy")

/** Another model may have another account or endpoint. */
const isModelError = (error: unknown) =>
  [AuthIncomplete, EndpointRefused, Refused].some((kind) => error instanceof kind)

class PlainPreflight extends Error {
  constructor(message: string, { userMessage }: { readonly userMessage: string; readonly scope?: "harness" }) {
    super(message)
    Object.assign(this, { userMessage })
  }
}

const Preflight = PreflightError ?? PlainPreflight

/**
 * The host shows the user a preflight error's own words, and a general apology for any other.
 * With a scope, it goes on to a fallback on another runtime. Without one it would try no fallback at all.
 */
export const refusal = (userMessage: string): Error => new Preflight(userMessage, { userMessage, scope: "harness" })

/** What to throw for a turn that could not start, if `error` is of that kind. */
export const refusalOf = (error: unknown, isLastModel = true): Error | undefined => {
  if (!(error instanceof Error && (isPluginError(error) || isModelError(error)))) return undefined
  // The host cuts the words short, so the command comes first.
  const signedOut = error instanceof AuthIncomplete && error.reason === "signed-out"
  const message = signedOut ? `Sign in with \`${signInCommand}\`. ${error.message}` : error.message
  // A preflight error would skip the fallbacks that run on this plugin.
  if (!isLastModel && isModelError(error)) return new Error(message)
  return Object.assign(refusal(message), "code" in error && { code: error.code })
}

/**
 * The host shows the user these words, tries no fallback, and holds nothing against the account.
 * It would take words such as "credits" in the error's own message for a billing failure, so those are left out there.
 */
const finalError = (message: string, userMessage = message) => new Preflight(message, { userMessage })

export const isFinalError = (error: unknown): error is Error => error instanceof Preflight

const allowanceGone = "The Copilot allowance is used up."

/** What an owner can do about that. */
export const usedUpFix = ({ unit, pool }: Partial<Quota> = {}): string => {
  if (pool) return "Wait for it to renew, or ask the organization's owner to raise the budget."
  const orFree =
    unit === "premium-requests" ? " A model that costs nothing still runs: /copilot models lists them." : ""
  return `Wait for it to renew, or raise the budget or the plan on GitHub.${orFree}`
}

const modelLacking = "This Copilot account cannot run that model. Pick another: /copilot models lists them."

const setUpLacking = "GitHub Copilot cannot be used from here. `openclaw copilot doctor --live` says why."

/**
 * For a failure that says nothing against the account's other models. Told of it in the usual form, the host would
 * disable the account: for ten minutes after a billing failure, and for a while after two models that it lacks.
 */
export const errorSparingAccount = (
  error: unknown,
  { isLastModel, forOwner, quota }: { isLastModel: boolean; forOwner: boolean; quota: Quota | undefined },
): Error | undefined => {
  if (!(error instanceof ModelCallFailed)) return undefined
  const message = needsSetUp(error) ? setUpLacking : error.reason === "quota" ? allowanceGone : modelLacking
  if (!isLastModel) return new Error(message)
  if (message === allowanceGone) return finalError(message, `${message} ${usedUpFix(forOwner ? quota : undefined)}`)
  const detail = `${error.detail.replace(/\.?$/, ".")} ${error.advice ?? "Pick one with /model."}`
  return finalError(message, forOwner ? detail : message)
}

const creditCapError = ({ detail }: LimitReached) =>
  finalError(
    "The turn was stopped at maxCreditsPerTurn.",
    `This turn was stopped at its cap: ${detail}. Send a message to go on, or raise maxCreditsPerTurn.`,
  )

export const toHostError = (error: unknown): unknown => {
  if (error instanceof ModelCallFailed)
    return fromModel(needsSetUp(error) ? { reason: error.reason, detail: `${error.detail} ${error.advice}` } : error)
  // The plugin sets no cap on steps.
  if (error instanceof LimitReached) return creditCapError(error)
  if (error instanceof InputInvalid)
    return fromModel({ reason: error.reason === "too-large" ? "context-overflow" : "rejected", detail: error.message })
  if (error instanceof ListenerHung) return fromModel({ reason: "stalled", detail: error.message })
  if (error instanceof HostCallFailed) return error.cause
  if (error instanceof RuntimeLost || error instanceof LayerClosed)
    return fromModel({ reason: "transient", detail: error.message })
  return refusalOf(error) ?? error
}

export const forbidsReplay = (error: unknown): boolean =>
  error instanceof LayerClosed || (Predicate.hasProperty(error, "replaySafe") && error.replaySafe === false)
