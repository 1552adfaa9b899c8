import type { PermissionRequest, PermissionRequestResult } from "@github/copilot-sdk"

/** Answers the runtime's own permission requests. Bridged tools never raise one. */
export type PermissionPolicy = (
  request: PermissionRequest,
) => PermissionRequestResult | Promise<PermissionRequestResult>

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
