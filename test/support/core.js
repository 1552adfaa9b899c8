import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Logger from "effect/Logger"
import * as Redacted from "effect/Redacted"
import { Auth, ClientPool, Transcript } from "../../src/index.ts"

export const user = (token) => ({ gitHubToken: Redacted.make(token), profileId: "user", profileVersion: token })

/** A tool that takes anything. `run` gives its text. */
export const plainTool = (name, run = () => Effect.succeed(`${name} ran`), more = {}) => ({
  name,
  description: name,
  parameters: { type: "object" },
  run: (request, progress) => Effect.map(run(request, progress), (text) => ({ text })),
  ...more,
})

export const conversationOf = (id) =>
  Effect.gen(function* () {
    const { home } = yield* (yield* Auth).resolve({})
    return { id, home }
  })

export const rowsOf = (id) =>
  Effect.gen(function* () {
    const { entries } = yield* (yield* Transcript).read(yield* conversationOf(id))
    return entries.map(({ row }) => `${row.role}: ${row.text}`.trim())
  })

/** Tells `onRuntime` of each runtime that an effect leases. */
export const watchingLeases = (onRuntime) =>
  Effect.updateService(ClientPool, (pool) => ({
    ...pool,
    lease: (...given) => Effect.tap(pool.lease(...given), ({ runtime }) => Effect.sync(() => onRuntime(runtime))),
  }))

/** Lets fibers and promises run until `check` holds. It takes no time from any clock. */
export const eventually = (check) =>
  Effect.promise(() => new Promise((resolve) => setImmediate(resolve))).pipe(
    Effect.repeat({ until: () => Boolean(check()) }),
  )

/** Lets all that can run without a clock run. */
export const settle = Effect.promise(() => new Promise((resolve) => setImmediate(resolve))).pipe(
  Effect.repeat({ times: 20 }),
)

export const quietly = Effect.provide(Logger.layer([]))

/** Collects the log's lines in `lines`. */
export const loggingTo = (lines) =>
  Effect.provide(Logger.layer([Logger.make(({ message }) => lines.push(String(message)))]))

/** Gives an effect's value or its error. */
export const outcomeOf = Effect.catch(Effect.succeed)

export const allAtOnce = (items, run) => Effect.forEach(items, run, { concurrency: "unbounded" })

/** Gives an effect that waits until it has been started `count` times. */
export const makeBarrier = (count) =>
  Effect.map(Latch.make(), (latch) => {
    let arrived = 0
    return Effect.suspend(() => (++arrived >= count ? latch.open : latch.await))
  })
