import { adapted, from, type Gap, makeLookup } from "./lookup.ts"
import type { Target } from "./types.ts"

/*
 * All that the plugin takes from the host, under names of our own, with what it costs if the host lacks it.
 * The newest spelling comes first. A call that has an asynchronous spelling is awaited, whichever one was found.
 */

const { gaps: found, optional, needed } = makeLookup()

/** What this host lacks. It is empty on each tested one. */
export const gaps: ReadonlyArray<Gap> = found

const harness = from("agent-harness-runtime")
const toolRuntime = from("agent-harness-tool-runtime")
const agentRuntime = from("agent-runtime")
const agentScope = from("agent-scope-runtime")
const commandAuth = from("command-auth-native")
const providerAuth = from("provider-auth")
const providerHttp = from("provider-http")
const runtimeConfig = from("runtime-config-snapshot")
const sessionStore = from("session-store-runtime")
const transcript = from("session-transcript-runtime")

/** @internal */
export const log = optional("the plugin logs to the console")(harness("embeddedAgentLog")) ?? console

export const PreflightError = optional("a chat is not told why a turn was refused")(
  harness("AgentHarnessPreflightError"),
)

const settings = needed("an agent's settings cannot be read")
export const agents = {
  ids: settings(agentScope("listAgentIds")),
  settings: settings(agentScope("resolveAgentConfig")),
  folder: settings(harness("resolveAgentDir")),
  currentConfig: optional("a chat's summary stays on disk after a reset")(
    // A reader keeps its first answer, so each read makes one.
    adapted(runtimeConfig("captureRuntimeConfigAsyncReader"), (capture) => () => capture()()),
    runtimeConfig("getRuntimeConfig"),
  ),
}

const credentials = needed("the plugin cannot tell whose credential it has")
/** @internal */
export const accounts = {
  store: credentials(providerAuth("ensureAuthProfileStoreAsync"), providerAuth("ensureAuthProfileStore")),
  order: credentials(providerAuth("resolveAuthProfileOrder")),
  providerOf: credentials(agentRuntime("resolveProviderIdForAuth")),
  secret: credentials(agentRuntime("resolveApiKeyForProvider")),
  referredSecret: optional("commands cannot read a profile's tokenRef")(
    from("secret-input-runtime")("resolveRequiredConfiguredSecretRefInputString"),
  ),
  fingerprint: optional("OpenClaw's own assistant cannot run on an auth profile")(
    harness("fingerprintResolvedAuthProfileCredential"),
  ),
  authorize: optional("/copilot shows the account to no one")(
    commandAuth("resolveCommandAuthorizationAsync"),
    commandAuth("resolveCommandAuthorization"),
  ),
}

const picker = optional("the picker and the doctor may take a model for usable that is not")
export const catalog = {
  runtimeOf: picker(commandAuth("resolveEffectiveAgentRuntime")),
  snapshot: picker(agentRuntime("getPreparedModelCatalogSnapshot")),
  ownersOf: picker(from("provider-catalog-runtime")("resolveOwningPluginIdsForProvider")),
}

const guarded = needed("an endpoint cannot be reached under OpenClaw's network policy", "byok")
export const network = {
  fetch: guarded(from("ssrf-runtime")("fetchWithSsrFGuard")),
  requestOfModel: guarded(harness("getModelProviderRequestTransport")),
  requestOfConfig: guarded(providerHttp("sanitizeConfiguredModelProviderRequest")),
  transportOf: guarded(providerHttp("resolveProviderHttpRequestConfig")),
  usesEnvironmentProxy: guarded(from("fetch-runtime")("shouldUseEnvHttpProxyForUrl")),
  isPlaceholderKey: guarded(providerAuth("isNonSecretApiKeyMarker")),
  certificateFlaw: optional("a refused certificate is tried again before it is reported")(
    providerHttp("inspectTlsCertificateError"),
  ),
}

const stored = needed("chats cannot be read and stored")
const unwarned = optional("the owner may not be warned about the allowance")
export const sessions = {
  entry: stored(sessionStore("getSessionEntryAsync"), sessionStore("getSessionEntry")),
  isIncognito: needed("an incognito chat cannot be kept off the disk")(from("routing")("isIncognitoSessionKey")),
  events: stored(transcript("readSessionTranscriptEvents")),
  messagesSince: stored(transcript("readSessionTranscriptVisibleMessageDelta")),
  contextOf: stored(from("agent-sessions")("buildSessionContext")),
  forDisplay: stored(harness("projectAgentHarnessTranscriptMessageForDisplay")),
  append: stored(transcript("appendSessionTranscriptMessagesByIdentity")),
  publish: optional("clients see new messages only after a reload")(
    transcript("publishSessionTranscriptUpdateByIdentity"),
  ),
  /** Only the host's session manager creates a session, as it writes. */
  create: optional("another plugin's run on a new session is not stored")(
    adapted(from("agent-sessions")("SessionManager"), (manager) => async (target: Target) => {
      const session = await manager.openAsync(target)
      const entry = "copilot:session-created"
      return session.appendCustomEntryAsync ? session.appendCustomEntryAsync(entry) : session.appendCustomEntry(entry)
    }),
  ),
  appendReminder: optional("an agent that yields gets no reminder when it is woken")(
    transcript("appendSessionYieldContext"),
  ),
  appendNotice: unwarned(transcript("appendAssistantMirrorMessageByIdentity")),
  sendNotice: unwarned(from("channel-outbound")("sendDurableMessageBatch")),
}

/** A name can outlive its job, as `sanitizeToolResult` did. So one that masks is tried on a made-up token. */
const ifItMasks = <Mask extends (text: string) => unknown>(mask: Mask) => {
  const token = `ghp_${"madeup".repeat(6)}`
  return String(mask(token)).includes(token) ? undefined : mask
}

const masking = needed("secrets in a tool's result cannot be masked")
export const secrets = {
  /** For logs: it also masks whatever is assigned to a name such as `token`. */
  maskForLog: masking(adapted(from("logging-core")("redactToolPayloadText"), ifItMasks)),
  maskField: masking(from("logging-core")("redactSensitiveFieldValue")),
  maskByPatterns: masking(from("logging-core")("redactSensitiveText")),
  /** What the built-in runtime masks a result with, on a host where it does. It is no gap if that is gone. */
  maskResult: adapted(harness("sanitizeToolResult"), ifItMasks).value,
}

const guards = needed("other plugins' hooks cannot guard a turn")
const listeners = optional("other plugins do not hear all that happens in a turn")
/** @internal */
export const hooks = {
  runner: guards(harness("getAgentHarnessHookRunner")),
  channelFields: guards(harness("buildAgentHookContextChannelFields")),
  beforePrompt: guards(harness("resolveAgentHarnessBeforePromptBuildResult")),
  beforeWrite: guards(harness("runAgentHarnessBeforeMessageWriteHook")),
  beforeFinalize: guards(harness("runAgentHarnessBeforeAgentFinalizeHook")),
  toolMiddleware: guards(harness("createAgentToolResultMiddlewareRunner")),
  modelInput: listeners(harness("runAgentHarnessLlmInputHook")),
  modelOutput: listeners(harness("runAgentHarnessLlmOutputHook")),
  afterTool: listeners(harness("runAgentHarnessAfterToolCallHook")),
  beforeCompaction: listeners(harness("runAgentHarnessBeforeCompactionHook")),
  afterCompaction: listeners(harness("runAgentHarnessAfterCompactionHook")),
  /** It starts the hooks, and does not wait for them. */
  ended: listeners(harness("runAgentEndSideEffectsAsync"), harness("runAgentEndSideEffects")),
  awaitEnded: listeners(harness("awaitAgentEndSideEffects")),
  reviewContext: optional("OpenClaw learns no skill from a long turn")(harness("buildEmbeddedForegroundPromptContext")),
}

const policy = needed("OpenClaw's tool policy cannot be applied")
const mcp = optional("the tools of MCP servers may be missing")
/** @internal */
export const toolbox = {
  open: policy(
    toolRuntime("createAgentHarnessToolSurfaceRuntimeAsync"),
    toolRuntime("createAgentHarnessToolSurfaceRuntime"),
  ),
  plan: policy(harness("resolveEmbeddedAttemptToolConstructionPlan")),
  runContext: policy(harness("buildEmbeddedAttemptToolRunContext")),
  narrow: policy(harness("applyEmbeddedAttemptToolsAllow")),
  expandGroups: policy(adapted(harness("toolPolicy"), ({ expandToolGroups }) => expandToolGroups)),
  pluginOf: policy(harness("getPluginToolMeta")),
  channelOf: policy(harness("getChannelAgentToolMeta")),
  validate: policy(from("llm")("validateToolArguments")),
  staysInWorkspace: optional("attachments are read from the workspace alone")(harness("resolveAttemptFsWorkspaceOnly")),
  sharedMcp: mcp(from("codex-mcp-projection")("materializeStaticMcpToolsForHarnessRun")),
  personalMcp: mcp(harness("materializeRequesterScopedMcpToolsForHarnessRun")),
}

const failures = optional("a tool's failure is reported with less detail")
const replay = optional("a turn that has called a tool is not tried again")
const cap = optional("a long result is cut shorter than on the built-in runtime")
const attachments = optional("a tool's files are not attached to the reply")
export const results = {
  isError: needed("a tool's failure cannot be told from its success")(harness("isToolResultError")),
  errorIn: failures(harness("extractToolErrorMessage")),
  wordError: failures(harness("formatToolExecutionErrorMessage")),
  sideEffectOwner: failures(harness("getPluginToolSideEffectOwnerKey")),
  present: failures(harness("finalizeToolTerminalPresentation")),
  isToolSafeToRepeat: replay(harness("isAgentToolReplaySafe")),
  isCallSafeToRepeat: replay(harness("isReplaySafeToolCall")),
  maxChars: cap(from("text-utility-runtime")("resolveLiveToolResultMaxChars")),
  slice: cap(from("text-utility-runtime")("sliceToolResultTextToBudget")),
  acknowledge: optional("a command's end may be reported twice")(toolRuntime("acknowledgeInternalToolResult")),
  spawnIn: optional("a turn may end without waiting for its sub-agent")(
    toolRuntime("normalizeAcceptedSessionSpawnResult"),
  ),
  mediaIn: attachments(harness("extractToolResultMediaArtifact")),
  allowedMedia: attachments(harness("filterToolResultMediaUrls")),
}

const delivery = optional("a reply that the message tool has sent may be sent again")
export const messaging = {
  isSend: delivery(harness("isMessagingToolSendAction")),
  wasDelivered: delivery(harness("isDeliveredMessagingToolResult")),
  targetAsked: delivery(harness("extractMessagingToolSend")),
  targetReached: delivery(harness("extractMessagingToolSendResult")),
  wentToSource: delivery(harness("isDeliveredMessagingToolSendToCurrentSource")),
  isSourceReply: delivery(harness("isDeliveredMessageToolOnlySourceReplyResult")),
  payloadIn: delivery(harness("extractMessagingToolSourceReplyPayload")),
}

const controls = needed("a turn cannot be stopped or steered")
const questions = optional("the agent's questions may go unanswered")
export const runs = {
  register: controls(harness("setActiveEmbeddedRun")),
  unregister: controls(harness("clearActiveEmbeddedRun")),
  whyStopped: optional("clients are not told why a turn was stopped")(harness("resolveAgentRunAbortLifecycleFields")),
  emit: optional("the Control UI shows nothing of a turn until its end")(harness("emitAgentEvent")),
  listen: optional("the wait for an approval counts toward a turn's time limit")(harness("onAgentEvent")),
  ask: questions(harness("runAgentHarnessGatewayQuestion")),
  claimAnswer: questions(harness("claimPendingAgentQuestionAnswer")),
  cancelQuestion: questions(harness("cancelPendingAgentQuestionForSession")),
}

const streaming = optional("a reply is sent whole, and not as it is written")
const progress = optional("tool calls show less progress")
export const display = {
  withoutPrivateText: streaming(from("text-chunking")("sanitizeAssistantVisibleTextWithProfile")),
  withoutDirectives: streaming(from("text-chunking")("stripInlineDirectiveTagsForDisplay")),
  Chunker: streaming(agentRuntime("EmbeddedBlockChunker")),
  argumentsInBrief: progress(harness("inferToolMetaFromArgs")),
  activity: progress(harness("projectAgentToolActivity")),
  toolLine: progress(harness("formatToolAggregate")),
  toolOutput: progress(harness("formatToolProgressOutput")),
  plan: progress(harness("projectProgressCardChannelUpdate")),
}

const ownersRules = needed("the model would not get the workspace's instructions")
const advice = (subject: string) => optional(`the model is not told about ${subject}`)
export const prompts = {
  files: ownersRules(harness("resolveBootstrapFilesForRun")),
  fitFiles: ownersRules(harness("buildBootstrapContextForFiles")),
  credentials: advice("handling credentials")(harness("buildCredentialSafetyPrompt")),
  delegationMode: advice("delegating")(harness("resolveMainSessionDelegationMode")),
  delegation: advice("delegating")(harness("buildDelegationGuidanceSection")),
  plugins: advice("other plugins")(from("plugin-runtime")("listRegisteredPluginAgentPromptGuidance")),
  tools: advice("some tools' rules")(
    harness("listToolPromptGuidance"),
    adapted(
      harness("buildSkillWorkshopPromptSection"),
      (build) => (names: Iterable<string>) => ([...names].includes("skill_workshop") ? build() : []),
    ),
  ),
  memory: advice("its memory")(from("core")("prepareMemorySystemPromptAddition")),
  visibleReply: advice("how its reply is delivered")(harness("buildHarnessVisibleReplyGuidance")),
  widgets: advice("widgets")(harness("buildUiPresentationPrompt")),
  speech: advice("speech")(
    from("tts-runtime")("buildTtsSystemPromptHintAsync"),
    from("tts-runtime")("buildTtsSystemPromptHint"),
  ),
  date: advice("the user's time zone")(harness("buildTemporalContextText")),
  watchedSessions: advice("the sessions that it watches")(
    harness("prepareWatchedSessionsHarnessContext"),
    harness("buildWatchedSessionsHarnessContext"),
  ),
}

const engine = optional("a context engine is passed over, and the transcript serves")
const images = optional("an attached image may not reach the model")
export const context = {
  startEngine: engine(harness("bootstrapHarnessContextEngine")),
  assemble: engine(harness("assembleHarnessContextEngine")),
  memoryPlugin: optional("a chat may be summarized without a memory flush")(
    from("memory-host-core")("getMemoryCapabilityRegistration"),
  ),
  loadImages: images(harness("detectAndLoadAgentHarnessPromptImages")),
  mediaFolders: images(from("media-local-roots")("getAgentScopedMediaLocalRoots")),
}
