import { layer as auth } from "./layers/Auth.ts"
import { layer as bindings, layerMemory as memoryBindings } from "./layers/Bindings.ts"
import { layer as byokProxy } from "./layers/ByokProxy.ts"
import { layer as catalog } from "./layers/Catalog.ts"
import { layer as clientPool } from "./layers/ClientPool.ts"
import { layer as copilotSdk } from "./layers/CopilotSdk.ts"
import { layer as endpointClient } from "./layers/EndpointClient.ts"
import { layer as fileTranscript } from "./layers/FileTranscript.ts"
import { layer as memoryTranscript } from "./layers/MemoryTranscript.ts"
import { layer as sessions } from "./layers/Sessions.ts"
import { layer as settings } from "./layers/Settings.ts"
import { layer as toolBridge } from "./layers/ToolBridge.ts"
import { layer as transcriptMirror } from "./layers/TranscriptMirror.ts"

export { models, quota } from "./attempt/account.ts"
export { compact } from "./attempt/compact.ts"
export { reset } from "./attempt/reset.ts"
export { type Copilot, layer } from "./layers/graph.ts"
export { answer, AnswerInvalid, answerWithUsage } from "./library/answer.ts"
export { attempt, resume, stream, streamResume } from "./library/attempt.ts"
export { conversations, fork, history, rewind } from "./library/conversations.ts"
export { tool } from "./library/tool.ts"

export { Binding, emptyBinding } from "./domain/Binding.ts"
export { Decision } from "./domain/OpenCalls.ts"
export { Entry, KeyedRow, Row } from "./domain/Row.ts"
export { TurnEvent, TurnResult } from "./domain/TurnEvent.ts"
export { HistoryPage } from "./library/conversations.ts"
export { AttemptError, ConversationError } from "./library/errors.ts"

export { ModelCallFailed } from "./domain/Failure.ts"
export { Auth, AuthIncomplete } from "./services/Auth.ts"
export { Bindings, HomeNotWritable } from "./services/Bindings.ts"
export { ByokProxy, EndpointRefused } from "./services/ByokProxy.ts"
export { Catalog } from "./services/Catalog.ts"
export { ClientPool } from "./services/ClientPool.ts"
export { CopilotSdk, CopilotSdkMissing, RuntimeLost, RuntimeStartFailed, SdkRefused } from "./services/CopilotSdk.ts"
export { EndpointClient } from "./services/EndpointClient.ts"
export { Sessions, SessionUnavailable } from "./services/Sessions.ts"
export { Settings } from "./services/Settings.ts"
export { ToolBridge, ToolSchemaInvalid } from "./services/ToolBridge.ts"
export { MirrorWriteFailed, RequestRefused, Transcript, TranscriptUnreadable } from "./services/Transcript.ts"
export { TranscriptMirror } from "./services/TranscriptMirror.ts"

export type * from "./types.ts"

/** Each service's own layer, for wrapping one or for building the graph by hand. */
export const layers = {
  auth,
  bindings,
  byokProxy,
  catalog,
  clientPool,
  copilotSdk,
  endpointClient,
  fileTranscript,
  memoryBindings,
  memoryTranscript,
  sessions,
  settings,
  toolBridge,
  transcriptMirror,
}
