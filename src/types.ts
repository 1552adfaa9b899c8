// The types that public signatures name. An app that emits declarations must be able to name each of them too.

export type { SubscriptionInput } from "./attempt/account.ts"
export type { Agent, AgentInput, McpServer, SubAgent } from "./domain/agent/Agent.ts"
export type {
  AccountInput,
  AppAccount,
  AttemptInput,
  CompactInput,
  CompactionNotice,
  Steer,
  SteerMessage,
} from "./domain/turn/Attempt.ts"
export type { Conversation, Cursor } from "./domain/history/Binding.ts"
export type { CacheRetention } from "./domain/cache/Rhythm.ts"
export type { CallReport, Charge, Cost } from "./domain/turn/Charge.ts"
export type { Endpoint, Wire } from "./domain/account/Endpoint.ts"
export type { EndpointRefusal, FailureReport } from "./domain/failure/Failure.ts"
export type { AppCredential, Credential, CredentialInput, GetToken, Identity } from "./domain/account/Identity.ts"
export type { Message } from "./domain/history/Message.ts"
export type { AccountModel, AutoTier, ContextTier, ListedModel, Prices } from "./domain/account/Model.ts"
export type { Waiting } from "./domain/turn/OpenCalls.ts"
export type { EffectPolicy, Permissions } from "./domain/agent/Permission.ts"
export type { EntryQuery, ListQuery, ListedConversation } from "./domain/history/queries.ts"
export type { Answer, Question } from "./domain/turn/Question.ts"
export type { Allowance, Pool, Quota } from "./domain/account/Quota.ts"
export type { Image, Origin, ToolCall } from "./domain/history/Row.ts"
export type { Usage } from "./domain/turn/Usage.ts"
export type { SdkEvent } from "./domain/runtime/events.ts"
export type { Signal } from "./domain/runtime/Signal.ts"
export type { Tool, ToolDefinition, ToolOutput } from "./domain/turn/Tool.ts"
export type { Compaction } from "./domain/turn/TurnEvent.ts"
export type { Window } from "./domain/history/Window.ts"
export type { CachedCall } from "./domain/wire/cached.ts"
export type { MendedCall, ModelRequest } from "./domain/wire/mender.ts"
export type { ListedImages } from "./domain/wire/imageLimits.ts"
export type { Json } from "./domain/wire/Dialect.ts"
export type { SettingsOptions } from "./layers/Settings.ts"
export type { AnswerInput, Answered } from "./library/answer.ts"
export type { Input, MessagesInput, Needs, Requires, ResumeInput } from "./library/attempt.ts"
export type { EntryInput, EraseInput, ListInput, ResetInput } from "./library/conversations.ts"
export type { ToolContext, ToolOptions } from "./library/tool.ts"
export type { Claim, ClaimError } from "./services/Bindings.ts"
export type { Route } from "./services/ByokProxy.ts"
export type { Lease, Workload } from "./services/ClientPool.ts"
export type {
  Outgoing,
  Provider,
  ResponseFormat,
  Runtime,
  SdkRefused,
  SdkSession,
  SessionSetup,
  SessionSpec,
  Tokens,
} from "./services/CopilotSdk.ts"
export type { AutoMemory, Sender } from "./services/Sender.ts"
export type { SessionError } from "./services/Sessions.ts"
export type { CallTool } from "./services/ToolBridge.ts"
export type { Page } from "./services/Transcript.ts"

// What `layer()` provides besides the services that an app may replace. These show in an Effect's requirements.
export type { Catalog } from "./services/Catalog.ts"
export type { CopilotSdk } from "./services/CopilotSdk.ts"
export type { EndpointClient } from "./services/EndpointClient.ts"
export type { Lifetime } from "./services/Lifetime.ts"
export type { SentMessages } from "./services/SentMessages.ts"
export type { Sessions } from "./services/Sessions.ts"
export type { Settings } from "./services/Settings.ts"
