import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { createServer, type RequestListener, validateHeaderName, validateHeaderValue } from "node:http"
import { type Endpoint, headersOf, targetOf, wireOf, wirePaths } from "../domain/Endpoint.ts"
import type { EndpointRefusal } from "../domain/Failure.ts"
import { ByokProxy, EndpointRefused, type Route } from "../services/ByokProxy.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { bounded } from "../waits/bounded.ts"
import { forward, refuse, type Upstream, type Watcher } from "./proxy/forward.ts"

const Address = Schema.Struct({ port: Schema.Number })

const listen = (listener: RequestListener) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const server = createServer({ keepAliveTimeout: 0 }, listener).listen(0, "127.0.0.1")
      await once(server, "listening")
      return server
    }),
    (server) => Effect.sync(() => server.close().closeAllConnections()),
  ).pipe(Effect.map((server) => `http://127.0.0.1:${Schema.decodeUnknownSync(Address)(server.address()).port}`))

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

const make = Effect.gen(function* () {
  const scope = yield* Effect.scope
  const routes = new Map<string, RequestListener>()

  const origin = yield* listen((request, response) => {
    const route = routes.get(request.headers.authorization ?? "")
    return route ? route(request, response) : refuse(response, 401, "There is no such route.")
  }).pipe(Scope.provide(scope), Effect.uninterruptible, Effect.cached)

  const open = Effect.fn("ByokProxy.open")(function* (first: Endpoint) {
    const url = yield* targetOf(first).pipe(
      Result.flatMap((target) => Result.map(checkHeaders(first), () => target)),
      Result.mapError((why) => new EndpointRefused({ why })),
      Effect.fromResult,
    )
    const wire = wireOf(first)
    const token = randomBytes(32).toString("base64url")
    const upstreams: Array<Upstream> = []
    const inFlight = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(inFlight)()
    let lastRefusal: EndpointRefusal | undefined
    let listener: (() => void) | undefined
    const watcher: Watcher = { onRefusal: (refusal) => (lastRefusal = refusal), onBytes: () => listener?.() }

    const serve: RequestListener = (request, response) => {
      const upstream = upstreams.at(-1)
      if (!upstream) return refuse(response, 403, "No turn holds this route.")
      // The upstream URL is ours alone, so no request can choose another.
      if (request.method !== "POST" || request.url?.split("?")[0] !== wirePaths[wire])
        return refuse(response, 404, "There is no such path.")
      const fiber = fork(forward(upstream, request, response, watcher))
      response.once("close", () => response.writableEnded || fiber.interruptUnsafe())
    }
    yield* Effect.acquireRelease(
      Effect.sync(() => routes.set(`Bearer ${token}`, serve)),
      () => Effect.sync(() => routes.delete(`Bearer ${token}`)),
    )

    return {
      provider: { wire, baseUrl: yield* origin, token: Redacted.make(token) },
      lastRefusal: () => lastRefusal,
      onBytes: (next) => void (listener = next),
      hold: (endpoint) =>
        Effect.acquireRelease(
          Effect.map(EndpointClient, (clients) => ({ endpoint, url, client: clients.for(endpoint) })).pipe(
            Effect.tap((upstream) => Effect.sync(() => upstreams.push(upstream))),
          ),
          (upstream) => {
            upstreams.splice(upstreams.indexOf(upstream), 1)
            return Effect.flatMap(FiberSet.size(inFlight), (requests) =>
              upstreams.length === 0 && requests > 0 ? bounded(FiberSet.clear(inFlight)) : Effect.void,
            )
          },
        ),
    } satisfies Route
  })

  return ByokProxy.of({ open })
})

export const layer: Layer.Layer<ByokProxy> = Layer.effect(ByokProxy, make)
