import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { optional, worded } from "../domain/json/fields.ts"
import { Cost } from "../domain/turn/Charge.ts"
import type { Transcript } from "./Transcript.ts"

export class LayerClosed extends Schema.TaggedError<LayerClosed>()("LayerClosed", {
  /** What the turn had cost by then. */
  cost: optional(Cost),
  ...worded,
}) {
  override get message(): string {
    return "The Copilot layer has closed. The conversation is intact: keep the layer open for as long as its turns run."
  }
}

/** Ties a turn to the `layer()` that it runs on, which stops it before any service closes. */
export class Lifetime extends Context.Service<
  Lifetime,
  {
    readonly within: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | LayerClosed, R>
    /** Sets or removes what is done for `key` once the turns have stopped. It is given the layer's own store. */
    readonly atClose: (key: string, work: Effect.Effect<void, never, Transcript> | undefined) => void
  }
>()("copilot/Lifetime") {}
