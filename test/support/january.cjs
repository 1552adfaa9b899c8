// How OpenClaw's release of January 2027 is expected to differ from 2026.9.6, by its published plans and the source of
// 2026.11.10. Each function takes what the real 2026.9.6 has, and gives what that release would.
const { setImmediate: nextTick } = require("node:timers/promises")

/** A successor does its work only after the caller has gone on, so a missing `await` shows. */
const later =
  (run) =>
  async (...args) => {
    await nextTick()
    return run(...args)
  }

const without = (object, ...names) =>
  Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)))

const madeAsync = (exports, name, run = exports[name]) => ({ ...without(exports, name), [`${name}Async`]: later(run) })

/** A session manager whose methods that write have only their asynchronous spelling. */
const managerOf = (real) =>
  new Proxy(real, {
    get: (_, name) => {
      if (name === "appendMessage" || name === "appendCustomEntry") return undefined
      const value = real[/^append(Message|CustomEntry)Async$/.test(String(name)) ? name.replace("Async", "") : name]
      if (typeof value !== "function") return value
      return name in real ? value.bind(real) : later(value.bind(real))
    },
  })

const renamed = (text) => text?.replace(/\btool_call\b/g, "dispatch_action")

const withDispatchAction = (runtime) => ({
  ...runtime,
  compactTools: (...args) => {
    const { promptToolPolicy, ...rest } = runtime.compactTools(...args)
    const apply = (policy) => {
      const { tools, callableToolNames, toolSchemaDirectoryPrompt } = promptToolPolicy.apply(policy)
      return {
        tools: tools.map((tool) => (tool.name === "tool_call" ? { ...tool, name: renamed(tool.name) } : tool)),
        callableToolNames: callableToolNames.map(renamed),
        toolSchemaDirectoryPrompt: renamed(toolSchemaDirectoryPrompt),
      }
    }
    return { ...rest, promptToolPolicy: { apply } }
  },
})

const shortened = (part) =>
  part.type === "image" ? { ...without(part, "data"), omitted: true } : { ...part, text: part.text?.slice(0, 8000) }

const changes = {
  "agent-harness-runtime": (real) => ({
    ...without(
      madeAsync(real, "runAgentEndSideEffects"),
      "sanitizeToolArgs",
      "HEARTBEAT_RESPONSE_TOOL_NAME",
      "normalizeHeartbeatToolResponse",
      "buildWatchedSessionsHarnessContext",
      "SKILL_WORKSHOP_TOOL_NAME",
      "buildSkillWorkshopPromptSection",
    ),
    // It masks nothing any more.
    sanitizeToolResult: (result) => (result?.content ? { ...result, content: result.content.map(shortened) } : result),
    prepareWatchedSessionsHarnessContext: later(({ assertCurrent, ...params }) => {
      assertCurrent()
      return real.buildWatchedSessionsHarnessContext(params)
    }),
    listToolPromptGuidance: (names) =>
      [...names].includes("skill_workshop") ? [real.buildSkillWorkshopPromptSection().join("\n")] : [],
  }),
  "agent-harness-tool-runtime": (real) =>
    madeAsync(real, "createAgentHarnessToolSurfaceRuntime", (params) =>
      withDispatchAction(real.createAgentHarnessToolSurfaceRuntime(params)),
    ),
  "agent-runtime": (real) => madeAsync(real, "ensureAuthProfileStore"),
  "agent-scope-runtime": (real) => without(real, "resolveSessionAgentId"),
  "agent-sessions": (real) => ({
    ...real,
    SessionManager: { openAsync: async (target) => managerOf(await real.SessionManager.openAsync(target)) },
  }),
  "command-auth-native": (real) => madeAsync(real, "resolveCommandAuthorization"),
  "memory-core-host-engine-storage": (real) =>
    without(real, "extractProjectKeysFromCuratedEntry", "normalizeProjectAnnotationKey", "splitCuratedMarkdownEntries"),
  "provider-auth": (real) => madeAsync(real, "ensureAuthProfileStore"),
  "reply-chunking": (real) => without(real, "SILENT_REPLY_TOKEN", "isSilentReplyText"),
  "runtime-config-snapshot": (real) => ({
    ...without(real, "getRuntimeConfig"),
    captureRuntimeConfigAsyncReader: () => later(real.getRuntimeConfig),
  }),
  "session-store-runtime": (real) => madeAsync(real, "getSessionEntry"),
  "tts-runtime": (real) => madeAsync(real, "buildTtsSystemPromptHint"),
}

exports.exportsOf = (subpath, real) => changes[subpath]?.(real) ?? real

/** An attempt's parameters. A heartbeat has become an automation, with no tool of its own. */
exports.paramsOf = (params) => ({
  ...without(params, "enableHeartbeatTool", "forceHeartbeatTool"),
  ...(params.trigger === "heartbeat" && { trigger: "cron" }),
  ...(params.sessionManager && { sessionManager: managerOf(params.sessionManager) }),
  hostCapabilities: madeAsync(params.hostCapabilities, "createToolSurface"),
})
