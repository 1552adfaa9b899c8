import type {
  InfiniteSessionConfig,
  PermissionRequest,
  PermissionRequestResult,
  SessionHooks,
} from "@github/copilot-sdk"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Wire } from "../domain/account/Endpoint.ts"
import type { Environment } from "../domain/account/Identity.ts"
import type { AccountModel, AutoTier, ContextTier, ListedModel, ReasoningEffort } from "../domain/account/Model.ts"
import type { Quota } from "../domain/account/Quota.ts"
import type { Agent } from "../domain/agent/Agent.ts"
import type { FailureReport } from "../domain/failure/Failure.ts"
import type { Image, ToolCall } from "../domain/history/Row.ts"
import { cause, optional, worded } from "../domain/json/fields.ts"
import type { SdkEvent } from "../domain/runtime/events.ts"
import { Cost } from "../domain/turn/Charge.ts"
import type { Answer, Question } from "../domain/turn/Question.ts"
import type { ToolDefinition, ToolOutput } from "../domain/turn/Tool.ts"
import type { Sender } from "./Sender.ts"

export class CopilotSdkMissing extends Schema.TaggedError<CopilotSdkMissing>()("CopilotSdkMissing", {
  missing: Schema.Literals(["sdk", "runtime"]),
  cause,
  ...worded,
}) {
  readonly code = "COPILOT_SDK_MISSING"

  override get message(): string {
    const what =
      this.missing === "sdk"
        ? "@github/copilot-sdk is not installed"
        : "the Copilot runtime, an optional dependency, is not installed"
    return `${this.code}: ${what}. Reinstall: openclaw plugins install <git:URL or npm-pack:FILE> --force --accept-capabilities (in an app: npm install)`
  }
}

export class RuntimeStartFailed extends Schema.TaggedError<RuntimeStartFailed>()("RuntimeStartFailed", {
  detail: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `The Copilot runtime did not start: ${this.detail}`
  }
}

export class RuntimeLost extends Schema.TaggedError<RuntimeLost>()("RuntimeLost", {
  replaySafe: Schema.Boolean,
  /** What the turn had cost by then. */
  cost: optional(Cost),
  ...worded,
}) {
  override get message(): string {
    return "The Copilot runtime stopped, and the work could not go on with another. The conversation is intact: send the next message."
  }
}

/** The runtime is alive, and said no. */
export class SdkRefused extends Schema.TaggedError<SdkRefused>()("SdkRefused", {
  message: Schema.String,
  /** The request to GitHub that had failed. */
  report: optional(Schema.declare((value): value is FailureReport => Predicate.hasProperty(value, "message"))),
}) {}

type Call<A> = Effect.Effect<A, SdkRefused | RuntimeLost>

export interface RuntimeSpec {
  readonly home: string
  readonly environment: Environment
  /** What a turn adds to that for its commands. */
  readonly variables?: Environment | undefined
  readonly token: Redacted.Redacted | undefined
  readonly useLoggedInUser: boolean
  /** Its sessions are on a subscription. Those on BYOK call the proxy, and would only be slowed by the SDK's handler. */
  readonly callsGitHub: boolean
}

/** Where the runtime sends a BYOK session's requests: always our proxy. */
export interface Provider {
  readonly wire: Wire
  readonly baseUrl: string
  readonly token: Redacted.Redacted
}

/** The part of a session's config that is plain data. */
export interface SessionSetup {
  readonly model: string
  readonly instructions: string
  readonly tools: ReadonlyArray<ToolDefinition>
  readonly asksUser: boolean
  readonly promptLimit?: number | undefined
  readonly contextTier?: ContextTier | undefined
  readonly autoTier?: AutoTier | undefined
  /** Set for `auto`, which has no limit of its own. */
  readonly choices?: AccountModel["choices"]
  readonly vision?: boolean | undefined
  readonly reasoningEffort?: ReasoningEffort | undefined
  readonly workingDirectory?: string | undefined
  readonly infiniteSessions?: InfiniteSessionConfig | undefined
  readonly telemetry?: boolean | undefined
  readonly agent?: Agent | undefined
  /** Send each prompt as it is. The runtime would put the time ahead of it. */
  readonly plainPrompts?: boolean | undefined
  /** The model can be held to a `ResponseFormat`. */
  readonly takesFormat?: boolean | undefined
}

/** How the runtime calls back. */
export interface SessionCallbacks {
  readonly onEvent: (event: SdkEvent) => void
  readonly callTool: (call: ToolCall) => Promise<ToolOutput>
  readonly ask: (question: Question) => Promise<Answer>
  readonly permit: (request: PermissionRequest) => Promise<PermissionRequestResult>
  /** Ahead of each call of Copilot's own tools and of MCP's. Words are a refusal. */
  readonly beforeCall: (call: Omit<ToolCall, "id">, isAllowedByHook: boolean) => Promise<string | undefined>
}

export interface SessionSpec extends SessionSetup, SessionCallbacks {
  readonly id: string
  readonly token: Redacted.Redacted | undefined
  readonly provider: Provider | undefined
  readonly hooks: SessionHooks | undefined
  /** The events that a new session is opened on. */
  readonly history?: ReadonlyArray<SdkEvent> | undefined
}

/** A JSON Schema for the final reply. */
export interface ResponseFormat {
  readonly name: string
  readonly schema: object
}

export interface Outgoing {
  readonly text: string
  readonly images?: ReadonlyArray<Image> | undefined
  /** The wire adds this to each request of the run. Only an SDK that calls its model by itself has a use for it. */
  readonly tail?: string | undefined
  /** Join the running turn. */
  readonly steering?: boolean | undefined
  /** Go on from the history with no new message. `text` is sent only where that cannot be done. */
  readonly goOn?: boolean | undefined
  readonly traceparent?: string | undefined
  readonly format?: ResponseFormat | undefined
}

/** By the model's own tokenizer. */
export interface Tokens {
  /** The instructions and the tools. */
  readonly fixed: number
  readonly history: number
}

export interface SdkSession {
  /** Gives the message's id. */
  readonly send: (message: Outgoing) => Call<string>
  readonly abort: Call<void>
  /** The outcome arrives as an event. */
  readonly compact: (instructions: string | undefined) => Call<void>
  readonly events: Call<ReadonlyArray<SdkEvent>>
  readonly tokens: Call<Tokens | undefined>
  /** Each tool's schema, as its MCP server or the runtime defines it. */
  readonly toolSchemas: Call<ReadonlyMap<string, unknown>>
  /** Runs one of Copilot's own tools, with no model. */
  readonly runTool: (call: ToolCall) => Call<ToolOutput>
  /** Stops the commands and sub-agents that still run, and names them. It works on a lost runtime too. */
  readonly stopCommands: Effect.Effect<ReadonlyArray<string>>
  /** Ends the session, and deletes what the runtime has kept of it. */
  readonly disconnect: Call<void>
}

export interface Runtime {
  /** Completes when the runtime is gone. */
  readonly lost: Effect.Effect<void>
  readonly isAlive: () => boolean
  readonly kill: Effect.Effect<void>
  /** Those that it can run. It asks GitHub once in its life. */
  readonly models: (token: Redacted.Redacted | undefined) => Call<ReadonlyArray<AccountModel>>
  /** Those that GitHub lists now, which leaves out `auto`. */
  readonly currentModels: (token: Redacted.Redacted | undefined) => Call<ReadonlyArray<ListedModel>>
  /** Why the runtime leaves out a model that GitHub's last list has. Undefined if that lacks it too. */
  readonly whyHidden: (token: Redacted.Redacted | undefined, id: string) => string | undefined
  /** It asks GitHub once in its life. */
  readonly quota: (token: Redacted.Redacted | undefined) => Call<Quota>
  /** As GitHub has it now, which `quota` gives from then on. */
  readonly currentQuota: (token: Redacted.Redacted | undefined) => Call<Quota>
  /** Has later turns go to a new runtime, while those on this one finish. */
  readonly retire: () => void
  readonly isRetired: () => boolean
  readonly openSessions: () => number
  /** Lets a session call GitHub, for the scope. */
  readonly connect: (sessionId: string, sender: Sender) => Effect.Effect<void, never, Scope.Scope>
  /** A large image as the runtime sends it. */
  readonly scaleDown: (image: Image) => Call<Image>
  readonly create: (spec: SessionSpec) => Call<SdkSession>
  /** Gives a live session a new config. */
  readonly resume: (spec: SessionSpec) => Call<SdkSession>
}

/** The Copilot SDK, loaded on first use and cut down to what we need of it. */
export class CopilotSdk extends Context.Service<
  CopilotSdk,
  { readonly start: (spec: RuntimeSpec) => Effect.Effect<Runtime, CopilotSdkMissing | RuntimeStartFailed, Scope.Scope> }
>()("copilot/CopilotSdk") {}
