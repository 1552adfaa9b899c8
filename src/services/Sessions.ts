import type { SessionHooks } from "@github/copilot-sdk"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Endpoint } from "../domain/account/Endpoint.ts"
import type { Identity } from "../domain/account/Identity.ts"
import type { CacheRetention } from "../domain/cache/Rhythm.ts"
import type { EndpointRefusal, McpServerFailed, ModelCallFailed } from "../domain/failure/Failure.ts"
import type { WaitRefused } from "../domain/failure/refusals.ts"
import type { Binding, Conversation, Summary } from "../domain/history/Binding.ts"
import type { History } from "../domain/history/History.ts"
import type { Message } from "../domain/history/Message.ts"
import type { Image, Row, ToolCall, UserRow } from "../domain/history/Row.ts"
import { worded } from "../domain/json/fields.ts"
import type { Signal } from "../domain/runtime/Signal.ts"
import type { CompactionNotice, SteerMessage } from "../domain/turn/Attempt.ts"
import type { CallReport, Charge } from "../domain/turn/Charge.ts"
import type { ToolOutput } from "../domain/turn/Tool.ts"
import type { Compaction, LeftOut } from "../domain/turn/TurnEvent.ts"
import type { EndpointRefused } from "./ByokProxy.ts"
import type { Lease } from "./ClientPool.ts"
import type { Outgoing, RuntimeLost, SessionCallbacks, SessionSetup } from "./CopilotSdk.ts"
import type { EndpointClient } from "./EndpointClient.ts"
import type { TranscriptUnreadable } from "./Transcript.ts"

export class SessionUnavailable extends Schema.TaggedError<SessionUnavailable>()("SessionUnavailable", {
  reason: Schema.Literals(["no-session", "refused"]),
  detail: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `The Copilot session is unavailable: ${this.detail}`
  }
}

export const nothingToCompact = (): SessionUnavailable =>
  new SessionUnavailable({ reason: "no-session", detail: "this conversation has nothing to compact." })

/** The turn that a session reports to. With none, its callbacks are refused and its events dropped. */
export interface Holder extends Omit<SessionCallbacks, "onEvent"> {
  /** Undefined is a sign of life and no more. */
  readonly signal: (signal: Signal | undefined) => void
  /** A call waits for a decision, so the model is not to be called again. */
  readonly isWaiting: () => boolean
  /** The server has sent something, if only a keep-alive. */
  readonly keptAlive: () => void
  /** A message has joined the session's history, in this form. It comes ahead of its signal. */
  readonly sent: (message: Message) => void
  /** Logs what goes wrong in a call from the SDK, which runs in no fiber. */
  readonly log: (line: Effect.Effect<void>) => void
}

/** Counts a model call, and says what it was billed. */
export type Meter = (call: CallReport) => Charge

/** `basis` is the conversation's when the summary was begun. */
export interface NewSummary {
  readonly summary: Summary
  readonly basis: string
}

/** What sessions know of a conversation, and the one thing that they may hand it. */
export interface SessionView {
  readonly ref: Conversation
  /** False if nothing of it outlasts the turn. */
  readonly durable: boolean
  /** The conversation whose start its requests share: itself, or the one that it runs beside. */
  readonly cacheOf: Conversation | undefined
  readonly known: () => Pick<Binding, "summary" | "chosen" | "refusedImages">
  readonly basis: () => string
  /** To store a summary twice does no harm. */
  readonly summarize: (made: NewSummary) => void
  /** The same, once the turn has ended. */
  readonly summarizeLater: (made: NewSummary) => Effect.Effect<void>
}

export interface SessionRequest {
  readonly conversation: SessionView
  readonly lease: Lease
  readonly identity: Identity
  readonly endpoint: Endpoint | undefined
  readonly setup: SessionSetup
  /** What the model is to know. It is read only if a session or a summary has to be made. */
  readonly history: Effect.Effect<History, TranscriptUnreadable>
  readonly onCompaction?: ((notice: CompactionNotice) => Effect.Effect<void>) | undefined
  readonly meter: Meter
  readonly cacheRetention?: CacheRetention | undefined
  /** The conversation's large images as the runtime sends them, by their digests. */
  readonly scaled?: Map<string, Image> | undefined
}

/** Where a turn stands in its transcript when the model is first to be called. */
export interface Beginning {
  /** The session that the last turn ended well on. */
  readonly bound: string | undefined
  /** What the transcript has gained without that session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
  /** The prompt has been sent before, so the model goes on from the end of the history. */
  readonly goesOn: boolean
}

/** What a host knows of a turn's place in its chat's day. */
export interface Occasion {
  /** No person has asked for it, so it never chooses a model for `auto`. */
  readonly isBackground?: boolean | undefined
  /** Later requests will most likely leave it out. */
  readonly passing?: "heartbeat" | "flush" | undefined
  /** How often a heartbeat sends the conversation to the same model. */
  readonly heartbeatMinutes?: number | undefined
}

export interface TurnRequest extends SessionRequest, Occasion, Omit<Beginning, "goesOn"> {
  readonly hooks: SessionHooks | undefined
  readonly historyEpoch: string | undefined
  /** The message that is about to be sent. There is none if the turn goes on from its history. */
  readonly prompt: UserRow | undefined
  /** The turn's context, which ends each request. */
  readonly tail: string | undefined
  /** The model has refused this history as too long, whatever its stated limit. */
  readonly overflowed: boolean
}

type Sending = Effect.Effect<string, ModelCallFailed | RuntimeLost>

export interface HeldSession {
  readonly id: string
  /** The history that it could not be opened on. That goes ahead of the prompt, as quoted text. */
  readonly unknown: ReadonlyArray<Row>
  /** Has the model answer the prompt or go on, and reports to `holder` from then on. Gives the prompt's id. */
  readonly run: (holder: Holder, how: Pick<Outgoing, "format" | "traceparent">) => Sending
  readonly steer: (message: SteerMessage) => Sending
  readonly lastRefusal: () => EndpointRefusal | undefined
  readonly leftOut: () => LeftOut
  /** Its last request was large enough to have been refused for its length. */
  readonly isNearWindow: () => boolean
  /** The model that has answered for `auto`. */
  readonly chosen: () => Binding["chosen"]
  /** Once it is released: the commands that had to be stopped. */
  readonly stopped: () => ReadonlyArray<string>
  /** Says that the turn ended cleanly. A session that is released without it is aborted and given up. */
  readonly settle: () => Pick<Binding, "sessionId" | "refusedImages">
}

export type SessionError =
  | EndpointRefused
  | McpServerFailed
  | ModelCallFailed
  | RuntimeLost
  | SessionUnavailable
  | TranscriptUnreadable
  | WaitRefused

/** The SDK session of each conversation: a cache that is reused, given a new config or rebuilt. */
export class Sessions extends Context.Service<
  Sessions,
  {
    readonly hold: (request: TurnRequest) => Effect.Effect<HeldSession, SessionError, EndpointClient | Scope.Scope>
    readonly compact: (
      request: SessionRequest,
      options: { readonly instructions: string | undefined; readonly unlessJustCompacted: boolean },
    ) => Effect.Effect<Compaction, SessionError, EndpointClient>
    /** Runs one of Copilot's own tools in a session that lasts for that call. */
    readonly runTool: (
      request: Omit<SessionRequest, "history">,
      holder: Partial<Holder>,
      call: ToolCall,
    ) => Effect.Effect<
      { readonly output: ToolOutput; readonly stopped: ReadonlyArray<string> },
      SessionError,
      EndpointClient
    >
    /** Closes a conversation's session, and drops a summary that is being made. */
    readonly forget: (conversation: Conversation) => Effect.Effect<void>
  }
>()("copilot/Sessions") {}
