import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type RequestListener } from "node:http"
import { text } from "node:stream/consumers"
import { type Endpoint, headersOf, secretsOf, wireOf, wirePaths } from "../domain/account/Endpoint.ts"
import type { Json } from "../domain/wire/Dialect.ts"
import { adaptRequest } from "../domain/wire/request.ts"
import { ByokProxy, type Route } from "../services/ByokProxy.ts"
import { checkEndpoint } from "../services/checkEndpoint.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { forward, isBySubAgent, pick, Refusal } from "./wire/forward.ts"
import { refuse, socketOutlet } from "./wire/Outlet.ts"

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

const requestLimitMiB = 64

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
  return Effect.tryPromise({
    try: () => text(request),
    catch: () => new Refusal({ status: 400, message: "The request was cut short." }),
  })
}

const callTo = (endpoint: Endpoint, request: IncomingMessage) => ({
  text: readBody(request),
  bySubAgent: isBySubAgent(request.headers),
  adapt: (body: Json) => adaptRequest(endpoint, body),
  headers: {
    ...pick(request.headers, /^(accept|user-agent|anthropic-.*|traceparent|tracestate)$/),
    ...headersOf(endpoint),
  },
  secrets: () => secretsOf(endpoint),
  passedDown: /^(content-type|retry-after(-ms)?)$/,
  redirectFix: "Set baseUrl to where it leads.",
})

const make = Effect.gen(function* () {
  const scope = yield* Effect.scope
  const routes = new Map<string, RequestListener>()

  const origin = yield* listen((request, response) => {
    const route = routes.get(request.headers.authorization ?? "")
    return route ? route(request, response) : refuse(socketOutlet(response), 401, "There is no such route.")
  }).pipe(Scope.provide(scope), Effect.uninterruptible, Effect.cached)

  const open = Effect.fn("ByokProxy.open")(function* (first: Endpoint) {
    const url = yield* checkEndpoint(first)
    const wire = wireOf(first)
    const token = randomBytes(32).toString("base64url")
    let held: RequestListener | undefined

    const serve: RequestListener = (request, response) => {
      if (!held) return refuse(socketOutlet(response), 403, "No turn holds this route.")
      // The upstream URL is ours alone, so no request can choose another.
      if (request.method !== "POST" || request.url?.split("?")[0] !== wirePaths[wire])
        return refuse(socketOutlet(response), 404, "There is no such path.")
      held(request, response)
    }
    yield* Effect.acquireRelease(
      Effect.sync(() => routes.set(`Bearer ${token}`, serve)),
      () => Effect.sync(() => routes.delete(`Bearer ${token}`)),
    )

    const hold: Route["hold"] = Effect.fnUntraced(function* (endpoint, sender) {
      const client = (yield* EndpointClient).for(endpoint)
      const fork = yield* FiberSet.makeRuntime()
      held = (request, response) => {
        const fiber = fork(forward({ ...callTo(endpoint, request), wire, url, client }, sender, socketOutlet(response)))
        response.once("close", () => response.writableEnded || fiber.interruptUnsafe())
      }
      yield* Effect.addFinalizer(() => Effect.sync(() => (held = undefined)))
    }, Effect.uninterruptible)

    return { provider: { wire, baseUrl: yield* origin, token: Redacted.make(token) }, hold } satisfies Route
  })

  return ByokProxy.of({ open })
})

export const layer: Layer.Layer<ByokProxy> = Layer.effect(ByokProxy, make)
