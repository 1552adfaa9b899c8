import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Scope from "effect/Scope"

/**
 * Shared resources by key. `RcMap` would do, but at its capacity it fails where we must evict or wait,
 * and it leaks a resource that is invalidated while leased.
 */
export interface Leases<A, E> {
  /** `acquire` runs once for concurrent callers, outside any caller's fiber. A failure is not remembered. */
  readonly lease: (key: string, acquire: Effect.Effect<A, E, Scope.Scope>) => Effect.Effect<A, E, Scope.Scope>
  /** Keeps a resource that the caller has leased for another scope. It never waits. */
  readonly retain: (key: string) => Effect.Effect<void, never, Scope.Scope>
  readonly peek: (key: string) => A | undefined
}

interface Slot<A, E> {
  readonly key: string
  readonly scope: Scope.CloseableScope
  readonly ready: Deferred.Deferred<A, E>
  value?: A
  users: number
  idleSince: number
  starter?: Fiber.RuntimeFiber<unknown>
  timer?: Fiber.RuntimeFiber<void>
}

export const makeLeases = Effect.fnUntraced(function* <A, E>(options: {
  readonly capacity: number
  readonly idleTime: Duration.DurationInput
  readonly isUsable: (value: A) => boolean
}) {
  /** Least recently used first. */
  const slots = new Map<string, Slot<A, E>>()
  /** Counts against the capacity until it has closed. */
  const open = new Set<Slot<A, E>>()
  const changed = yield* Effect.makeLatch()
  const fork = yield* FiberSet.makeRuntime()
  const clock = yield* Effect.clock
  const idleMillis = Duration.toMillis(options.idleTime)
  let evicting = 0

  const forget = (slot: Slot<A, E>) => slots.get(slot.key) === slot && slots.delete(slot.key)

  const close = (slot: Slot<A, E>) =>
    Effect.suspend(() => {
      forget(slot)
      evicting++
      return slot.starter ? Fiber.interrupt(slot.starter) : Effect.void
    }).pipe(
      Effect.zipRight(Scope.close(slot.scope, Exit.void)),
      Effect.ensuring(
        Effect.suspend(() => {
          evicting--
          open.delete(slot)
          return changed.release
        }),
      ),
      Effect.uninterruptible,
    )

  /** One timer for a slot's whole life: starting and stopping one for each lease would slow every turn. */
  const closeWhenIdle = Effect.fnUntraced(function* (slot: Slot<A, E>) {
    for (let left = idleMillis; left > 0;) {
      yield* Effect.sleep(left)
      left = slot.users > 0 ? idleMillis : slot.idleSince + idleMillis - clock.unsafeCurrentTimeMillis()
    }
    yield* close(slot)
  })

  const discard = (slot: Slot<A, E>) => {
    forget(slot)
    slot.timer?.unsafeInterruptAsFork(slot.timer.id())
    fork(close(slot))
  }

  const start = (
    key: string,
    scope: Scope.CloseableScope,
    ready: Deferred.Deferred<A, E>,
    acquire: Effect.Effect<A, E, Scope.Scope>,
  ) => {
    const slot: Slot<A, E> = { key, scope, ready, users: 0, idleSince: 0 }
    slots.set(key, slot)
    open.add(slot)
    slot.starter = fork(
      Effect.yieldNow().pipe(
        Effect.zipRight(Scope.extend(acquire, scope)),
        Effect.map((value) => (slot.value = value)),
        Effect.tapErrorCause(() => Effect.sync(() => forget(slot) && slot.users === 0 && discard(slot))),
        Effect.onExit((exit) => Deferred.done(ready, exit)),
        Effect.ignore,
      ),
    )
    return slot
  }

  const addUser = (slot: Slot<A, E>) => {
    slot.users++
    return Effect.addFinalizer(() => {
      if (--slot.users > 0 || !open.has(slot)) return Effect.void
      if (!forget(slot)) return Effect.sync(() => discard(slot))
      slots.set(slot.key, slot)
      slot.idleSince = clock.unsafeCurrentTimeMillis()
      slot.timer ??= fork(closeWhenIdle(slot))
      return changed.release
    })
  }

  const lease: Leases<A, E>["lease"] = (key, acquire) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const [scope, ready] = [yield* Scope.make(), yield* Deferred.make<A, E>()]
        for (;;) {
          const known = slots.get(key)
          if (known?.value !== undefined && !options.isUsable(known.value)) {
            if (known.users === 0) discard(known)
            else forget(known)
          }
          const slot = slots.get(key) ?? (open.size < options.capacity ? start(key, scope, ready, acquire) : undefined)
          if (slot) {
            yield* addUser(slot)
            return yield* restore(Deferred.await(slot.ready))
          }
          const idle = slots.values().find(({ users }) => users === 0)
          if (idle && evicting === 0) discard(idle)
          if (open.size >= options.capacity) yield* restore(changed.await)
        }
      }),
    )

  yield* Effect.addFinalizer(() => Effect.forEach([...open], close, { concurrency: "unbounded", discard: true }))

  return {
    lease,
    retain: (key) =>
      Effect.suspend(() => {
        const slot = slots.get(key)
        return slot ? addUser(slot) : Effect.void
      }).pipe(Effect.uninterruptible),
    peek: (key) => slots.get(key)?.value,
  } satisfies Leases<A, E>
})
