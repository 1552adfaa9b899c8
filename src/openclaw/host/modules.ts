/** Each call that has an `Async` successor after 2026.9.6, which takes the same arguments. */
export type WithAsync<Owner, Name extends string> = {
  [Key in Name & keyof Owner as `${Key}Async`]?: NonNullable<Owner[Key]> extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Result>
    : never
}

type BecameAsync =
  | "buildTtsSystemPromptHint"
  | "createAgentHarnessToolSurfaceRuntime"
  | "ensureAuthProfileStore"
  | "getSessionEntry"
  | "resolveCommandAuthorization"
  | "runAgentEndSideEffects"

type Harness = typeof import("openclaw/plugin-sdk/agent-harness-runtime")
type WatchedSessions = Parameters<Harness["buildWatchedSessionsHarnessContext"]>[0]

/** The other names that 2026.9.6 does not have yet. */
interface Newer {
  captureRuntimeConfigAsyncReader?: () => () => Promise<import("./types.ts").OpenClawConfig>
  listToolPromptGuidance?: (toolNames: Iterable<string>) => Array<string>
  prepareWatchedSessionsHarnessContext?: (
    params: WatchedSessions & { assertCurrent: () => void },
  ) => Promise<string | undefined>
}

type Exports<Module> = Partial<Module> & WithAsync<Module, BecameAsync> & Newer

/** A subpath that this host does not have counts as one that exports nothing. */
function load<Module>(importing: Promise<Module>): Promise<Exports<Module>>
function load(importing: Promise<object>): Promise<object> {
  return importing.catch(() => ({}))
}

/** The parts of the host that we use. A static import of one name that is gone would keep the whole plugin from loading. */
export const modules = {
  "agent-harness-runtime": await load(import("openclaw/plugin-sdk/agent-harness-runtime")),
  "agent-harness-tool-runtime": await load(import("openclaw/plugin-sdk/agent-harness-tool-runtime")),
  "agent-runtime": await load(import("openclaw/plugin-sdk/agent-runtime")),
  "agent-scope-runtime": await load(import("openclaw/plugin-sdk/agent-scope-runtime")),
  "agent-sessions": await load(import("openclaw/plugin-sdk/agent-sessions")),
  "channel-outbound": await load(import("openclaw/plugin-sdk/channel-outbound")),
  "codex-mcp-projection": await load(import("openclaw/plugin-sdk/codex-mcp-projection")),
  "command-auth-native": await load(import("openclaw/plugin-sdk/command-auth-native")),
  core: await load(import("openclaw/plugin-sdk/core")),
  "fetch-runtime": await load(import("openclaw/plugin-sdk/fetch-runtime")),
  llm: await load(import("openclaw/plugin-sdk/llm")),
  "logging-core": await load(import("openclaw/plugin-sdk/logging-core")),
  "media-local-roots": await load(import("openclaw/plugin-sdk/media-local-roots")),
  "memory-host-core": await load(import("openclaw/plugin-sdk/memory-host-core")),
  "plugin-runtime": await load(import("openclaw/plugin-sdk/plugin-runtime")),
  "provider-auth": await load(import("openclaw/plugin-sdk/provider-auth")),
  "provider-catalog-runtime": await load(import("openclaw/plugin-sdk/provider-catalog-runtime")),
  "provider-http": await load(import("openclaw/plugin-sdk/provider-http")),
  routing: await load(import("openclaw/plugin-sdk/routing")),
  "runtime-config-snapshot": await load(import("openclaw/plugin-sdk/runtime-config-snapshot")),
  "secret-input-runtime": await load(import("openclaw/plugin-sdk/secret-input-runtime")),
  "session-store-runtime": await load(import("openclaw/plugin-sdk/session-store-runtime")),
  "session-transcript-runtime": await load(import("openclaw/plugin-sdk/session-transcript-runtime")),
  "ssrf-runtime": await load(import("openclaw/plugin-sdk/ssrf-runtime")),
  "text-chunking": await load(import("openclaw/plugin-sdk/text-chunking")),
  "text-utility-runtime": await load(import("openclaw/plugin-sdk/text-utility-runtime")),
  "tts-runtime": await load(import("openclaw/plugin-sdk/tts-runtime")),
}
