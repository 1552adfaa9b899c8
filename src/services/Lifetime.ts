import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Cost } from "../domain/Charge.ts"

export class LayerClosed extends Data.TaggedError("LayerClosed")<{
  /** What the turn had cost by then. */
  readonly cost?: Cost | undefined
}> {
  override get message(): string {
    return "The Copilot layer has closed. The conversation is intact: keep the layer open for as long as its turns run."
  }
}

/** Ties a turn to the `layer()` that it runs on, which stops it before any service closes. */
export class Lifetime extends Context.Tag("copilot/Lifetime")<
  Lifetime,
  { readonly within: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | LayerClosed, R> }
>() {}
