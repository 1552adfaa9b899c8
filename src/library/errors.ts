import * as Schema from "effect/Schema"
import { Cost } from "../domain/Charge.ts"
import { FailureReason, LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "../domain/Failure.ts"
import { InputInvalid, RequestRefused, WaitRefused } from "../domain/refusals.ts"
import { AuthIncomplete } from "../services/Auth.ts"
import { ClaimLost, DatabaseUnavailable, HomeNotWritable } from "../services/Bindings.ts"
import { EndpointRefused } from "../services/ByokProxy.ts"
import { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { LayerClosed } from "../services/Lifetime.ts"
import { SessionUnavailable } from "../services/Sessions.ts"
import { ToolSchemaInvalid } from "../services/ToolBridge.ts"
import { MirrorWriteFailed, TranscriptUnreadable } from "../services/Transcript.ts"

// The errors as they cross a network. Each decodes to its class, and has its message for a client that has no class.

const { String: text, Boolean: flag, Number: number, Literal, optional } = Schema

/** A cause can be any value, so it is sent as text: the same text that the error's message quotes. */
const cause = Schema.transform(text, Schema.Unknown, { decode: (sent) => sent, encode: (given) => String(given) })

const errorSchema = <
  Error extends Given & { readonly _tag: Tag; readonly message: string },
  Tag extends string,
  Given,
  Encoded,
>(
  tag: Tag,
  Class: new (fields: NoInfer<Given>) => Error,
  fields: Schema.Schema<Given, Encoded>,
): Schema.Schema<Error, Encoded & { readonly _tag: Tag; readonly message: string }> => {
  const whole = Schema.extend(fields, Schema.Struct({ _tag: Literal(tag), message: text }))
  const own = Schema.validateSync(fields)
  return Schema.transform(Schema.asSchema(whole).annotations({ identifier: tag }), Schema.instanceOf(Class), {
    strict: false,
    decode: (given) => new Class(own(given)),
    encode: (error) => ({ ...own(error), _tag: tag, message: error.message }),
  })
}

/** `HttpApi` takes a bare union apart, and drops the status that an app has given it. */
const opaqueUnion = <A, I>(identifier: string, union: Schema.Schema<A, I>): Schema.Schema<A, I> => {
  const named = union.annotations({ identifier })
  return Schema.suspend(() => named)
}

const soFar = { replaySafe: flag, cost: optional(Cost) }

const turnErrors = Schema.Union(
  errorSchema(
    "AuthIncomplete",
    AuthIncomplete,
    Schema.Struct({ reason: Literal("unusable", "signed-out"), message: text }),
  ),
  errorSchema("CopilotSdkMissing", CopilotSdkMissing, Schema.Struct({ missing: Literal("sdk", "runtime"), cause })),
  errorSchema("EndpointRefused", EndpointRefused, Schema.Struct({ why: text })),
  errorSchema("HomeNotWritable", HomeNotWritable, Schema.Struct({ home: text, cause })),
  errorSchema("ClaimLost", ClaimLost, Schema.Struct({ conversation: text })),
  errorSchema("DatabaseUnavailable", DatabaseUnavailable, Schema.Struct({ detail: text })),
  errorSchema(
    "InputInvalid",
    InputInvalid,
    Schema.Struct({ reason: Literal("malformed", "too-large"), message: text }),
  ),
  errorSchema("LayerClosed", LayerClosed, Schema.Struct({ cost: optional(Cost) })),
  errorSchema(
    "LimitReached",
    LimitReached,
    Schema.Struct({ ...soFar, limit: Literal("maxSteps", "maxCreditsPerTurn"), used: number }),
  ),
  errorSchema("ListenerHung", ListenerHung, Schema.Struct({ ...soFar, seconds: number })),
  errorSchema("McpServerFailed", McpServerFailed, Schema.Struct({ ...soFar, server: text, detail: text })),
  errorSchema("MirrorWriteFailed", MirrorWriteFailed, Schema.Struct({ cause })),
  errorSchema(
    "WaitRefused",
    WaitRefused,
    Schema.Struct({
      reason: Literal("conversation-busy", "runtimes-busy", "sessions-busy", "circular", "too-deep"),
      message: text,
    }),
  ),
  errorSchema(
    "ModelCallFailed",
    ModelCallFailed,
    Schema.Struct({
      reason: FailureReason,
      detail: text,
      advice: optional(text),
      status: optional(number),
      retryAfterSeconds: optional(number),
      replaySafe: flag,
      cost: optional(Cost),
    }),
  ),
  errorSchema("RuntimeLost", RuntimeLost, Schema.Struct({ replaySafe: flag, cost: optional(Cost) })),
  errorSchema("RuntimeStartFailed", RuntimeStartFailed, Schema.Struct({ detail: text })),
  errorSchema(
    "SessionUnavailable",
    SessionUnavailable,
    Schema.Struct({ reason: Literal("no-session", "refused"), detail: text }),
  ),
  errorSchema("ToolSchemaInvalid", ToolSchemaInvalid, Schema.Struct({ tool: text, flaw: text })),
  errorSchema("TranscriptUnreadable", TranscriptUnreadable, Schema.Struct({ cause })),
)

const conversationErrors = Schema.Union(
  turnErrors,
  errorSchema(
    "RequestRefused",
    RequestRefused,
    Schema.Struct({ reason: Literal("not-pending", "no-such-entry", "exists"), message: text }),
  ),
)

/** Every way in which a turn can fail. */
export const AttemptError = opaqueUnion("AttemptError", turnErrors)
export type AttemptError = typeof AttemptError.Type

/** Every way in which a turn, `resume` or a function on conversations can fail. */
export const ConversationError = opaqueUnion("ConversationError", conversationErrors)
export type ConversationError = typeof ConversationError.Type
