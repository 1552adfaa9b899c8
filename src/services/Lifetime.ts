import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RuntimeLost } from "./CopilotSdk.ts"

export interface Within {
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | RuntimeLost, R>
}

/**
 * Ties a turn to the `layer()` that it runs on, which stops it before any service closes.
 * It is a reference and not a service, so that a graph that was built by hand needs none.
 */
export class Lifetime extends Context.Reference<Lifetime>()("copilot/Lifetime", {
  defaultValue: (): { readonly within: Within } => ({ within: (work) => work }),
}) {}
