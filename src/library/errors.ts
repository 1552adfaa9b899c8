import * as Schema from "effect/Schema"
import { LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "../domain/Failure.ts"
import { InputInvalid, RequestRefused, WaitRefused } from "../domain/refusals.ts"
import { AuthIncomplete } from "../services/Auth.ts"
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
