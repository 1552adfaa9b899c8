import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import { HttpClientError, TransportError } from "effect/http/HttpClientError"
import * as HttpClientResponse from "effect/http/HttpClientResponse"

export interface Outbound {
  readonly method: string
  readonly headers: Record<string, string>
  readonly body: Uint8Array | undefined
  /** Fires once the response is no longer wanted. */
  readonly signal: AbortSignal
}

export const httpClientFrom = (
  guardedFetch: (url: URL, request: Outbound) => Promise<Response>,
): HttpClient.HttpClient =>
  HttpClient.make((request, url, signal) =>
    Effect.tryPromise({
      try: () => {
        const body = request.body._tag === "Uint8Array" ? request.body.body : undefined
        return guardedFetch(url, { method: request.method, headers: { ...request.headers }, body, signal })
      },
      catch: (cause) => new HttpClientError({ reason: new TransportError({ request, cause }) }),
    }).pipe(Effect.map((response) => HttpClientResponse.fromWeb(request, response))),
  )
