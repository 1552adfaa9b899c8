import type { PermissionRequest, PermissionRequestResult } from "@github/copilot-sdk"
import type * as Effect from "effect/Effect"

/** Answers the runtime's own permission requests. Bridged tools never raise one. */
export type PermissionPolicy = (
  request: PermissionRequest,
) => PermissionRequestResult | Promise<PermissionRequestResult>

/** A policy that is an Effect. One that fails is a rejection. */
export type EffectPolicy<R> = (
  request: PermissionRequest,
) => ReturnType<PermissionPolicy> | Effect.Effect<PermissionRequestResult, unknown, R>

const rejection: PermissionRequestResult = { kind: "reject", feedback: "This agent does not allow that action." }

export const rejectAllPolicy: PermissionPolicy = () => rejection

const knownKinds = new Set(["shell", "write", "read", "url", "mcp", "memory", "hook"])

/** A policy that throws, or a kind that it cannot have been written for, is a rejection. */
export const askPolicy = async (
  policy: PermissionPolicy,
  request: PermissionRequest,
  onThrow?: (error: unknown) => void,
): Promise<PermissionRequestResult> => {
  try {
    return knownKinds.has(request.kind) ? await policy(request) : rejection
  } catch (error) {
    onThrow?.(error)
    return rejection
  }
}
