import type { PermissionRequest, PermissionRequestResult } from "@github/copilot-sdk"
import type * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"

type Names = ReadonlyArray<string> | undefined

/** What Copilot's own tools may do without asking. A folder may be relative to the working directory. */
export interface Permissions {
  readonly read?: Names
  /** These can be read too. */
  readonly write?: Names
  /** The first words of each command, such as `npm test`, or `*` for any. */
  readonly commands?: Names
  /** Such as `example.com` and `*.example.com`. */
  readonly hosts?: Names
  readonly mcpServers?: Names
  /** With `pending`, a call that no rule covers waits for a decision. Otherwise it goes to `permissionPolicy`. */
  readonly otherwise?: "pending" | undefined
}

/** A host, with its port if it has one, from a name or a URL. */
export const hostIn = (typed: string): string | undefined =>
  URL.parse(typed.includes("://") ? typed : `https://${typed.trim()}`)?.host

const Names = Schema.optional(Schema.Array(Schema.String.check(Schema.isPattern(/\S/))))
const decodePermissions = Schema.decodeUnknownResult(
  Schema.Struct({
    read: Names,
    write: Names,
    commands: Names,
    hosts: Names,
    mcpServers: Names,
    otherwise: Schema.optional(Schema.Literal("pending")),
  }),
  { onExcessProperty: "error" },
)

export const flawInPermissions = (permissions: Permissions): string | undefined => {
  const decoded = decodePermissions(permissions)
  if (Result.isFailure(decoded))
    return `permissions takes lists of names under read, write, commands, hosts and mcpServers, and otherwise: "pending". ${decoded.failure.message}`
  const host = permissions.hosts?.find((typed) => !/^(\*$|(\*\.)?[^*]+$)/.test(hostIn(typed) ?? ""))
  return host && `permissions.hosts has ${JSON.stringify(host)}. Give a host, such as example.com or *.example.com.`
}

/** Answers the runtime's own permission requests. Bridged tools never raise one. */
export type PermissionPolicy = (
  request: PermissionRequest,
) => PermissionRequestResult | Promise<PermissionRequestResult>

/** A policy that is an Effect. One that fails is a rejection. */
export type EffectPolicy<R> = (
  request: PermissionRequest,
) => ReturnType<PermissionPolicy> | Effect.Effect<PermissionRequestResult, unknown, R>

export const notAllowed = "This agent does not allow that action."
export const rejection: PermissionRequestResult = { kind: "reject", feedback: notAllowed }
export const approval: PermissionRequestResult = { kind: "approve-once" }

export const rejectAllPolicy: PermissionPolicy = () => rejection

const knownKinds = new Set(["shell", "write", "read", "url", "mcp", "memory", "hook"])

/** The runtime would keep an approval for a place, or for good, in its home, where every later turn finds it. */
const forSessionAtMost = (answer: PermissionRequestResult): PermissionRequestResult => {
  if (answer.kind === "approve-permanently") return { kind: "approve-for-session", domain: answer.domain }
  if (answer.kind === "approve-for-location") return { kind: "approve-for-session", approval: answer.approval }
  return answer.kind === "approved-for-location" ? approval : answer
}

/** A session that was given such an answer must not take another turn. */
export const isRemembered = ({ kind }: PermissionRequestResult): boolean => kind.endsWith("-for-session")

/** A policy that throws, or a kind that it cannot have been written for, is a rejection. */
export const askPolicy = async (
  policy: PermissionPolicy,
  request: PermissionRequest,
  onThrow?: (error: unknown) => void,
): Promise<PermissionRequestResult> => {
  try {
    return knownKinds.has(request.kind) ? forSessionAtMost(await policy(request)) : rejection
  } catch (error) {
    onThrow?.(error)
    return rejection
  }
}
