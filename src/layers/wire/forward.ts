import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Wire } from "../../domain/account/Endpoint.ts"
import { quoteError, trimErrorBody } from "../../domain/failure/errorBody.ts"
import type { EndpointRefusal } from "../../domain/failure/Failure.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { Unreachable } from "../../domain/failure/network.ts"
import { waitInHeaders } from "../../domain/failure/retryAfter.ts"
import { scrub } from "../../domain/failure/scrub.ts"
import type { Json } from "../../domain/wire/Dialect.ts"
import type { ListedImages } from "../../domain/wire/imageLimits.ts"
import { makeReplyReader } from "../../domain/wire/reply.ts"
import { logInfo } from "../../services/log.ts"
import type { Sender } from "../../services/Sender.ts"
import { unawaitedOnInterrupt } from "../../waits/bounded.ts"
import { type Outlet, refuse } from "./Outlet.ts"
import { relay } from "./relay.ts"

// Every model call takes this path, to GitHub or to a BYOK endpoint.

export interface Server {
  readonly url: URL
  readonly client: HttpClient.HttpClient
  readonly headers: Readonly<Record<string, string>>
  /** What its errors must not quote. */
  readonly secrets: () => ReadonlyArray<string>
  /** The names of its headers that the runtime is given. */
  readonly passedDown: RegExp
  readonly redirectFix: string
}

export interface ModelCall extends Server {
  readonly wire: Wire
  /** The runtime's body. */
  readonly text: Effect.Effect<string, Refusal>
  readonly bySubAgent: boolean
  /** What the server wants to be told of a request for the cache's long lifetime. */
  readonly longLifeHeaders?: Readonly<Record<string, string>>
  readonly adapt?: (body: Json) => Json
  readonly listed?: (model: string) => ListedImages | undefined
  readonly mayPass?: (status: number) => boolean
}

/** Our own answer to the runtime, for a request that got none from the server. */
export class Refusal extends Schema.TaggedError<Refusal>()("Refusal", {
  status: Schema.Finite,
  message: Schema.String,
  advice: Schema.optional(Schema.String),
}) {
  get report(): EndpointRefusal {
    return { message: this.message, statusCode: this.status, advice: this.advice }
  }
}

const errorBodyCharacters = 2 ** 23

const decodeBody = Schema.decodeUnknownEffect(Schema.fromJsonString(Schema.Record(Schema.String, Schema.Unknown)))

export const pick = (headers: Readonly<Record<string, unknown>>, names: RegExp): Record<string, string> =>
  Record.filter(headers, (value, name): value is string => typeof value === "string" && names.test(name))

export const isBySubAgent = (headers: Readonly<Record<string, unknown>>): boolean =>
  headers["x-interaction-type"] === "conversation-subagent"

const withoutSecrets = ({ secrets }: Server, said: string) => scrub(secrets(), trimErrorBody(said))

/** Sends one request, which is closed with the scope. It follows no redirect, since the credential would go along. */
export const send = Effect.fnUntraced(function* (server: Server, request: HttpClientRequest.HttpClientRequest) {
  const { origin } = server.url
  const answer = yield* HttpClient.withScope(server.client)
    .execute(request)
    .pipe(
      // A client span would record the headers, and so the key.
      Effect.provideService(HttpClient.TracerDisabledWhen, () => true),
      Effect.mapError(({ cause, message }) => {
        const known = cause instanceof Unreachable ? cause : undefined
        // The runtime retries a 502, and not a 400.
        return new Refusal({
          status: known?.isLasting ? 400 : 502,
          message: `Cannot reach ${origin}: ${withoutSecrets(server, messageOf(cause ?? message))}`,
          advice: known?.advice,
        })
      }),
    )
  if (answer.status < 300 || answer.status >= 400) return answer
  return yield* new Refusal({ status: 400, message: `${origin} answered with a redirect`, advice: server.redirectFix })
})

const refusalOf = Effect.fnUntraced(function* (
  server: Server,
  { headers }: HttpClientResponse,
  said: string,
  statusCode: number | undefined,
) {
  const body = withoutSecrets(server, said)
  const message = `${server.url.origin} ${statusCode ? `answered ${statusCode}` : "broke its reply off"}: ${quoteError(body)}`
  return { message, statusCode, body, retryAfterSeconds: waitInHeaders(headers, yield* Clock.currentTimeMillis) }
})

/** An answer with an error's status, by what has come of its body within five seconds. */
export const readRefusal = Effect.fnUntraced(function* (server: Server, answer: HttpClientResponse) {
  let said = ""
  yield* answer.stream.pipe(
    Stream.decodeText(),
    Stream.runForEachWhile((piece) => Effect.succeed((said += piece).length < errorBodyCharacters)),
    unawaitedOnInterrupt,
    Effect.timeout("5 seconds"),
    Effect.ignore,
  )
  return yield* refusalOf(server, answer, said, answer.status)
})

/**
 * The runtime hangs up after ten minutes without headers, however long the timeout is, and a slow local server sends none
 * until its first token. So a success is promised before that. An error that comes later can only cut the response.
 */
const promiseSuccess = (outlet: Outlet, streamed: boolean) =>
  Effect.suspend(() => {
    if (outlet.state() !== "new") return Effect.void
    outlet.start(200, { "content-type": streamed ? "text/event-stream" : "application/json" })
    return outlet.write("")
  }).pipe(Effect.delay("9 minutes"))

export const forward = Effect.fnUntraced(
  function* (call: ModelCall, sender: Sender, outlet: Outlet) {
    const { wire, url, headers } = call
    const text = yield* call.text
    const given = yield* Effect.mapError(
      decodeBody(text),
      () => new Refusal({ status: 400, message: "The request is not a JSON object." }),
    )
    const body = call.adapt?.(given) ?? given
    const streamed = body["stream"] === true
    const mended = yield* sender.begin(
      { wire, body, size: text.length, listed: call.listed?.(String(body["model"])), bySubAgent: call.bySubAgent },
      url,
    )
    yield* Effect.forkScoped(promiseSuccess(outlet, streamed))

    const request = () =>
      HttpClientRequest.post(url).pipe(
        HttpClientRequest.bodyJsonUnsafe(mended.body()),
        // With this header, GitHub holds a request to its policy on images.
        HttpClientRequest.setHeaders(mended.hasImages() ? headers : Record.remove(headers, "copilot-vision-request")),
        HttpClientRequest.setHeaders((mended.asksLongLife() && call.longLifeHeaders) || {}),
      )
    let answer: HttpClientResponse
    for (;;) {
      const scope = yield* Scope.fork(yield* Effect.scope)
      answer = yield* Scope.provide(send(call, request()), scope)
      if (answer.status < 400) break
      const refusal = yield* readRefusal(call, answer)
      yield* Scope.close(scope, Exit.void)
      if (mended.mends(refusal)) continue
      sender.onRefusal({ ...refusal, mayPass: call.mayPass?.(answer.status) })
      if (outlet.state() !== "new") return outlet.cut()
      outlet.start(answer.status, pick(answer.headers, call.passedDown))
      return outlet.end(refusal.body)
    }
    sender.onRefusal(undefined)
    const change = mended.accepted()
    if (change) yield* logInfo(`The model refused a request, and took it with ${change}.`)

    const passedDown = pick(answer.headers, call.passedDown)
    const bytes = Stream.tap(answer.stream, () => Effect.sync(sender.onBytes))
    if (!streamed && outlet.state() === "new") outlet.start(200, passedDown)
    const passOn = streamed
      ? relay(makeReplyReader(wire, mended), bytes, outlet, passedDown)
      : Stream.runForEach(bytes, outlet.write)
    // Cancelling a body waits for its next chunk, and only closing the scope aborts the request. So it is not waited for.
    yield* unawaitedOnInterrupt(passOn).pipe(
      // The runtime overlooks some errors inside a reply, but reports every cut connection. The turn then asks us why.
      Effect.tapError((error) =>
        "whole" in error
          ? Effect.map(refusalOf(call, answer, error.body, error.whole ? answer.status : undefined), sender.onRefusal)
          : Effect.void,
      ),
    )
    if (outlet.state() !== "ended") outlet.end()
  },
  Effect.scoped,
  (effect, _call, sender, outlet) =>
    effect.pipe(
      Effect.catchTag("Refusal", ({ status, message, report }) =>
        Effect.sync(() => {
          sender.onRefusal(report)
          if (outlet.state() === "new") refuse(outlet, status, message)
          else outlet.cut()
        }),
      ),
      Effect.onError(() => Effect.sync(() => outlet.state() === "ended" || outlet.cut())),
      Effect.ignore,
    ),
)
