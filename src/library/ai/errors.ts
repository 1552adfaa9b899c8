import * as AiError from "effect/ai/AiError"
import * as Duration from "effect/Duration"
import type { ModelCallFailed } from "../../domain/failure/Failure.ts"
import type { AttemptError } from "../errors.ts"

// A turn's errors in the terms of `effect/ai`, where an error's reason decides whether a program tries again.

export type Method = "generateText" | "streamText"

export const aiError = (method: Method, reason: AiError.AiErrorReason): AiError.AiError =>
  AiError.make({ module: "CopilotLanguageModel", method, reason })

const reasonOfCall = ({ reason, status, retryAfterSeconds: wait, message: description }: ModelCallFailed) => {
  const headers: Record<string, string> = wait === undefined ? {} : { "retry-after": String(wait) }
  const http = status === undefined ? undefined : { response: { status, headers } }
  switch (reason) {
    case "auth":
      return new AiError.AuthenticationError({
        kind: status === 403 ? "InsufficientPermissions" : "InvalidKey",
        description,
        http,
      })
    case "quota":
      return new AiError.QuotaExhaustedError({ http })
    case "rate-limit":
      return new AiError.RateLimitError({ retryAfter: wait === undefined ? undefined : Duration.seconds(wait), http })
    case "transient":
    case "stalled":
      return new AiError.InternalProviderError({ description, http })
    default:
      return new AiError.InvalidRequestError({ description, http })
  }
}

const reasonOf = (error: AttemptError): AiError.AiErrorReason => {
  const description = error.message
  switch (error._tag) {
    case "ModelCallFailed":
      return reasonOfCall(error)
    case "AuthIncomplete":
      return new AiError.AuthenticationError({
        kind: error.reason === "signed-out" ? "MissingKey" : "Unknown",
        description,
      })
    case "InputInvalid":
      return new AiError.InvalidUserInputError({ description })
    case "EndpointRefused":
      return new AiError.InvalidRequestError({ description })
    case "ToolSchemaInvalid":
      return new AiError.ToolConfigurationError({ toolName: error.tool, description })
    case "RuntimeLost":
      return new AiError.InternalProviderError({ description })
    case "WaitRefused":
      return error.reason === "circular" || error.reason === "too-deep"
        ? new AiError.UnknownError({ description })
        : new AiError.InternalProviderError({ description })
    default:
      return new AiError.UnknownError({ description })
  }
}

/** An `AiError` has its reason as its cause, so our own error is the reason's cause. */
export const toAiError = (method: Method, error: AttemptError): AiError.AiError =>
  aiError(method, Object.assign(reasonOf(error), { cause: error }))
