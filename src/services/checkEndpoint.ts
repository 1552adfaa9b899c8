import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { validateHeaderName, validateHeaderValue } from "node:http"
import { type Endpoint, headersOf, targetOf } from "../domain/account/Endpoint.ts"
import { EndpointRefused } from "./ByokProxy.ts"

const checkHeaders = (endpoint: Endpoint) =>
  Result.all(
    Object.entries(headersOf(endpoint)).map(([name, value]) =>
      Result.try({
        try: () => [validateHeaderName(name), validateHeaderValue(name, value)],
        catch: () =>
          `The header ${JSON.stringify(name)} holds a character that HTTP does not allow. Check the API key and headers.`,
      }),
    ),
  )

/** The URL of an endpoint that may be used. */
export const checkEndpoint = (endpoint: Endpoint): Effect.Effect<URL, EndpointRefused> =>
  targetOf(endpoint).pipe(
    Result.flatMap((target) => Result.map(checkHeaders(endpoint), () => target)),
    Result.mapError((why) => new EndpointRefused({ why })),
    Effect.fromResult,
  )
