import type { InfiniteSessionConfig, SessionHooks } from "@github/copilot-sdk"
import type * as Effect from "effect/Effect"
import type { Endpoint } from "../account/Endpoint.ts"
import type { AppCredential, CredentialInput, HomeInput } from "../account/Identity.ts"
import type { AutoTier, ContextTier, ReasoningEffort } from "../account/Model.ts"
import type { AgentInput } from "../agent/Agent.ts"
import type { EffectPolicy } from "../agent/Permission.ts"
import type { CacheRetention } from "../cache/Rhythm.ts"
import type { Image, Row } from "../history/Row.ts"
import type { Charge } from "./Charge.ts"
import type { Question } from "./Question.ts"
import type { Tool } from "./Tool.ts"
import type { Compaction, TurnEvent } from "./TurnEvent.ts"

/** Who pays, and where the state lives. */
export interface AccountInput extends HomeInput {
  readonly credential?: CredentialInput | undefined
  /** Use this endpoint instead of a Copilot subscription. */
  readonly endpoint?: Endpoint | undefined
}

export interface ModelInput extends AccountInput {
  /** `auto` by default. */
  readonly model?: string | undefined
  /** `long_context` lifts a subscription model's limit to that of its long tier, and pays that tier's prices. */
  readonly contextTier?: ContextTier | undefined
  /** What `auto` prefers. By default GitHub decides. */
  readonly autoTier?: AutoTier | undefined
  /** How long the provider is asked to cache a request. By default that goes by the conversation's pauses. */
  readonly cacheRetention?: CacheRetention | undefined
}

/** An account whose token the app may have to be asked for. */
export interface AppAccount<R = never> extends Omit<AccountInput, "credential"> {
  readonly credential?: AppCredential<R> | undefined
}

export interface MeteredInput<ChargeR = never, TokenR = ChargeR>
  extends Omit<ModelInput, "credential">, AppAccount<TokenR> {
  /** Hears of each model call, also in a turn that fails or is stopped. For a summary, that may be after the turn. */
  readonly onCharge?: ((charge: Charge) => Effect.Effect<void, never, ChargeR>) | undefined
}

export interface SteerMessage {
  readonly text: string
  readonly images?: ReadonlyArray<Image> | undefined
  readonly steerId?: string | undefined
  /** When it was written, in milliseconds since 1970. By default now. */
  readonly at?: number | undefined
}

/** Sends a message into the running turn. True once the model has it; false if the turn ended first. */
export type Steer = (message: SteerMessage) => Effect.Effect<boolean>

export type CompactionNotice =
  | { readonly _tag: "Started" }
  | { readonly _tag: "Finished"; readonly compaction: Compaction }

export interface AttemptInput<R = never, ChargeR = R, TokenR = R> extends MeteredInput<ChargeR, TokenR>, AgentInput {
  /** Turns with the same id are one conversation. Without it the turn stands alone and leaves nothing behind. */
  readonly conversation?: string | undefined
  /** Give a retry the same id, and its rows are not stored twice. */
  readonly turnId?: string | undefined
  /** With a `turnId`: a finished turn gives its stored result, and a broken one goes on. No tool call runs twice. */
  readonly once?: boolean | undefined
  /** The history, for a turn that names no conversation. */
  readonly messages?: ReadonlyArray<Row> | undefined
  readonly prompt: string
  /** The paths of files that go with the prompt: images, or text. */
  readonly attachments?: ReadonlyArray<string> | undefined
  readonly images?: ReadonlyArray<Image> | undefined
  /** The system prompt. Keep it stable, so that the provider's prompt cache holds. */
  readonly instructions?: string | undefined
  /** What changes each turn. The model reads it during this turn; it is not stored, nor sent again. */
  readonly context?: string | undefined
  readonly tools?: ReadonlyArray<Tool<R>> | undefined
  /** The most model calls of this turn. By default the layer's, which is 1,000. */
  readonly maxSteps?: number | undefined
  /** Once the turn has been billed this many credits, it makes no further call for a tool's result. */
  readonly maxCreditsPerTurn?: number | undefined
  /** What is left of a budget now. Unlike the cap, it does not count what the turn was billed before this call. */
  readonly creditsLeft?: number | undefined
  readonly reasoningEffort?: ReasoningEffort | undefined
  /** Change it to say that the transcript now reads differently, and must be carried in afresh. */
  readonly historyEpoch?: string | undefined
  readonly infiniteSessionConfig?: InfiniteSessionConfig | undefined
  readonly hooksConfig?: SessionHooks | undefined
  readonly permissionPolicy?: EffectPolicy<R> | undefined
  readonly enableSessionTelemetry?: boolean | undefined
  readonly onEvent?: ((event: TurnEvent) => Effect.Effect<void, never, R>) | undefined
  /** Called once the prompt is sent. */
  readonly onStart?: ((steer: Steer) => Effect.Effect<void, never, R>) | undefined
  /** Offers the model `ask_user`. Answer with a choice, its number or free text. */
  readonly onQuestion?: ((question: Question) => Effect.Effect<string, never, R>) | undefined
  /** A summary may be made in the background, so this may be called after the turn has ended. */
  readonly onCompaction?: ((notice: CompactionNotice) => Effect.Effect<void>) | undefined
}

export type Prompt = Pick<AttemptInput, "prompt" | "context" | "images">

/** These hooks are given the prompt, and may replace it. So it goes to the runtime with its context, and no stamp. */
export const hasPromptHook = ({ hooksConfig: hooks }: Pick<AttemptInput, "hooksConfig">): boolean =>
  Boolean(hooks?.onUserPromptSubmitted ?? hooks?.onUserPromptTransformed ?? hooks?.onSessionStart)

export interface CompactInput<ChargeR = never, TokenR = ChargeR> extends MeteredInput<ChargeR, TokenR> {
  readonly conversation: string
  /** What the summary should focus on. */
  readonly instructions?: string | undefined
  /** If a summary was made since the last turn began, and no turn has used it, report that and do nothing. */
  readonly unlessJustCompacted?: boolean | undefined
  readonly onCompaction?: ((notice: CompactionNotice) => Effect.Effect<void>) | undefined
}
