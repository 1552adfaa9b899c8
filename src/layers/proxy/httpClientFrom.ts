import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import { HttpClientError, InvalidUrlError, TransportError } from "effect/http/HttpClientError"
import * as HttpClientResponse from "effect/http/HttpClientResponse"

/** Thrown by a guarded fetch for an address that is not allowed, a certificate that is refused, or a timeout. */
export class NotWorthRetrying extends Error {}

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
      catch: (cause) =>
        new HttpClientError({
          reason: new (cause instanceof NotWorthRetrying ? InvalidUrlError : TransportError)({ request, cause }),
        }),
    }).pipe(Effect.map((response) => HttpClientResponse.fromWeb(request, response))),
  )
