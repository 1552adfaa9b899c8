import * as Schema from "effect/Schema"
import { Cost } from "../domain/Charge.ts"
import { FailureReason, ModelCallFailed } from "../domain/Failure.ts"
import { AuthIncomplete } from "../services/Auth.ts"
import { HomeNotWritable } from "../services/Bindings.ts"
import { EndpointRefused } from "../services/ByokProxy.ts"
import { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { SessionUnavailable } from "../services/Sessions.ts"
import { ToolSchemaInvalid } from "../services/ToolBridge.ts"
import { MirrorWriteFailed, RequestRefused, TranscriptUnreadable } from "../services/Transcript.ts"

// The errors as they cross a network. Each decodes to its class, and has its message for a client that has no class.

const { String: text, Boolean: flag, Number: number, Literal, optional } = Schema

/** A cause is sent as the text that its error's message has of it. */
const cause = Schema.transform(text, Schema.Unknown, { decode: (sent) => sent, encode: (given) => String(given) })

const sent = <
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
const asOne = <A, I>(identifier: string, union: Schema.Schema<A, I>): Schema.Schema<A, I> => {
  const named = union.annotations({ identifier })
  return Schema.suspend(() => named)
}

const ofTurns = Schema.Union(
  sent("AuthIncomplete", AuthIncomplete, Schema.Struct({ reason: Literal("unusable", "signed-out"), message: text })),
  sent("CopilotSdkMissing", CopilotSdkMissing, Schema.Struct({ missing: Literal("sdk", "runtime"), cause })),
  sent("EndpointRefused", EndpointRefused, Schema.Struct({ why: text })),
  sent("HomeNotWritable", HomeNotWritable, Schema.Struct({ home: text, cause, inDatabase: optional(flag) })),
  sent(
    "ModelCallFailed",
    ModelCallFailed,
    Schema.Struct({
      reason: FailureReason,
      detail: text,
      advice: optional(text),
      status: optional(number),
      retryAfterSeconds: optional(number),
      replaySafe: flag,
      limit: optional(Literal("maxSteps", "maxCreditsPerTurn")),
      cost: optional(Cost),
    }),
  ),
  sent(
    "RuntimeLost",
    RuntimeLost,
    Schema.Struct({ replaySafe: flag, layerClosed: optional(flag), cost: optional(Cost) }),
  ),
  sent("RuntimeStartFailed", RuntimeStartFailed, Schema.Struct({ detail: text })),
  sent(
    "SessionUnavailable",
    SessionUnavailable,
    Schema.Struct({ reason: Literal("no-session", "refused"), detail: text }),
  ),
  sent("ToolSchemaInvalid", ToolSchemaInvalid, Schema.Struct({ tool: text, flaw: text })),
  sent("TranscriptUnreadable", TranscriptUnreadable, Schema.Struct({ cause })),
)

const ofConversations = Schema.Union(
  ofTurns,
  sent("MirrorWriteFailed", MirrorWriteFailed, Schema.Struct({ cause })),
  sent(
    "RequestRefused",
    RequestRefused,
    Schema.Struct({ reason: Literal("not-pending", "no-such-entry", "exists", "invalid"), message: text }),
  ),
)

/** Every way in which a turn can fail. */
export const AttemptError = asOne("AttemptError", ofTurns)
export type AttemptError = typeof AttemptError.Type

/** Those, and every way in which `resume` and the functions on conversations can. */
export const ConversationError = asOne("ConversationError", ofConversations)
export type ConversationError = typeof ConversationError.Type
