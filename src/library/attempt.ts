import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { RequestRefused } from "../domain/failure/refusals.ts"
import type { Row } from "../domain/history/Row.ts"
import type { AttemptInput } from "../domain/turn/Attempt.ts"
import type { Decision } from "../domain/turn/OpenCalls.ts"
import type { Tool } from "../domain/turn/Tool.ts"
import type { TurnEvent, TurnResult } from "../domain/turn/TurnEvent.ts"
import type { Copilot } from "../layers/graph.ts"
import type { AttemptError } from "./errors.ts"
import { eventsOf, type Request, resumeTurn, runTurn } from "./run.ts"

/** The tools, `onCharge` and the token have type parameters of their own, so that each may require other services. */
export type Input<R, T extends Tool<unknown>, ChargeR = R, TokenR = R> = Omit<
  AttemptInput<R, ChargeR, TokenR>,
  "tools"
> & {
  readonly tools?: ReadonlyArray<T> | undefined
}

/** A turn that answers the last of `messages`. */
export type MessagesInput<R, T extends Tool<unknown>, ChargeR = R, TokenR = R> = Omit<
  Input<R, T, ChargeR, TokenR>,
  "prompt" | "messages"
> & {
  readonly messages: ReadonlyArray<Row>
  readonly prompt?: undefined
}

/** Nothing but the transcript is kept of a turn, so give its tools, instructions and model again. */
export type ResumeInput<R, T extends Tool<unknown>, ChargeR = R, TokenR = R> = Omit<
  Input<R, T, ChargeR, TokenR>,
  "conversation" | "prompt" | "images" | "attachments" | "messages" | "once"
> & {
  readonly conversation: string
  readonly decisions: ReadonlyArray<Decision>
}

export type Needs<T> = T extends Tool<infer R> ? R : never

/**
 * The services that a turn requires. Without `NoInfer`, TypeScript would infer `R` and `T` as `any` where the result
 * goes to a place that takes any Effect, such as an RPC handler.
 */
export type Requires<R, T> = Copilot | NoInfer<R> | Needs<NoInfer<T>>

/** Runs a turn that has no decisions. `RequestRefused` is only for bad decisions, so here it would be a defect. */
export const startTurn = <R>(request: Request<R>): Effect.Effect<TurnResult, AttemptError, Copilot | R> =>
  runTurn({ ...request, decisions: undefined }).pipe(Effect.catchTag("RequestRefused", Effect.die))

/** One turn, to its result. Interrupting it aborts the model call and every running tool. */
export function attempt<R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  input: Input<R, T, ChargeR, TokenR> | MessagesInput<R, T, ChargeR, TokenR>,
): Effect.Effect<TurnResult, AttemptError, Requires<R | ChargeR | TokenR, T>>
export function attempt<R>(input: Request<R>): Effect.Effect<TurnResult, AttemptError, Copilot | R> {
  return startTurn(input)
}

/** Goes on with a turn whose calls wait for a decision. To ask again runs no tool twice, and gives the same result. */
export function resume<R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  input: ResumeInput<R, T, ChargeR, TokenR>,
): Effect.Effect<TurnResult, AttemptError | RequestRefused, Requires<R | ChargeR | TokenR, T>>
export function resume<R>(input: Request<R>): Effect.Effect<TurnResult, AttemptError | RequestRefused, Copilot | R> {
  return resumeTurn(input)
}

/** One turn, as it happens. The last event is `Finished`. Ending the stream aborts the turn. */
export function stream<R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  input: Input<R, T, ChargeR, TokenR> | MessagesInput<R, T, ChargeR, TokenR>,
): Stream.Stream<TurnEvent, AttemptError, Requires<R | ChargeR | TokenR, T>>
export function stream<R>(input: Request<R>): Stream.Stream<TurnEvent, AttemptError, Copilot | R> {
  return eventsOf(input, startTurn)
}

/** `resume`, as it happens. */
export function streamResume<R = never, T extends Tool<unknown> = never, ChargeR = R, TokenR = R>(
  input: ResumeInput<R, T, ChargeR, TokenR>,
): Stream.Stream<TurnEvent, AttemptError | RequestRefused, Requires<R | ChargeR | TokenR, T>>
export function streamResume<R>(
  input: Request<R>,
): Stream.Stream<TurnEvent, AttemptError | RequestRefused, Copilot | R> {
  return eventsOf(input, resumeTurn)
}
