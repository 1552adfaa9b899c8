// A clock for tests that meet a limit of ours beside real processes and sockets. It stands still until the test moves
// it, so no limit runs out because the machine is slow.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import { setTimeout as sleep } from "node:timers/promises"
import { settle } from "./core.js"
import { until } from "./system.js"

const makeClock = () => {
  let now = Date.now()
  const sleepers = new Set()
  return Object.assign(Object.create(Clock.Clock.defaultValue()), {
    currentTimeMillisUnsafe: () => now,
    currentTimeMillis: Effect.sync(() => now),
    sleep: (duration) =>
      Effect.callback((resume) => {
        const millis = Duration.toMillis(duration)
        const sleeper = { millis, end: now + millis, wake: () => resume(Effect.void) }
        if (millis > 0) sleepers.add(sleeper)
        else sleeper.wake()
        return Effect.sync(() => sleepers.delete(sleeper))
      }),
    hasSleeper: (length) => [...sleepers].some(({ millis }) => millis === length),
    move: (millis) => {
      now += millis
      for (const sleeper of [...sleepers].filter(({ end }) => end <= now)) {
        sleepers.delete(sleeper)
        sleeper.wake()
      }
    },
  })
}

export const onStillClock = (effect) => Effect.suspend(() => Effect.provideService(effect, Clock.Clock, makeClock()))

/** Lets the clock run for the scope. A clean-up that gives up on a real runtime after seconds would otherwise never end. */
export const letClockRun = (scope) =>
  Effect.clockWith((clock) => {
    const ticking = setInterval(() => clock.move(250), 250)
    return Scope.addFinalizer(
      scope,
      Effect.sync(() => clearInterval(ticking)),
    )
  })

/** Moves the clock at one go, as a process finds it that has been blocked. */
export const jump = (millis) => Effect.clockWith((clock) => Effect.sync(() => clock.move(millis)))

/** Moves the clock in short steps. Before each, this process does all that it can, so its fibers are asleep by then. */
export const pass = Effect.fnUntraced(function* (millis) {
  for (let left = millis; left > 0; left -= 250) yield* Effect.andThen(settle, jump(Math.min(left, 250)))
  yield* settle
})

/** Waits until some fiber is in a sleep of this length, or with `false` until none is. */
export const untilAsleep = (millis, wanted = true) =>
  Effect.clockWith((clock) => Effect.promise(() => until(() => clock.hasSleeper(millis) === wanted)))

/** Joins a fiber that a silence of `millis` ends. A late event of the runtime starts the count again, so this repeats. */
export const joinAfterSilence = (fiber, millis) =>
  Effect.raceFirst(
    Fiber.join(fiber),
    Effect.forever(
      Effect.andThen(
        pass(millis),
        Effect.promise(() => sleep(1000)),
      ),
    ),
  )
