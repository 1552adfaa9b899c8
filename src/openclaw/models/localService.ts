import * as Effect from "effect/Effect"
import { type Endpoint, headersOf, secretsOf } from "../../domain/account/Endpoint.ts"
import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { scrub } from "../../domain/failure/scrub.ts"
import type { Host } from "../host/Host.ts"
import { type HostChoice, providerEntry, providerKey } from "./provider.ts"

/**
 * Has the host start the provider's `localService`, and gives the lease that keeps it from its idle stop.
 * This comes before the model is called, so that the time to start does not count as the model's silence.
 */
export const holdLocalService = Effect.fnUntraced(function* (
  provider: string,
  endpoint: Endpoint,
  { config }: HostChoice,
  { acquireLocalService, call }: Host,
) {
  const entry = providerEntry(config, provider)
  if (!entry?.localService) return undefined
  const providerId = providerKey(config, provider)
  const setting = `models.providers.${providerId}.localService`
  if (!acquireLocalService) {
    yield* Effect.logWarning(`${setting} is started only for the copilot plugin's own harness. Start it yourself.`)
    return undefined
  }

  // The host refuses a URL other than the provider's, and a model may have one of its own.
  const target = { providerId, baseUrl: entry.baseUrl || endpoint.baseUrl, headers: headersOf(endpoint) }
  return yield* call((signal) => acquireLocalService(target, signal)).pipe(
    Effect.mapError(({ message }) => {
      const detail = `${setting} did not start: ${scrub(secretsOf(endpoint), message)}`
      return new ModelCallFailed({ reason: "transient", detail, replaySafe: true })
    }),
  )
})
