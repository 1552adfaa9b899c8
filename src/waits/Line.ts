import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { currentTask, type Task } from "./Task.ts"
import { untilOverdue } from "./timeLimit.ts"

interface Place {
  readonly leave: () => void
}

interface Waiter {
  readonly task: Task
  readonly tryToEnter: () => boolean
  readonly wake: () => void
  readonly onMove: () => void
}

/**
 * First come, first served. Effect's `Semaphore` lets a newcomer take a permit before those that wait are woken,
 * and it knows nothing of places that several tasks share.
 */
export const makeLine = () => {
  const waiters = new Set<Waiter>()

  // Nobody passes an earlier task of the same depth. One of another depth may be waiting for this very task.
  const pass = () => {
    const stopped = new Set<number>()
    for (const waiter of waiters) {
      if (stopped.has(waiter.task.depth)) continue
      if (waiter.tryToEnter()) {
        waiters.delete(waiter)
        waiter.wake()
      } else stopped.add(waiter.task.depth)
    }
  }

  // A fiber runs inside the call that wakes it, and may join the line or leave a place there. That waits for the next pass.
  let passesDue = 0
  const admit = () => {
    if (passesDue++ > 0) return
    for (; passesDue > 0; passesDue--) pass()
  }

  /** Says that there may be room now. A place that `join` gave says so itself when it is left. */
  const move = () => {
    for (const waiter of waiters) waiter.onMove()
    admit()
  }

  /** Waits until `take` gives a place, and keeps that for the scope. It fails once the line has stood still for `seconds`. */
  const join = Effect.fnUntraced(function* <P extends Place, E>(
    take: (task: Task) => P | undefined,
    { seconds, onTimeout }: { readonly seconds: number; readonly onTimeout: () => E },
  ) {
    const [task, clock, entered] = [yield* currentTask, yield* Clock.Clock, yield* Deferred.make<void>()]
    let place: ReturnType<typeof take>
    let movedAt = clock.currentTimeMillisUnsafe()
    const waiter: Waiter = {
      task,
      onMove: () => void (movedAt = clock.currentTimeMillisUnsafe()),
      wake: () => void Deferred.doneUnsafe(entered, Exit.void),
      tryToEnter: () => {
        place = take(task)
        return place !== undefined
      },
    }
    const stepOut = () => {
      task.onDeeper = undefined
      if (waiters.delete(waiter)) admit()
    }

    yield* Effect.acquireRelease(
      Effect.sync(() => {
        waiters.add(waiter)
        admit()
      }),
      () =>
        Effect.sync(() => {
          if (!place) return stepOut()
          place.leave()
          move()
        }),
    )
    if (place) return place

    task.onDeeper = admit
    admit()
    const stoodStill = untilOverdue((now) => movedAt + seconds * 1000 - now)
    yield* Effect.ensuring(Effect.raceFirst(Deferred.await(entered), stoodStill), Effect.sync(stepOut))
    return place ?? (yield* Effect.failSync(onTimeout))
  })

  return { join, move, waiting: () => [...waiters].map(({ task }) => task) }
}
