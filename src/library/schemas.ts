// What crosses a network. Nothing that this imports needs Node, so a browser can decode it.

export { Cost } from "../domain/turn/Charge.ts"
export { HistoryPage } from "../domain/history/HistoryPage.ts"
export { Decision } from "../domain/turn/OpenCalls.ts"
export { Entry, Image, Row, ToolCall } from "../domain/history/Row.ts"
export { TurnEvent, TurnResult } from "../domain/turn/TurnEvent.ts"
export { Usage } from "../domain/turn/Usage.ts"

export { LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "../domain/failure/Failure.ts"
export { AuthIncomplete, InputInvalid, RequestRefused, WaitRefused } from "../domain/failure/refusals.ts"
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
