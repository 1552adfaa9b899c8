import type { SessionHooks } from "@github/copilot-sdk"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { CompactionNotice } from "../domain/Attempt.ts"
import type { Conversation } from "../domain/Binding.ts"
import type { Plan } from "../domain/Continuity.ts"
import type { Endpoint } from "../domain/Endpoint.ts"
import type { ModelCallFailed } from "../domain/Failure.ts"
import type { Identity } from "../domain/Identity.ts"
import type { Row } from "../domain/Row.ts"
import type { Signal } from "../domain/Signal.ts"
import type { Compaction } from "../domain/TurnEvent.ts"
import type { Claim, HomeNotWritable } from "./Bindings.ts"
import type { EndpointRefusal, EndpointRefused } from "./ByokProxy.ts"
import type { Lease } from "./ClientPool.ts"
import type { Outgoing, RuntimeLost, SessionCallbacks, SessionSetup } from "./CopilotSdk.ts"
import type { EndpointClient } from "./EndpointClient.ts"

export class SessionUnavailable extends Data.TaggedError("SessionUnavailable")<{
  readonly reason: "no-session" | "refused"
  readonly detail: string
}> {
  override get message(): string {
    return `The Copilot session is unavailable: ${this.detail}`
  }
}

/** Whoever has the session now. With nobody in the slot, callbacks are refused and events dropped. */
export interface Holder extends Omit<SessionCallbacks, "onEvent"> {
  /** Undefined is a sign of life and no more. */
  readonly signal: (signal: Signal | undefined) => void
}

export interface SessionRequest {
  readonly conversation: Conversation
  readonly claim: Claim
  readonly lease: Lease
  readonly identity: Identity
  readonly endpoint: Endpoint | undefined
  readonly setup: SessionSetup
  readonly onCompaction?: ((notice: CompactionNotice) => Effect.Effect<void>) | undefined
}

export interface TurnRequest extends SessionRequest {
  readonly hooks: SessionHooks | undefined
  readonly historyEpoch: string | undefined
  /** What the transcript has gained without this session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
  readonly fits: (rows: ReadonlyArray<Row>) => boolean
  /** The transcript entry at which this turn begins. */
  readonly entry: string | undefined
}

export interface HeldSession {
  readonly plan: Plan
  /** Puts the turn in the session's slot. */
  readonly attend: (holder: Holder) => void
  readonly send: (message: Outgoing) => Effect.Effect<string, ModelCallFailed | RuntimeLost>
  readonly lastRefusal: () => EndpointRefusal | undefined
  /** Says that the turn ended cleanly. A session that is released without it is aborted and given up. */
  readonly settle: Effect.Effect<void>
}

type SessionError = EndpointRefused | HomeNotWritable | ModelCallFailed | RuntimeLost | SessionUnavailable

/** The SDK session of each conversation: a cache that is reused, resumed or rebuilt. */
export class Sessions extends Context.Tag("copilot/Sessions")<
  Sessions,
  {
    readonly hold: (request: TurnRequest) => Effect.Effect<HeldSession, SessionError, EndpointClient | Scope.Scope>
    readonly compact: (
      request: SessionRequest,
      options: { readonly instructions: string | undefined; readonly unlessJustCompacted: boolean },
    ) => Effect.Effect<Compaction, SessionError, EndpointClient>
    /** Deletes all SDK state of a conversation. */
    readonly forget: (conversation: Conversation, claim: Claim) => Effect.Effect<void>
  }
>() {}
