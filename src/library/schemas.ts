// What crosses a network. Nothing that this imports needs Node, so a browser can decode it.

export { Cost } from "../domain/Charge.ts"
export { HistoryPage } from "../domain/HistoryPage.ts"
export { Decision } from "../domain/OpenCalls.ts"
export { Entry, Image, Row, ToolCall } from "../domain/Row.ts"
export { TurnEvent, TurnResult } from "../domain/TurnEvent.ts"
export { Usage } from "../domain/Usage.ts"

export { LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "../domain/Failure.ts"
export { AuthIncomplete, InputInvalid, RequestRefused, WaitRefused } from "../domain/refusals.ts"
export { ClaimLost, DatabaseUnavailable, HomeNotWritable } from "../services/Bindings.ts"
export { EndpointRefused } from "../services/ByokProxy.ts"
export { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
export { LayerClosed } from "../services/Lifetime.ts"
export { SessionUnavailable } from "../services/Sessions.ts"
export { ToolSchemaInvalid } from "../services/ToolBridge.ts"
export { MirrorWriteFailed, TranscriptUnreadable } from "../services/Transcript.ts"
export {
  AnswerInvalid,
  AttemptError,
  ClusterError,
  ClusterUnavailable,
  ConversationError,
  TurnStopped,
} from "./errors.ts"
