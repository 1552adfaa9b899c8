import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Semaphore from "effect/Semaphore"
import { randomUUID } from "node:crypto"
import { type Identity, identityKey, sessionToken } from "../domain/account/Identity.ts"
import { runtimeEnvironment } from "../domain/account/runtimeEnvironment.ts"
import { digest } from "../domain/digest.ts"
import { WaitRefused } from "../domain/failure/refusals.ts"
import { runtimes } from "../domain/metrics.ts"
import { ClientPool, type Workload } from "../services/ClientPool.ts"
import { CopilotSdk, type CopilotSdkMissing, type Runtime, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import { Settings } from "../services/Settings.ts"
import { makeLeases } from "../waits/Leases.ts"

interface Pooled {
  readonly runtime: Runtime
  /** The turns that it has been given. */
  turns: number
}

const mostFresh = 4

/**
 * A runtime's memory grows with each turn and never shrinks, and its successor must rebuild each session.
 * A session weighs about as much as twenty turns leave behind. So it is replaced before it has doubled.
 */
const isWorn = ({ runtime, turns }: Pooled) => turns >= Math.max(512, 16 * runtime.openSessions())

const make = Effect.gen(function* () {
  const sdk = yield* CopilotSdk
  const settings = yield* Settings
  const makePool = (isUsable: (pooled: Pooled) => boolean) =>
    makeLeases<Pooled, CopilotSdkMissing | RuntimeStartFailed>({
      capacity: settings.maxRuntimes,
      idleSeconds: settings.idleTimeoutSeconds,
      isUsable,
      queueSeconds: settings.queueTimeoutSeconds,
      allBusy: () =>
        new WaitRefused({
          reason: "runtimes-busy",
          message: `Every runtime has been busy for ${settings.queueTimeoutSeconds} seconds. Raise maxRuntimes or queueTimeoutSeconds.`,
        }),
    })
  const common = yield* makePool((pooled) => pooled.runtime.isAlive() && !pooled.runtime.isRetired() && !isWorn(pooled))
  // These have a queue of their own, so that the turns that wait for one hold up no other.
  const solitary = yield* makePool(() => false)

  const counted = Effect.acquireRelease(Metric.update(runtimes, 1), () => Metric.update(runtimes, -1))

  const start = (owner: Identity, callsGitHub: boolean, variables?: Workload["env"]) =>
    Effect.suspend(() =>
      sdk.start({
        home: owner.home,
        environment: runtimeEnvironment(settings.environment, owner.home, owner.githubHost),
        variables,
        token: sessionToken(owner),
        useLoggedInUser: owner.credential._tag === "LoggedInUser",
        callsGitHub,
      }),
    ).pipe(Effect.tap(counted))

  const lease = Effect.fn("ClientPool.lease")(function* (identity: Identity, workload?: Workload) {
    // Every session carries its own token, so a runtime that serves several tokens needs none.
    const token = identity.credential._tag === "Token" ? identity.credential : undefined
    const shared = token && (settings.shareRuntime || workload?.startsPrograms)
    const owner: Identity = shared || token?.expires ? { ...identity, credential: { _tag: "None" } } : identity
    const profile = token?.expires && !shared ? digest(token.profileId) : ""
    const callsGitHub = identity.credential._tag !== "None"
    const variables = Object.entries(workload?.env ?? {}).toSorted(([a], [b]) => (a < b ? -1 : 1))
    const key = [identityKey(owner), profile, callsGitHub, owner.home, variables.length > 0 && digest(variables)].join()
    const { value, retain } = yield* (workload?.alone ? solitary : common).lease(
      workload?.alone ? randomUUID() : key,
      Effect.map(start(owner, callsGitHub, workload?.env), (runtime) => ({ runtime, turns: 0 })),
    )
    if (workload) value.turns++
    return { runtime: value.runtime, retain }
  })

  // These are beside the pool, so that a question about an account neither waits for turns nor evicts their runtime.
  const freshOnes = yield* Semaphore.make(mostFresh)
  const fresh = Effect.fn("ClientPool.fresh")(function* (identity: Identity) {
    yield* freshOnes.takeScoped(1)
    return yield* start(identity, true)
  })

  return ClientPool.of({ lease, fresh })
})

export const layer: Layer.Layer<ClientPool, never, CopilotSdk | Settings> = Layer.effect(ClientPool, make)
