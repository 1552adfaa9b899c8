import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { HomeInput } from "../../domain/account/Identity.ts"
import type { AttemptInput } from "../../domain/turn/Attempt.ts"
import type { Tool } from "../../domain/turn/Tool.ts"
import type { Input } from "../attempt.ts"

/** Whose turn a runner is working on. An agent's tools and callbacks may require it. */
export class CurrentTurn extends Context.Service<
  CurrentTurn,
  { readonly conversation: string; readonly user: string | undefined }
>()("copilot/CurrentTurn") {}

/** What `account` may set for a turn, in the place of the agent's own. */
export const accountFields = [
  "model",
  "reasoningEffort",
  "contextTier",
  "autoTier",
  "maxSteps",
  "maxCreditsPerTurn",
  "creditsLeft",
] as const

/** Who pays for a turn, and for which model and how much. It must have a `credential` or an `endpoint`. */
export type Account<R = never> = Pick<AttemptInput<R>, "credential" | "endpoint" | (typeof accountFields)[number]>

/** What a user wants to do to a turn that is another's. */
export interface Access {
  readonly action: "decide" | "steer" | "stop" | "follow"
  readonly user: string | undefined
  readonly turn: CurrentTurn["Service"]
}

/** The fields that the caller or the runner sets for each turn, so an agent cannot set them. */
type OfEachTurn =
  | "conversation"
  | "turnId"
  | "once"
  | "messages"
  | "prompt"
  | "attachments"
  | "images"
  | "context"
  | "onStart"

/** The part of a turn's input that is the same for all of an agent's turns. It never leaves the runner. */
export type AgentOptions<
  R = never,
  T extends Tool<unknown> = never,
  AccountR = never,
  ChargeR = R,
  TokenR = R,
  AllowR = never,
> = Omit<Input<R, T, ChargeR, TokenR>, OfEachTurn | keyof HomeInput> & {
  /** Finds who pays for a turn. Without it, the agent's own `credential` or `endpoint` does, or the runner's token. */
  readonly account?:
    | ((turn: CurrentTurn["Service"]) => Effect.Effect<Account<TokenR> | undefined, unknown, AccountR>)
    | undefined
  /** Lets a user at another's turn. Without it, nobody is. */
  readonly allow?: ((access: Access) => boolean | Effect.Effect<boolean, unknown, AllowR>) | undefined
  /** How long a finished request stays in the cluster's tables: a day by default. */
  readonly retentionSeconds?: number | undefined
}

export type HostedAgent<R> = AgentOptions<R, Tool<R>, R, R, R, R> & {
  readonly name: string
  readonly copilotHome: string
}
