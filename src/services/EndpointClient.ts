import * as Context from "effect/Context"
import type * as HttpClient from "effect/http/HttpClient"
import type { Endpoint } from "../domain/account/Endpoint.ts"

/**
 * The HTTP client for a BYOK endpoint. It decides which addresses a name may resolve to.
 * It has a tag of its own so that an app's ordinary, unguarded `HttpClient` is never picked up by accident.
 */
export class EndpointClient extends Context.Service<
  EndpointClient,
  { readonly for: (endpoint: Endpoint) => HttpClient.HttpClient }
>()("copilot/EndpointClient") {}
