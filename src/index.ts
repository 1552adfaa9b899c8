import { layer as auth } from "./layers/Auth.ts"
import { layer as bindings, layerMemory as memoryBindings } from "./layers/Bindings.ts"
import { layer as byokProxy } from "./layers/ByokProxy.ts"
import { layer as fileTranscript } from "./layers/FileTranscript.ts"
import { poolOnSdk as clientPool } from "./layers/graph.ts"
import { layer as memoryTranscript } from "./layers/MemoryTranscript.ts"
import { layer as settings } from "./layers/Settings.ts"
import { layer as toolBridge } from "./layers/ToolBridge.ts"
import { layer as transcriptMirror } from "./layers/TranscriptMirror.ts"

export { models, quota } from "./attempt/account.ts"
export { type Copilot, layer } from "./layers/graph.ts"
export { answer, answerWithUsage } from "./library/answer.ts"
export { attempt, resume, stream, streamResume } from "./library/attempt.ts"
export { compact, conversations, erase, fork, history, reset, rewind } from "./library/conversations.ts"
export { tool } from "./library/tool.ts"

export { Binding, emptyBinding } from "./domain/history/Binding.ts"
export { HistoryPage } from "./domain/history/HistoryPage.ts"
export { Decision } from "./domain/turn/OpenCalls.ts"
export { Entry, KeyedRow, Row } from "./domain/history/Row.ts"
export { TurnEvent, TurnResult } from "./domain/turn/TurnEvent.ts"
export { AnswerInvalid, AttemptError, ConversationError } from "./library/errors.ts"

export { LimitReached, ListenerHung, McpServerFailed, ModelCallFailed } from "./domain/failure/Failure.ts"
export { AuthIncomplete, InputInvalid, RequestRefused, WaitRefused } from "./domain/failure/refusals.ts"
export { Auth } from "./services/Auth.ts"
export { Bindings, ClaimLost, DatabaseUnavailable, HomeNotWritable } from "./services/Bindings.ts"
export { ByokProxy, EndpointRefused } from "./services/ByokProxy.ts"
export { ClientPool } from "./services/ClientPool.ts"
export { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "./services/CopilotSdk.ts"
export { LayerClosed } from "./services/Lifetime.ts"
export { SessionUnavailable } from "./services/Sessions.ts"
export { ToolBridge, ToolSchemaInvalid } from "./services/ToolBridge.ts"
export { MirrorWriteFailed, Transcript, TranscriptUnreadable } from "./services/Transcript.ts"
export { TranscriptMirror } from "./services/TranscriptMirror.ts"

export type * from "./types.ts"

/** Our own layer of each service that an app may wrap. `auth` and `clientPool` need `settings`. */
export const layers = {
  auth,
  bindings,
  byokProxy,
  clientPool,
  fileTranscript,
  memoryBindings,
  memoryTranscript,
  settings,
  toolBridge,
  transcriptMirror,
}
