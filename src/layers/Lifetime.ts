import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { LayerClosed, Lifetime } from "../services/Lifetime.ts"
import type { Transcript } from "../services/Transcript.ts"
import { bounded } from "../waits/bounded.ts"
import { inRealTime } from "../waits/timeLimit.ts"

const make = Effect.gen(function* () {
  const chores = new Map<string, Effect.Effect<void, never, Transcript>>()
  yield* Effect.addFinalizer(() =>
    inRealTime(bounded(Effect.all([...chores.values()], { concurrency: 16 }), Effect.void, "15 seconds")),
  )
  const running = yield* FiberSet.make()
  let closed = false
  yield* Effect.addFinalizer(() => Effect.sync(() => void (closed = true)))

  const within = <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.acquireUseRelease(
      Effect.tap(Effect.forkChild(work), (fiber) => FiberSet.add(running, fiber)),
      (fiber) =>
        Effect.flatMap(Fiber.await(fiber), (exit): Effect.Effect<A, E | LayerClosed> =>
          closed && Exit.hasInterrupts(exit) ? new LayerClosed({}) : exit,
        ),
      Fiber.interrupt,
    )
  return Lifetime.of({ within, atClose: (key, work) => (work ? chores.set(key, work) : chores.delete(key)) })
})

export const layer: Layer.Layer<Lifetime, never, Transcript> = Layer.effect(Lifetime, make)
