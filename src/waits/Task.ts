import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

/** A turn, a compaction or a reset, and the others that it cannot end without. */
export interface Task {
  /** The call into the app that started it, if one did. */
  caller: Callback | undefined
  /** Those that its own tools and listeners have started. */
  readonly nested: Set<Task>
  /** The one that has the conversation that it is waiting for. */
  blocker: (() => Task | undefined) | undefined
  /**
   * How many turns, one inside the other, are waiting for it. Each depth has places of its own in a pool,
   * because turns that fill the pool would otherwise wait for one that cannot get in. It only grows.
   */
  depth: number
  onDeeper: (() => void) | undefined
}

/** A call from a turn into the app, such as a tool, that the turn waits for. */
export interface Callback {
  readonly turn: Task
  readonly fiber: number
  readonly returned: Deferred.Deferred<void>
  running: boolean
}

const CurrentTask = Context.Reference<{
  readonly task?: Task
  readonly callback?: Callback
  readonly awaited?: boolean
}>("copilot/CurrentTask", { defaultValue: () => ({}) })

const makeTask = (caller: Callback | undefined): Task => ({
  caller,
  nested: new Set(),
  blocker: undefined,
  depth: caller ? caller.turn.depth + 1 : 0,
  onDeeper: undefined,
})

export const currentTask: Effect.Effect<Task> = Effect.map(
  CurrentTask,
  ({ task, callback }) => task ?? makeTask(callback),
)

/** True if the task runs in its caller's own fiber. One in another fiber may have been forked, and left to itself. */
export const isSurelyAwaited: Effect.Effect<boolean> = Effect.map(CurrentTask, ({ awaited = false }) => awaited)

/** Runs `effect` as a task. If a turn's callback runs it, that turn counts as waiting for it until the callback returns. */
export const asTask = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    Effect.map(Effect.all([CurrentTask, Effect.fiberId]), ([{ callback }, fiber]) => {
      const task = makeTask(callback?.running ? callback : undefined)
      task.caller?.turn.nested.add(task)
      return { task, awaited: task.caller?.fiber === fiber }
    }),
    (current) => Effect.provideService(effect, CurrentTask, current),
    ({ task }) =>
      Effect.sync(() => {
        task.caller?.turn.nested.delete(task)
        task.caller = undefined
      }),
  )

/** Runs the app's code, for which the current task waits. */
export const asCallback = <A, E, R>(run: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.flatMap(currentTask, (turn) =>
    Effect.withFiber(({ id: fiber }) => {
      const callback: Callback = { turn, fiber, returned: Deferred.makeUnsafe(), running: true }
      return Effect.ensuring(
        Effect.provideService(Effect.suspend(run), CurrentTask, { callback }),
        Effect.sync(() => {
          callback.running = false
          Deferred.doneUnsafe(callback.returned, Exit.void)
        }),
      )
    }),
  )

/** How many running callbacks the task is inside. */
export const nestingOf = ({ caller }: Task): number => (caller?.running ? 1 + nestingOf(caller.turn) : 0)

const awaitedBy = (task: Task) => [...task.nested].filter(({ caller }) => caller?.running)

/** Whether `task` cannot end before `other` has. */
export const waitsFor = (task: Task | undefined, other: Task): boolean =>
  task !== undefined && (task === other || [task.blocker?.(), ...awaitedBy(task)].some((next) => waitsFor(next, other)))

/** A task that a deeper one waits for takes that depth, and so does all that it waits for in turn. */
export const deepen = (task: Task | undefined, depth: number): void => {
  if (!task || task.depth >= depth) return
  task.depth = depth
  task.onDeeper?.()
  deepen(task.blocker?.(), depth)
  for (const nested of awaitedBy(task)) deepen(nested, depth + 1)
}
