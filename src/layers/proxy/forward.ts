import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { IncomingMessage, ServerResponse } from "node:http"
import { text } from "node:stream/consumers"
import { type Endpoint, headersOf, secretsOf, wireOf } from "../../domain/Endpoint.ts"
import type { EndpointRefusal } from "../../domain/Failure.ts"
import { quoteError, trimErrorBody } from "../../domain/failure/errorBody.ts"
import { waitInHeaders } from "../../domain/failure/retryAfter.ts"
import { scrub } from "../../domain/failure/scrub.ts"
import { messageOf } from "../../domain/messageOf.ts"
import { adaptRequest } from "../../domain/wire/request.ts"
import { unawaitedOnInterrupt } from "../../waits/bounded.ts"
import { relay, write } from "./relay.ts"

/** What one forwarded request needs. It comes from whoever holds the route. */
export interface Upstream {
  readonly endpoint: Endpoint
  readonly url: URL
  readonly client: HttpClient.HttpClient
}

/** Is told what becomes of a request. */
export interface Watcher {
  /** Undefined once a later request has been accepted. */
  readonly onRefusal: (refusal: EndpointRefusal | undefined) => void
  readonly onBytes: () => void
}

class Refusal extends Schema.TaggedError<Refusal>()("Refusal", { status: Schema.Finite, message: Schema.String }) {}

const requestLimitMiB = 64
const errorBodyCharacters = 2 ** 23

export const refuse = (response: ServerResponse, status: number, message: string): void => {
  response.writeHead(status, { "content-type": "application/json", connection: "close" })
  response.end(JSON.stringify({ error: { message } }))
}

const decodeBody = Schema.decodeUnknownEffect(Schema.fromJsonString(Schema.Record(Schema.String, Schema.Unknown)))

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
const passedDown = /^(content-type|retry-after(-ms)?)$/

const pick = (headers: Readonly<Record<string, unknown>>, names: RegExp) =>
  Record.filter(headers, (value, name): value is string => typeof value === "string" && names.test(name))

/** What has come of an error's body within five seconds. */
const readError = Effect.fnUntraced(function* <E>(body: Stream.Stream<Uint8Array, E>) {
  let said = ""
  yield* body.pipe(
    Stream.decodeText(),
    Stream.runForEachWhile((piece) => Effect.succeed((said += piece).length < errorBodyCharacters)),
    unawaitedOnInterrupt,
    Effect.timeout("5 seconds"),
    Effect.ignore,
  )
  return said
})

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
    { onRefusal, onBytes }: Watcher,
  ) {
    const body = adaptRequest(endpoint, yield* readBody(request))
    const streamed = body["stream"] === true
    const withoutSecrets = (said: string) => scrub(secretsOf(endpoint), trimErrorBody(said))
    yield* Effect.forkScoped(promiseSuccess(response, streamed))
    const scoped = HttpClient.withScope(client)
    const answer = yield* HttpClientRequest.post(url).pipe(
      HttpClientRequest.bodyJsonUnsafe(body),
      HttpClientRequest.setHeaders({ ...pick(request.headers, passedUp), ...headersOf(endpoint) }),
      scoped.execute,
      // A client span would record the headers, and so the key.
      Effect.provideService(HttpClient.TracerDisabledWhen, () => true),
      Effect.mapError((error) => {
        const cause = withoutSecrets(messageOf(error.cause ?? error))
        // The runtime retries a 502, and not a 400.
        return new Refusal({
          status: error.reason._tag === "InvalidUrlError" ? 400 : 502,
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

    const headers = pick(answer.headers, passedDown)
    const report = Effect.fnUntraced(function* (said: string, statusCode: number | undefined) {
      const error = withoutSecrets(said)
      const how = statusCode ? `answered ${statusCode}` : "broke its reply off"
      const retryAfterSeconds = waitInHeaders(headers, yield* Clock.currentTimeMillis)
      onRefusal({ message: `${url.origin} ${how}: ${quoteError(error)}`, statusCode, body: error, retryAfterSeconds })
      return error
    })

    if (answer.status >= 400) {
      const error = yield* report(yield* readError(answer.stream), answer.status)
      if (response.headersSent) return void response.destroy()
      return void response.writeHead(answer.status, headers).end(error)
    }
    onRefusal(undefined)
    const bytes = Stream.tap(answer.stream, () => Effect.sync(onBytes))
    if (!streamed && !response.headersSent) response.writeHead(answer.status, headers)
    const passOn = streamed
      ? relay(wireOf(endpoint), bytes, response)
      : Stream.runForEach(bytes, (chunk) => write(response, chunk))
    // Cancelling a body waits for its next chunk, and only closing the scope aborts the request. So it is not waited for.
    yield* unawaitedOnInterrupt(passOn).pipe(
      // The runtime overlooks some errors inside a reply, but reports every cut connection. The turn then asks us why.
      Effect.tapError((error) =>
        "whole" in error ? report(error.body, error.whole ? answer.status : undefined) : Effect.void,
      ),
    )
    return void response.end()
  },
  Effect.scoped,
  (effect, _upstream, _request, response, { onRefusal }) =>
    effect.pipe(
      Effect.catchTag("Refusal", ({ status, message }) =>
        Effect.sync(() => {
          onRefusal({ message, statusCode: status, retryAfterSeconds: undefined })
          if (response.headersSent) response.destroy()
          else refuse(response, status, message)
        }),
      ),
      // A stream that was cut must look cut to the runtime, not complete.
      Effect.onError(() => Effect.sync(() => response.writableEnded || response.destroy())),
      Effect.ignore,
    ),
)
