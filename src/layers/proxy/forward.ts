import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { IncomingMessage, ServerResponse } from "node:http"
import { text } from "node:stream/consumers"
import { adaptBody, type Endpoint, headersOf, scrub } from "../../domain/Endpoint.ts"
import { messageOf } from "../../domain/messageOf.ts"
import type { EndpointRefusal } from "../../services/ByokProxy.ts"

/** What one forwarded request needs. It comes from whoever holds the route. */
export interface Upstream {
  readonly endpoint: Endpoint
  readonly url: URL
  readonly client: HttpClient.HttpClient
}

class Refusal extends Data.TaggedError("Refusal")<{ readonly status: number; readonly message: string }> {}

const requestLimitMiB = 64
const errorBodyChunks = 16

export const refuse = (response: ServerResponse, status: number, message: string): void => {
  response.writeHead(status, { "content-type": "application/json", connection: "close" })
  response.end(JSON.stringify({ error: { message } }))
}

const decodeBody = Schema.decodeUnknown(Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Unknown })))

// Node reads no more than the declared length, so checking that is enough, and quick.
const readBody = (request: IncomingMessage) => {
  const length = Number(request.headers["content-length"])
  if (Number.isNaN(length)) return new Refusal({ status: 411, message: "The request must declare its length." })
  if (length > requestLimitMiB * 2 ** 20) {
    return new Refusal({
      status: 413,
      message: `The request is over ${requestLimitMiB} MiB. Send fewer or smaller images.`,
    })
  }
  return Effect.tryPromise(() => text(request)).pipe(
    Effect.flatMap(decodeBody),
    Effect.mapError(() => new Refusal({ status: 400, message: "The request is not a JSON object." })),
  )
}

const passedUp = /^(accept|user-agent|anthropic-.*|traceparent|tracestate)$/
const passedDown = /^(content-type|retry-after(-ms)?|(x-)?request-id)$/

const pick = (headers: Readonly<Record<string, unknown>>, names: RegExp) =>
  Record.filter(headers, (value, name): value is string => typeof value === "string" && names.test(name))

/** Waits for the socket to drain, so a slow reader slows the endpoint instead of filling our memory. */
const write = (response: ServerResponse, chunk: Uint8Array) =>
  response.write(chunk)
    ? Effect.void
    : Effect.async<void>((resume) => void response.once("drain", () => resume(Effect.void)))

/**
 * The runtime hangs up after ten minutes without headers, however long the timeout is, and a slow local server sends none
 * until its first token. So a success is promised before that. An error that comes later can only cut the response.
 */
const promiseSuccess = (response: ServerResponse, streamed: boolean) =>
  Effect.sync(() => {
    if (response.headersSent) return
    response.writeHead(200, { "content-type": streamed ? "text/event-stream" : "application/json" }).flushHeaders()
  }).pipe(Effect.delay("9 minutes"))

export const forward = Effect.fnUntraced(
  function* (
    { endpoint, url, client }: Upstream,
    request: IncomingMessage,
    response: ServerResponse,
    onRefusal: (refusal: EndpointRefusal | undefined) => void,
  ) {
    const body = adaptBody(endpoint, yield* readBody(request))
    yield* Effect.forkScoped(promiseSuccess(response, body["stream"] === true))
    // A client span would record the headers, and so the key.
    const untraced = HttpClient.withScope(HttpClient.withTracerDisabledWhen(client, () => true))
    const answer = yield* HttpClientRequest.post(url).pipe(
      HttpClientRequest.bodyUnsafeJson(body),
      HttpClientRequest.setHeaders({ ...pick(request.headers, passedUp), ...headersOf(endpoint) }),
      untraced.execute,
      Effect.mapError((error) => {
        const cause = scrub(endpoint, messageOf(error.cause ?? error))
        // The runtime retries a 502, and not a 400.
        return new Refusal({
          status: error.reason === "InvalidUrl" ? 400 : 502,
          message: `Cannot reach ${url.origin}: ${cause}`,
        })
      }),
    )
    if (answer.status >= 300 && answer.status < 400) {
      return yield* new Refusal({
        status: 400,
        message: `${url.origin} answered with a redirect. Set baseUrl to where it leads.`,
      })
    }

    // Cancelling a body waits for its next chunk, and only closing the scope aborts the request. So it is not waited for.
    const headers = pick(answer.headers, passedDown)
    if (answer.status < 300) {
      onRefusal(undefined)
      if (!response.headersSent) response.writeHead(answer.status, headers)
      yield* Effect.disconnect(Stream.runForEach(answer.stream, (chunk) => write(response, chunk)))
      return void response.end()
    }
    const said = answer.stream.pipe(Stream.take(errorBodyChunks), Stream.decodeText(), Stream.mkString)
    const error = scrub(
      endpoint,
      yield* said.pipe(
        Effect.disconnect,
        Effect.timeout("5 seconds"),
        Effect.orElseSucceed(() => ""),
      ),
    )
    onRefusal({
      message: `${url.origin} answered ${answer.status}: ${error.slice(0, 500)}`,
      retryAfterSeconds: Number(headers["retry-after"]) || undefined,
    })
    if (response.headersSent) return void response.destroy()
    return void response.writeHead(answer.status, headers).end(error)
  },
  Effect.scoped,
  (effect, _upstream, _request, response, onRefusal) =>
    effect.pipe(
      Effect.catchTag("Refusal", ({ status, message }) =>
        Effect.sync(() => {
          onRefusal({ message, retryAfterSeconds: undefined })
          if (response.headersSent) response.destroy()
          else refuse(response, status, message)
        }),
      ),
      // A stream that was cut must look cut to the runtime, not complete.
      Effect.onError(() => Effect.sync(() => response.destroy())),
      Effect.ignore,
    ),
)
