import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Semaphore from "effect/Semaphore"
import type { OpenConversation } from "../conversation/Conversation.ts"
import { excessOf } from "../domain/sizes.ts"
import type { Steer, SteerMessage } from "../domain/turn/Attempt.ts"
import { pendingIn } from "../domain/turn/OpenCalls.ts"
import { logWarning } from "../services/log.ts"
import type { HeldSession } from "../services/Sessions.ts"
import type { Progress } from "./progress.ts"

interface Steering {
  readonly message: SteerMessage
  readonly at: number
  readonly delivered: Deferred.Deferred<boolean>
  /** The session that has it queued, and its id there once the runtime has said it. */
  sent?: { readonly session: HeldSession; id?: string }
}

/** The messages that are sent into a running turn. One that a session has not given to the model goes to the next. */
export const openSteering = Effect.fnUntraced(function* <R>(
  { absorb, turn }: Progress<R>,
  { flush: stored, stamp }: OpenConversation,
) {
  const [run, oneAtATime] = [yield* FiberSet.makeRuntimePromise(), (yield* Semaphore.make(1)).withPermits(1)]
  const waiting = new Set<Steering>()
  let current: { readonly session: HeldSession; readonly promptId: string } | undefined
  let isClosed = false
  yield* Effect.addFinalizer(() => {
    isClosed = true
    return Effect.forEach(waiting, ({ delivered }) => Deferred.succeed(delivered, false))
  })

  const send = Effect.fnUntraced(function* (steering: Steering) {
    if (!current || steering.sent?.session === current.session || pendingIn(turn().latest).length > 0) return
    const sent: Steering["sent"] = (steering.sent = { session: current.session })
    sent.id = yield* Effect.orElseSucceed(sent.session.steer(stamp(steering.message, steering.at)), () => "")
  })
  /** Resolves once the session has every message so far. */
  const sendAll = async () =>
    waiting.size > 0 && run(oneAtATime(Effect.suspend(() => Effect.forEach([...waiting], send)))).catch(() => undefined)

  const steer: Steer = Effect.fnUntraced(function* ({ at, ...message }) {
    const excess = excessOf(message)
    if (excess) yield* logWarning(`A message for the running turn has ${excess}.`)
    if (excess || isClosed) return false
    const delivered = yield* Deferred.make<boolean>()
    waiting.add({ message, at: at ?? (yield* Clock.currentTimeMillis), delivered })
    void sendAll()
    return yield* Deferred.await(delivered)
  })

  return {
    steer,
    sendAll,
    /** Names the session whose run takes messages, if there is one. */
    sendTo: (next: typeof current) => ((current = next), void sendAll()),
    isQueuedIn: (session: HeldSession) => waiting.values().some(({ sent }) => sent?.session === session),
    /** The model has been given a user's message. The runtime may say so before it has said the message's id. */
    prompted: (messageId: string) => {
      const { session, promptId } = current ?? {}
      const isIt = ({ sent }: Steering) => sent && sent.session === session && (sent.id ?? messageId) === messageId
      const steering = messageId !== promptId && waiting.values().find(isIt)
      if (!steering) return
      waiting.delete(steering)
      absorb({ _tag: "Steered", message: { role: "user", ...steering.message } })
      Deferred.doneUnsafe(steering.delivered, Effect.as(stored, true))
    },
  }
})

export type Steerer = Effect.Success<ReturnType<typeof openSteering>>
