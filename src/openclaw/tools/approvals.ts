import * as Schema from "effect/Schema"
import { buildTypedExecApprovalPendingReplyPayload } from "openclaw/plugin-sdk/approval-reply-runtime"
import { defined } from "../defined.ts"
import type { HostTurn } from "../turn/HostTurn.ts"

// A command that needs an approval. The host words the request, so that the model cannot misstate what would run.

const text = Schema.optional(Schema.String)
const Host = Schema.Literal("gateway", "node")

const Pending = Schema.Struct({
  status: Schema.Literal("approval-pending"),
  approvalId: Schema.String,
  approvalSlug: Schema.String,
  command: Schema.String,
  host: Host,
  expiresAtMs: Schema.optional(Schema.Number),
  allowedDecisions: Schema.optional(Schema.Array(Schema.Literal("allow-once", "allow-always", "deny"))),
  cwd: text,
  nodeId: text,
  warningText: text,
})

const Unavailable = Schema.Struct({
  status: Schema.Literal("approval-unavailable"),
  reason: Schema.String,
  command: text,
  host: Schema.optional(Host),
  warningText: text,
})

export const decodeApproval = Schema.decodeUnknownOption(Schema.Union(Pending, Unavailable))

type Approval = typeof Pending.Type | typeof Unavailable.Type

/** Where no one can be asked, the tool's result says why, and the model passes that on. */
export const askForApproval = async ({ params, record }: HostTurn, approval: Approval): Promise<void> => {
  if (!params.onToolResult || approval.status !== "approval-pending") return
  await params.onToolResult(buildTypedExecApprovalPendingReplyPayload(defined(approval)))
  record({ _tag: "ApprovalAsked" })
}
