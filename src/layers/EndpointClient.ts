import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Dns from "node:dns"
import * as Http from "node:http"
import * as Https from "node:https"
import type { LookupFunction } from "node:net"
import { isPrivateAddress, privateNetworkFix } from "../domain/account/Endpoint.ts"
import { Unreachable } from "../domain/failure/network.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { httpClientFrom } from "./wire/httpClientFrom.ts"
import { nodeFetch } from "./wire/nodeFetch.ts"

/** The socket connects to the very addresses that were checked, so a name cannot change its answer in between. */
const publicOnly: LookupFunction = (hostname, options, callback) =>
  Dns.lookup(hostname, options, (error, found, family) => {
    const addresses = typeof found === "string" ? [found] : (found ?? []).map(({ address }) => address)
    const refusal = addresses.some(isPrivateAddress)
      ? new Unreachable(`${hostname} has a private address. ${privateNetworkFix}`)
      : null
    callback(error ?? refusal, found, family)
  })

const clientOver = Effect.fnUntraced(function* (options: Http.AgentOptions) {
  const agents = yield* Effect.acquireRelease(
    Effect.sync(() => ({
      http: new Http.Agent({ keepAlive: true, ...options }),
      https: new Https.Agent({ keepAlive: true, ...options }),
    })),
    ({ http, https }) => Effect.sync(() => [http.destroy(), https.destroy()]),
  )
  return httpClientFrom((url, request) =>
    nodeFetch(url, request, url.protocol === "https:" ? agents.https : agents.http),
  )
})

const make = Effect.gen(function* () {
  const anywhere = yield* clientOver({})
  const guarded = yield* clientOver({ lookup: publicOnly })
  return EndpointClient.of({ for: (endpoint) => (endpoint.allowPrivateNetwork ? anywhere : guarded) })
})

/** Reaches public addresses only, unless the endpoint allows private ones. It follows no redirect. */
export const layer: Layer.Layer<EndpointClient> = Layer.effect(EndpointClient, make)
