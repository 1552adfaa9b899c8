import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import {
  type CopilotSdk,
  type Runtime,
  RuntimeLost,
  SdkRefused,
  type SdkSession,
  type SessionSpec,
} from "../services/CopilotSdk.ts"
import { makeLoop, type Stored } from "./inProcessSession.ts"
import { accountModels, type Player } from "./Script.ts"

/** A stand-in for the SDK and its runtime that uses no process, socket or file, and only Effect's clock. */
export const makeInProcessSdk = (player: Player): typeof CopilotSdk.Service => {
  const disk = new Map<string, Stored>()
  const owners = new Map<string, Runtime>()

  const start = Effect.fnUntraced(function* () {
    const lost = yield* Deferred.make<void>()
    const fibers = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(fibers)()
    const loops = new Map<string, ReturnType<typeof makeLoop>>()
    let alive = true

    const call = <A>(run: () => Effect.Effect<A, SdkRefused>) =>
      Effect.suspend((): Effect.Effect<A, SdkRefused | RuntimeLost> =>
        alive ? run() : new RuntimeLost({ replaySafe: true }),
      )

    const unlessElsewhere = <A>(id: string, run: () => Effect.Effect<A, SdkRefused>) =>
      call(() =>
        owners.get(id)?.isAlive() && !loops.has(id) ? new SdkRefused({ message: "The session is in use." }) : run(),
      )

    const open = (spec: SessionSpec, stored: Stored): SdkSession => {
      const loop = loops.get(spec.id) ?? makeLoop(spec, stored, player, fork)
      loop.reconfigure(spec)
      loops.set(spec.id, loop)
      owners.set(spec.id, runtime)
      disk.set(spec.id, stored)
      return {
        send: (message) => call(() => Effect.sync(() => loop.send(message))),
        abort: call(() => loop.abort),
        compact: () => call(() => loop.compact),
        events: call(() => Effect.succeed(stored.events)),
        disconnect: call(() => Effect.tap(loop.abort, () => loops.delete(spec.id) && owners.delete(spec.id))),
      }
    }

    const runtime: Runtime = {
      lost: Deferred.await(lost),
      isAlive: () => alive,
      kill: Effect.suspend(() => {
        alive = false
        return Effect.zipRight(FiberSet.clear(fibers), Effect.asVoid(Deferred.succeed(lost, undefined)))
      }),
      models: () =>
        call(() =>
          Effect.succeed(
            [{ id: "auto", efforts: [] }, ...accountModels].map((model) => ({
              ...model,
              name: model.id,
              vision: true,
              contextWindow: 128_000,
              promptLimit: 120_000,
            })),
          ),
        ),
      create: (spec) => call(() => Effect.sync(() => open(spec, { messages: [], events: [] }))),
      resume: (spec) =>
        unlessElsewhere(spec.id, () => {
          const stored = disk.get(spec.id)
          return stored ? Effect.sync(() => open(spec, stored)) : new SdkRefused({ message: "Session not found." })
        }),
      remove: (id) => unlessElsewhere(id, () => Effect.sync(() => void disk.delete(id))),
    }
    yield* Effect.addFinalizer(() => runtime.kill)
    return runtime
  })

  return { start }
}
