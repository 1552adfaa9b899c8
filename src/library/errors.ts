import * as Schema from "effect/Schema"
import { LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "../domain/failure/Failure.ts"
import { AuthIncomplete, InputInvalid, RequestRefused, WaitRefused } from "../domain/failure/refusals.ts"
import { worded } from "../domain/json/fields.ts"
import { Cost } from "../domain/turn/Charge.ts"
import { Usage } from "../domain/turn/Usage.ts"
import { ClaimLost, DatabaseUnavailable, HomeNotWritable } from "../services/Bindings.ts"
import { EndpointRefused } from "../services/ByokProxy.ts"
import { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { LayerClosed } from "../services/Lifetime.ts"
import { SessionUnavailable } from "../services/Sessions.ts"
import { ToolSchemaInvalid } from "../services/ToolBridge.ts"
import { MirrorWriteFailed, TranscriptUnreadable } from "../services/Transcript.ts"

/** Every way in which a turn can fail. */
export const AttemptError = Schema.Union([
  AuthIncomplete,
  ClaimLost,
  CopilotSdkMissing,
  DatabaseUnavailable,
  EndpointRefused,
  HomeNotWritable,
  InputInvalid,
  LayerClosed,
  LimitReached,
  ListenerHung,
  McpServerFailed,
  MirrorWriteFailed,
  ModelCallFailed,
  RuntimeLost,
  RuntimeStartFailed,
  SessionUnavailable,
  ToolSchemaInvalid,
  TranscriptUnreadable,
  WaitRefused,
]).annotate({ identifier: "AttemptError" })
export type AttemptError = typeof AttemptError.Type

/** Every way in which a turn, `resume` or a function on conversations can fail. */
export const ConversationError = Schema.Union([...AttemptError.members, RequestRefused]).annotate({
  identifier: "ConversationError",
})
export type ConversationError = typeof ConversationError.Type

export class AnswerInvalid extends Schema.TaggedError<AnswerInvalid>()("AnswerInvalid", {
  text: Schema.String,
  issues: Schema.String,
  /** The sum over all tries. */
  usage: Usage,
  cost: Cost,
  ...worded,
}) {
  override get message(): string {
    return `The model's answer does not fit the schema (${this.issues}). Ask again, or describe the fields more fully.`
  }
}

/** `stop` has ended the turn, or one of its own tools or listeners has interrupted itself. */
export class TurnStopped extends Schema.TaggedError<TurnStopped>()("TurnStopped", {}) {
  override get message(): string {
    return "The turn was stopped. To go on with it, ask again with the same turnId."
  }
}

/** No runner has taken the request. If it was stored, it runs once one does. */
export class ClusterUnavailable extends Schema.TaggedError<ClusterUnavailable>()("ClusterUnavailable", {
  message: Schema.String,
}) {}

/** Every way in which a turn on a cluster can fail. */
export const ClusterError = Schema.Union([ConversationError, TurnStopped, ClusterUnavailable])
export type ClusterError = typeof ClusterError.Type
