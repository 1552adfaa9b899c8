import * as Effect from "effect/Effect"
import { WaitRefused } from "../domain/failure/refusals.ts"
import { type Conversation, idsAmong, keyOf } from "../domain/history/Binding.ts"
import { Bindings } from "../services/Bindings.ts"
import { extrasOf } from "../services/OwnStore.ts"
import { Settings } from "../services/Settings.ts"
import { circular, letCallerReturn } from "../waits/circular.ts"
import { makeLine } from "../waits/Line.ts"
import { currentTask, deepen, type Task, waitsFor } from "../waits/Task.ts"
import { timeLimit } from "../waits/timeLimit.ts"

/** The task of this process that has a conversation, and those that wait for it. */
interface Queue {
  readonly line: ReturnType<typeof makeLine>
  holder: Task | undefined
  size: number
}

/** Two stores may each have a conversation of the same name. */
const queuesByStore = new WeakMap<Bindings["Service"], Map<string, Queue>>()

/** The conversations that this process has or waits for. One may have stored nothing yet. */
export const takenIn = (home: string, prefix: string) =>
  Effect.map(Bindings, (bindings) => idsAmong(queuesByStore.get(bindings)?.keys() ?? [], home, prefix))

export const busy = (seconds: number, holder: string) =>
  new WaitRefused({
    reason: "conversation-busy",
    message: `Another ${holder} has had this conversation for ${seconds} seconds. Stop that turn, or raise queueTimeoutSeconds.`,
  })

const queueOf = (queues: Map<string, Queue>, key: string) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const queue = queues.get(key) ?? { line: makeLine(), holder: undefined, size: 0 }
      queues.set(key, queue)
      queue.size++
      return queue
    }),
    (queue) => Effect.sync(() => --queue.size === 0 && queues.delete(key)),
  )

/** Takes a conversation for the scope: after the earlier callers of this process, and then from other processes. */
export const lock = Effect.fnUntraced(function* (conversation: Conversation) {
  const [bindings, task, seconds] = [yield* Bindings, yield* currentTask, (yield* Settings).queueTimeoutSeconds]
  yield* extrasOf(bindings).mayClaim
  const queues = queuesByStore.get(bindings) ?? new Map<string, Queue>()
  queuesByStore.set(bindings, queues)
  const queue = yield* queueOf(queues, keyOf(conversation))

  if (waitsFor(queue.holder, task)) yield* letCallerReturn(task)
  if (waitsFor(queue.holder, task)) return yield* circular()
  task.blocker = () => (queue.holder === task ? undefined : queue.holder)
  yield* Effect.addFinalizer(() => Effect.sync(() => void (task.blocker = undefined)))

  const take = () => {
    if (queue.holder) return undefined
    queue.holder = task
    for (const { depth } of queue.line.waiting()) deepen(task, depth)
    return { leave: () => void (queue.holder = undefined) }
  }
  deepen(queue.holder, task.depth)
  yield* queue.line.join(take, { seconds, onTimeout: () => busy(seconds, "turn") })
  return yield* bindings.claim(conversation).pipe(timeLimit(seconds, () => busy(seconds, "process")))
})
