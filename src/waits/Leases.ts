import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { WaitRefused } from "../domain/failure/refusals.ts"
import { makeLine } from "./Line.ts"
import type { Task } from "./Task.ts"

interface Resource<A, E> {
  readonly key: string
  readonly users: Set<{ readonly task: Task }>
  /** Starts it, and keeps it open until this fiber is interrupted. */
  readonly keeper: Fiber.Fiber<unknown, unknown>
  readonly ready: Deferred.Deferred<A, E>
  value?: A
  idleSince: number
}

/**
 * Shared resources by key. `RcMap` would do, but at its capacity it fails where we must evict or wait,
 * and it leaks a resource that is invalidated while leased.
 */
export const makeLeases = Effect.fnUntraced(function* <A, E>(options: {
  readonly capacity: number
  readonly idleSeconds: number
  /** One that is not goes to no further caller, and closes when its last user has left. */
  readonly isUsable: (value: A) => boolean
  /** How long a caller waits while nothing is freed. */
  readonly queueSeconds: number
  readonly allBusy: () => WaitRefused
}) {
  const { capacity, isUsable } = options
  /** Those that are handed out, least recently used first. */
  const byKey = new Map<string, Resource<A, E>>()
  /** The keepers of those that are closing. Each still takes a place, so a newcomer that gets it waits for the keeper. */
  const closing = new Set<Fiber.Fiber<unknown, unknown>>()
  const line = makeLine()
  const fork = yield* FiberSet.makeRuntime()
  const clock = yield* Clock.Clock
  const idleMillis = options.idleSeconds * 1000

  const withdraw = (resource: Resource<A, E>) => byKey.get(resource.key) === resource && byKey.delete(resource.key)

  /** Hands it out no more, and closes it if nobody uses it. */
  const retire = (resource: Resource<A, E>) => {
    const { keeper, users } = resource
    withdraw(resource)
    if (users.size > 0) return
    closing.add(keeper)
    keeper.addObserver(() => closing.delete(keeper))
    keeper.interruptUnsafe()
  }

  /** One timer for a resource's whole life: starting and stopping one for each lease would slow every turn. */
  const retireWhenIdle = Effect.fnUntraced(function* (resource: Resource<A, E>) {
    for (let left = idleMillis; left > 0;) {
      yield* Effect.sleep(left)
      left = resource.users.size > 0 ? idleMillis : resource.idleSince + idleMillis - clock.currentTimeMillisUnsafe()
    }
    retire(resource)
  })

  const start = (key: string, acquire: Effect.Effect<A, E, Scope.Scope>, after: Effect.Effect<unknown>) => {
    const ready = Deferred.makeUnsafe<A, E>()
    const keeping = Effect.gen(function* () {
      yield* Effect.uninterruptible(Effect.andThen(Effect.yieldNow, after))
      resource.value = yield* Effect.onError(acquire, (cause) => {
        withdraw(resource)
        line.move()
        return Deferred.failCause(ready, cause)
      })
      yield* Deferred.succeed(ready, resource.value)
      yield* retireWhenIdle(resource)
    })
    const keeper = fork(keeping.pipe(Effect.scoped, Effect.ignore))
    // When the layer has closed, the keeper ends before it can say anything.
    keeper.addObserver(() => Deferred.doneUnsafe(ready, Effect.interrupt))
    const resource: Resource<A, E> = { key, users: new Set(), keeper, ready, idleSince: 0 }
    byKey.set(key, resource)
    return resource
  }

  const usedAt = (depth: number) =>
    [...byKey.values()].filter(({ users }) => users.values().some(({ task }) => task.depth >= depth)).length

  const startIfRoom = (key: string, acquire: Effect.Effect<A, E, Scope.Scope>, { depth }: Task) => {
    const idle = byKey.size >= capacity && byKey.values().find(({ users }) => users.size === 0)
    if (idle) retire(idle)
    if (byKey.size >= capacity && usedAt(depth) >= capacity) return undefined
    const [previous] = byKey.size + closing.size >= capacity ? closing : []
    if (previous) closing.delete(previous)
    return start(key, acquire, previous ? Fiber.await(previous) : Effect.void)
  }

  const use = (resource: Resource<A, E>, task: Task) => {
    const user = { task }
    resource.users.add(user)
    const leave = () => {
      resource.users.delete(user)
      if (resource.users.size > 0) return
      const keep = byKey.size <= capacity && (resource.value === undefined || isUsable(resource.value))
      if (!withdraw(resource) || !keep) return retire(resource)
      byKey.set(resource.key, resource)
      resource.idleSince = clock.currentTimeMillisUnsafe()
    }
    return { resource, task, leave }
  }

  /** Keeps the resource for another scope. It never waits. */
  const retain = (resource: Resource<A, E>, task: Task) =>
    Effect.acquireRelease(
      Effect.sync(() => use(resource, task)),
      ({ leave }) => Effect.map(Effect.sync(leave), line.move),
    )

  /** `acquire` runs once for concurrent callers, outside any caller's fiber. A failure is not remembered. */
  const lease = Effect.fnUntraced(function* (key: string, acquire: Effect.Effect<A, E, Scope.Scope>) {
    const take = (task: Task) => {
      const known = byKey.get(key)
      if (known?.value !== undefined && !isUsable(known.value)) retire(known)
      const resource = byKey.get(key) ?? startIfRoom(key, acquire, task)
      return resource && use(resource, task)
    }
    const { resource, task } = yield* line.join(take, { seconds: options.queueSeconds, onTimeout: options.allBusy })
    return { value: yield* Deferred.await(resource.ready), retain: Effect.asVoid(retain(resource, task)) }
  })

  return { lease, peek: (key: string) => byKey.get(key)?.value }
})
