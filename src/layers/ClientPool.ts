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
import { type RuntimeServer, Settings } from "../services/Settings.ts"
import { makeLeases } from "./shared/Leases.ts"

interface Pooled {
  readonly runtime: Runtime
  /** The turns that it has been given, if it is a local one. */
  turns: number
}

/** For this long, a server that could not be reached is tried last. One that never answers costs each try 30 seconds. */
const avoidServerMillis = 60_000

const mostFresh = 4

const make = Effect.gen(function* () {
  const sdk = yield* CopilotSdk
  const settings = yield* Settings
  const clock = yield* Effect.clock
  // A runtime's memory grows with each turn and never shrinks. Its successor must rebuild each live session,
  // so it serves several turns for each of those first.
  const wornAfter = Math.max(500, 4 * settings.maxLiveSessions)
  const leases = yield* makeLeases<Pooled, CopilotSdkMissing | RuntimeStartFailed>({
    capacity: Math.max(settings.maxRuntimes, settings.servers.length),
    idleSeconds: settings.idleTimeoutSeconds,
    isUsable: ({ runtime, turns }) => runtime.isAlive() && !runtime.isRetired?.() && turns < wornAfter,
    allBusy: (seconds) =>
      new RuntimeStartFailed({
        detail: `every runtime has been busy for ${seconds} seconds. Raise maxRuntimes or queueTimeoutSeconds.`,
      }),
  })

  const counted = Effect.acquireRelease(Metric.incrementBy(runtimes, 1), () => Metric.incrementBy(runtimes, -1))

  const start = (spec: () => RuntimeSpec) => Effect.suspend(() => sdk.start(spec())).pipe(Effect.zipLeft(counted))

  const leaseAt = (key: string, spec: () => RuntimeSpec) =>
    leases.lease(
      key,
      Effect.map(start(spec), (runtime) => ({ runtime, turns: 0 })),
    )

  const specOf = (owner: Identity) => (): RuntimeSpec => ({
    home: owner.home,
    environment: runtimeEnvironment(settings.environment, owner.home, owner.githubHost),
    token: sessionToken(owner),
    useLoggedInUser: owner.credential._tag === "LoggedInUser",
  })

  const local = (identity: Identity, placement: Placement | undefined) => {
    // Every session carries its own token, so a shared runtime needs none.
    const shared = (settings.shareRuntime || placement?.startsPrograms) && identity.credential._tag === "Token"
    const owner: Identity = shared ? { ...identity, credential: { _tag: "None" } } : identity
    return leaseAt(`${identityKey(owner)} ${owner.home}`, specOf(owner)).pipe(
      Effect.map(({ value, retain }) => {
        if (placement) value.turns++
        return { runtime: value.runtime, server: undefined, retain }
      }),
    )
  }

  const failedAt = new Map<string, number>()
  const onServer = (server: RuntimeServer) =>
    leaseAt(server.url, () => ({ server })).pipe(
      Effect.tapError(() => Effect.sync(() => failedAt.set(server.url, clock.unsafeCurrentTimeMillis()))),
      Effect.map(({ value, retain }) => ({ runtime: value.runtime, server: server.url, retain })),
    )

  // Ranking by hash spreads conversations evenly, and moves only those of a server that goes.
  const remote = (identity: Identity, placement: Placement | undefined) => {
    if (identity.credential._tag === "LoggedInUser") {
      const detail = "a runtime server cannot use this machine's login. Give the attempt a token."
      return Effect.fail(new RuntimeStartFailed({ detail }))
    }
    const avoided = (url: string) =>
      clock.unsafeCurrentTimeMillis() - (failedAt.get(url) ?? -Infinity) < avoidServerMillis
    const rank = ({ url }: RuntimeServer) =>
      `${Number(avoided(url))}${url === placement?.server ? "" : digest(url, placement?.conversation)}`
    return Effect.firstSuccessOf(settings.servers.toSorted((a, b) => rank(a).localeCompare(rank(b))).map(onServer))
  }

  // These are beside the pool, so that a question about an account neither waits for turns nor evicts their runtime.
  const freshOnes = yield* Effect.makeSemaphore(mostFresh)
  const freshLocal = (identity: Identity) =>
    Effect.acquireRelease(Effect.interruptible(freshOnes.take(1)), () => freshOnes.release(1)).pipe(
      Effect.zipRight(start(specOf(identity))),
    )

  return ClientPool.of({
    fresh: Effect.fn("ClientPool.fresh")((identity) =>
      settings.servers.length > 0
        ? Effect.map(remote(identity, undefined), ({ runtime }) => runtime)
        : freshLocal(identity),
    ),
    lease: Effect.fn("ClientPool.lease")((identity, placement) =>
      settings.servers.length > 0 ? remote(identity, placement) : local(identity, placement),
    ),
  })
})

export const layer: Layer.Layer<ClientPool, never, CopilotSdk | Settings> = Layer.scoped(ClientPool, make)
