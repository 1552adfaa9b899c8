import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import { digest } from "../domain/digest.ts"
import { type Identity, identityKey, sessionToken } from "../domain/Identity.ts"
import { runtimes } from "../domain/metrics.ts"
import { runtimeEnvironment } from "../domain/runtimeEnvironment.ts"
import { ClientPool, type Placement } from "../services/ClientPool.ts"
import {
  CopilotSdk,
  type CopilotSdkMissing,
  type Runtime,
  type RuntimeSpec,
  RuntimeStartFailed,
} from "../services/CopilotSdk.ts"
import { Settings } from "../services/Settings.ts"
import { makeLeases } from "./shared/Leases.ts"

const make = Effect.gen(function* () {
  const sdk = yield* CopilotSdk
  const settings = yield* Settings
  const leases = yield* makeLeases<Runtime, CopilotSdkMissing | RuntimeStartFailed>({
    capacity: Math.max(settings.maxRuntimes, settings.servers.length),
    idleTime: Duration.seconds(settings.idleTimeoutSeconds),
    isUsable: (runtime) => runtime.isAlive(),
  })

  const counted = Effect.acquireRelease(Metric.incrementBy(runtimes, 1), () => Metric.incrementBy(runtimes, -1))

  const leaseAt = (key: string, server: string | undefined, spec: () => RuntimeSpec) =>
    leases
      .lease(key, Effect.suspend(() => sdk.start(spec())).pipe(Effect.zipLeft(counted)))
      .pipe(Effect.map((runtime) => ({ runtime, server, retain: leases.retain(key) })))

  const local = (identity: Identity) => {
    // Every session carries its own token, so a shared runtime needs none.
    const shared = settings.shareRuntime && identity.credential._tag === "Token"
    const owner: Identity = shared ? { ...identity, credential: { _tag: "None" } } : identity
    return leaseAt(`${identityKey(owner)} ${owner.home}`, undefined, () => ({
      home: owner.home,
      environment: runtimeEnvironment(settings.environment, owner.home, owner.githubHost),
      token: sessionToken(owner),
      useLoggedInUser: owner.credential._tag === "LoggedInUser",
    }))
  }

  // Ranking by hash spreads conversations evenly, and moves only those of a server that goes.
  const remote = (identity: Identity, placement: Placement | undefined) => {
    if (identity.credential._tag === "LoggedInUser") {
      const detail = "a runtime server cannot use this machine's login. Give the attempt a token."
      return Effect.fail(new RuntimeStartFailed({ detail }))
    }
    const rank = (url: string) => (url === placement?.server ? "" : digest(url, placement?.conversation))
    const ranked = settings.servers.toSorted((a, b) => rank(a.url).localeCompare(rank(b.url)))
    return Effect.firstSuccessOf(ranked.map((server) => leaseAt(server.url, server.url, () => ({ server }))))
  }

  return ClientPool.of({
    lease: Effect.fn("ClientPool.lease")((identity, placement) =>
      settings.servers.length > 0 ? remote(identity, placement) : local(identity),
    ),
  })
})

export const layer: Layer.Layer<ClientPool, never, CopilotSdk | Settings> = Layer.scoped(ClientPool, make)
