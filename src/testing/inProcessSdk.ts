import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { withAuto } from "../domain/account/Model.ts"
import { unknownQuota } from "../domain/account/Quota.ts"
import { type CopilotSdk, type Runtime, RuntimeLost, SdkRefused, type SdkSession } from "../services/CopilotSdk.ts"
import { type Loop, makeLoop } from "./inProcessSession.ts"
import { accountModels, type Player } from "./Script.ts"

/** A stand-in for the SDK and its runtime that uses no process, socket or file, and only Effect's clock. */
export const makeInProcessSdk = (
  player: Player,
  extraModels: ReadonlyArray<(typeof accountModels)[number]> = [],
): CopilotSdk["Service"] => {
  const start = Effect.fnUntraced(function* () {
    const lost = yield* Deferred.make<void>()
    const fibers = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(fibers)()
    const loops = new Map<string, Loop>()
    let [alive, retired] = [true, false]

    const call = <A>(run: () => Effect.Effect<A, SdkRefused>) =>
      Effect.suspend((): Effect.Effect<A, SdkRefused | RuntimeLost> =>
        alive ? run() : new RuntimeLost({ replaySafe: true }),
      )

    const handleOf = (id: string, loop: Loop): SdkSession => ({
      send: (message) => call(() => Effect.sync(() => loop.send(message))),
      abort: call(() => loop.abort),
      compact: (instructions) => call(() => loop.compact(instructions)),
      events: call(() => Effect.sync(loop.events)),
      tokens: call(() => Effect.sync(loop.tokens)),
      toolSchemas: call(() => Effect.succeed(new Map())),
      runTool: ({ name }) => Effect.succeed({ text: `Only the real runtime has the tool ${name}.`, isError: true }),
      stopCommands: Effect.succeed([]),
      disconnect: call(() => Effect.map(loop.abort, () => void loops.delete(id))),
    })

    const models = () =>
      call(() =>
        Effect.succeed(
          withAuto(
            [{ id: "auto", efforts: [] }, ...accountModels, ...extraModels].map((model) => ({
              ...model,
              name: model.id,
              vision: true,
              contextWindow: 128_000,
              promptLimit: 120_000,
              disabled: false,
            })),
          ),
        ),
      )
    const quota = () => call(() => Effect.succeed(unknownQuota))

    const runtime: Runtime = {
      lost: Deferred.await(lost),
      isAlive: () => alive,
      kill: Effect.suspend(() => {
        alive = false
        return Effect.andThen(FiberSet.clear(fibers), Effect.asVoid(Deferred.succeed(lost, undefined)))
      }),
      models,
      currentModels: models,
      whyHidden: () => undefined,
      connect: () => Effect.void,
      scaleDown: Effect.succeed,
      quota,
      currentQuota: quota,
      retire: () => void (retired = true),
      isRetired: () => retired,
      openSessions: () => loops.size,
      create: (spec) =>
        call(() => {
          const loop = makeLoop(spec, player, fork)
          loops.set(spec.id, loop)
          return Effect.succeed(handleOf(spec.id, loop))
        }),
      resume: (spec) =>
        call(() => {
          const loop = loops.get(spec.id)
          loop?.reconfigure(spec)
          return loop ? Effect.succeed(handleOf(spec.id, loop)) : new SdkRefused({ message: "Session not found." })
        }),
    }
    yield* Effect.addFinalizer(() => runtime.kill)
    return runtime
  })

  return { start }
}
