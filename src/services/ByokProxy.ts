import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Endpoint } from "../domain/account/Endpoint.ts"
import { worded } from "../domain/json/fields.ts"
import type { Provider } from "./CopilotSdk.ts"
import type { EndpointClient } from "./EndpointClient.ts"
import type { Sender } from "./Sender.ts"

export class EndpointRefused extends Schema.TaggedError<EndpointRefused>()("EndpointRefused", {
  why: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `The model endpoint cannot be used. ${this.why}`
  }
}

export interface Route {
  readonly provider: Provider
  /** Forwards requests for as long as the scope lasts. When it ends, so do requests in flight. */
  readonly hold: (endpoint: Endpoint, sender: Sender) => Effect.Effect<void, never, EndpointClient | Scope.Scope>
}

/** Stands between the runtime and a BYOK endpoint, so that the runtime never has the key. */
export class ByokProxy extends Context.Service<
  ByokProxy,
  { readonly open: (endpoint: Endpoint) => Effect.Effect<Route, EndpointRefused, Scope.Scope> }
>()("copilot/ByokProxy") {}
