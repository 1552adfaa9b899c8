import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Endpoint, privateNetworkFix } from "../../domain/account/Endpoint.ts"
import type { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { Unreachable } from "../../domain/failure/network.ts"
import { httpClientFrom, type Outbound } from "../../layers/wire/httpClientFrom.ts"
import { EndpointClient } from "../../services/EndpointClient.ts"
import { ProviderTimeout } from "../../services/ProviderTimeout.ts"
import { defined } from "../host/defined.ts"
import type { Host, Refused } from "../host/Host.ts"
import { network } from "../host/openclaw.ts"
import type { ProviderRequest } from "../host/types.ts"
import { type HostModel, requestOf } from "./endpoint.ts"
import { holdLocalService } from "./localService.ts"
import { type HostChoice, providerEntry } from "./provider.ts"

/*
 * How a BYOK request travels. The host's `buildGuardedModelFetch` does all of this, but it follows redirects and has no
 * switch for that. So this calls what that is made of: the host's proxy and TLS policy, and its guarded fetch.
 */

interface Transport {
  readonly provider: string
  readonly request: ProviderRequest | undefined
  readonly timeoutSeconds: number | undefined
}

/**
 * The fetch times out this much later than the turn's watchdog, so that the watchdog reports the stall. The fetch's own
 * timer is there for summaries.
 */
const watchdogLeadSeconds = 2

const guardedFetch = async (
  { provider, request, timeoutSeconds }: Transport,
  { baseUrl, api, allowPrivateNetwork = false }: Endpoint,
  url: URL,
  { signal, body, method, headers: { "content-length": _, ...headers } }: Outbound,
) => {
  const { dispatcherPolicy } = network.transportOf({ provider, api, baseUrl, request })
  const { response, release, refreshTimeout } = await network.fetch({
    url: url.href,
    init: { method, headers, body: body ? new Uint8Array(body) : null },
    signal,
    policy: { allowPrivateNetwork },
    requireHttps: !allowPrivateNetwork,
    maxRedirects: 0,
    capture: false,
    auditContext: "copilot-byok",
    ...defined({ dispatcherPolicy, timeoutMs: timeoutSeconds && (timeoutSeconds + watchdogLeadSeconds) * 1000 }),
    ...(!dispatcherPolicy && network.usesEnvironmentProxy(url.href) && { mode: "trusted_env_proxy" }),
  })
  if (signal.aborted) await release()
  else signal.addEventListener("abort", () => void release(), { once: true })
  if (!timeoutSeconds || !response.body) return response

  // The timeout is on silence, so each chunk starts it again.
  const refreshing = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, stream) => {
      refreshTimeout?.()
      stream.enqueue(chunk)
    },
  })
  return new Response(response.body.pipeThrough(refreshing), {
    status: response.status,
    headers: [...response.headers],
  })
}

/** Of a refused certificate or proxy, fetch itself says only "fetch failed". */
const rootCause = (error: unknown): unknown =>
  error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : error

const isRedirect = Schema.is(
  Schema.Struct({ name: Schema.Literal("GuardedFetchRedirectError"), status: Schema.Number }),
)

const clientOver = (transport: Transport, host: Host): EndpointClient["Service"] => ({
  for: (endpoint) =>
    httpClientFrom(async (url, outbound) => {
      try {
        return await host.enter(() => guardedFetch(transport, endpoint, url, outbound))
      } catch (error) {
        if (isRedirect(error)) return new Response(null, { status: error.status })
        if (error instanceof Error && error.name === "SsrFBlockedError")
          throw new Unreachable(`${error.message}. ${privateNetworkFix}`)
        if (transport.timeoutSeconds && error instanceof Error && error.name === "TimeoutError") {
          throw new Unreachable(`it sent nothing within its timeoutSeconds (${transport.timeoutSeconds}).`)
        }
        throw network.certificateFlaw?.(error) ? new Unreachable(messageOf(rootCause(error))) : rootCause(error)
      }
    }),
})

/** Runs model calls as their provider's settings say: its proxy, its TLS, its timeout and its local service. */
export const overTransport =
  (model: HostModel, endpoint: Endpoint | undefined, params: HostChoice, host: Host) =>
  <A, E, R>(calls: Effect.Effect<A, E, R>): Effect.Effect<A, E | ModelCallFailed | Refused, R> =>
    Effect.gen(function* () {
      if (!endpoint) return yield* calls
      const { provider } = model
      const timeoutSeconds = providerEntry(params.config, provider)?.timeoutSeconds
      const client = clientOver({ provider, timeoutSeconds, request: yield* requestOf(model, params) }, host)
      return yield* Effect.acquireUseRelease(
        Effect.interruptible(holdLocalService(provider, endpoint, params, host)),
        () =>
          calls.pipe(
            Effect.provideService(EndpointClient, client),
            Effect.provideService(ProviderTimeout, timeoutSeconds),
          ),
        (lease) => host.tell(() => lease?.release()),
      )
    })
