import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Dns from "node:dns"
import * as Http from "node:http"
import * as Https from "node:https"
import type { LookupFunction } from "node:net"
import { pipeline, type Transform } from "node:stream"
import * as Zlib from "node:zlib"
import { isPrivateAddress, privateNetworkFix } from "../domain/Endpoint.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { httpClientFrom, NotWorthRetrying } from "./proxy/httpClientFrom.ts"

/** The socket connects to the very addresses that were checked, so a name cannot change its answer in between. */
const publicOnly: LookupFunction = (hostname, options, callback) =>
  Dns.lookup(hostname, options, (error, found, family) => {
    const addresses = typeof found === "string" ? [found] : (found ?? []).map(({ address }) => address)
    const refusal = addresses.some(isPrivateAddress)
      ? new NotWorthRetrying(`${hostname} has a private address. ${privateNetworkFix}`)
      : null
    callback(error ?? refusal, found, family)
  })

const decoders: Readonly<Record<string, () => Transform>> = {
  gzip: Zlib.createUnzip,
  "x-gzip": Zlib.createUnzip,
  deflate: Zlib.createUnzip,
  br: Zlib.createBrotliDecompress,
  zstd: Zlib.createZstdDecompress,
}

const toResponse = (answer: Http.IncomingMessage) => {
  const { statusCode: status = 0 } = answer
  // `Response` throws for such a status, or for a body with it.
  if (status < 200 || status > 599 || [204, 205, 304].includes(status)) {
    answer.socket.destroy()
    throw new NotWorthRetrying(`it answered with status ${status}, as no model server does. Check baseUrl.`)
  }
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)])
  const decoder = decoders[answer.headers["content-encoding"]?.toLowerCase() ?? ""]
  // An error of either stream reaches the reader through the last.
  const body = decoder ? pipeline(answer, decoder(), constVoid) : answer
  return new Response(ReadableStream.from(body), { status, headers })
}

const clientOver = Effect.fnUntraced(function* (options: Http.AgentOptions) {
  const agents = yield* Effect.acquireRelease(
    Effect.sync(() => ({
      http: new Http.Agent({ keepAlive: true, ...options }),
      https: new Https.Agent({ keepAlive: true, ...options }),
    })),
    ({ http, https }) => Effect.sync(() => [http.destroy(), https.destroy()]),
  )
  return httpClientFrom(async (url, { body, ...request }) => {
    const [send, agent] = url.protocol === "https:" ? [Https.request, agents.https] : [Http.request, agents.http]
    const answer = await new Promise<Http.IncomingMessage>((resolve, reject) => {
      send(url, { ...request, agent }, resolve)
        // Without this listener, Node ends a request that gets status 101 and reports nothing.
        .on("upgrade", resolve)
        .on("error", reject)
        .end(body)
    })
    return toResponse(answer)
  })
})

const make = Effect.gen(function* () {
  const anywhere = yield* clientOver({})
  const guarded = yield* clientOver({ lookup: publicOnly })
  return EndpointClient.of({ for: (endpoint) => (endpoint.allowPrivateNetwork ? anywhere : guarded) })
})

/** Reaches public addresses only, unless the endpoint allows private ones. It follows no redirect. */
export const layer: Layer.Layer<EndpointClient> = Layer.effect(EndpointClient, make)
