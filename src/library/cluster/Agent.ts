import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { AccountInput } from "../../domain/Attempt.ts"
import type { HomeInput } from "../../domain/Identity.ts"
import type { Tool } from "../../domain/Tool.ts"
import type { Input } from "../attempt.ts"

/** Whose turn a runner is working on. An agent's tools and callbacks may require it. */
export class CurrentTurn extends Context.Service<
  CurrentTurn,
  { readonly conversation: string; readonly user: string | undefined }
>()("copilot/CurrentTurn") {}

export type Account = Pick<AccountInput, "credential" | "endpoint">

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
export type AgentOptions<R = never, T extends Tool<unknown> = never, AccountR = never> = Omit<
  Input<R, T>,
  OfEachTurn | keyof HomeInput
> & {
  /** Finds who pays for a turn. Without it, the agent's own `credential` or `endpoint` does, or the runner's token. */
  readonly account?:
    | ((turn: CurrentTurn["Service"]) => Effect.Effect<Account | undefined, unknown, AccountR>)
    | undefined
}
