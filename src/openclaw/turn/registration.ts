import * as Effect from "effect/Effect"
import { channelOf, gatewayChannel } from "../host/conventions.ts"
import { runs } from "../host/openclaw.ts"
import type { RunHandle as Handle } from "../host/types.ts"
import { type HostTurn, mayBeTriedAgain } from "./HostTurn.ts"

/**
 * Makes `handle` the session's running turn, for the scope. After a failure the host may wait and try again, and a stop
 * or a change of permissions would then find no run. So the handle stays until the host says that the run is over.
 */
export const register = (
  turn: HostTurn,
  handle: Parameters<NonNullable<HostTurn["params"]["replyOperation"]>["attachBackend"]>[0] & Handle,
  onWait: (untilMs: number) => undefined,
) => {
  const { params, host } = turn
  const { sessionId, sessionKey, sessionFile, agentId, replyOperation, onDeferredLifecycleOwner: handOver } = params
  const clear = () => {
    runs.unregister(sessionId, handle, sessionKey, sessionFile)
    replyOperation?.detachBackend(handle)
  }
  return Effect.acquireRelease(
    host.call(() => {
      replyOperation?.attachBackend(handle)
      runs.register(sessionId, handle, sessionKey, sessionFile, agentId)
    }),
    (_, exit) =>
      host.tell(() => {
        if (!mayBeTriedAgain(turn, exit) || !params.deferTerminalLifecycle || !handOver) return clear()
        handOver({ beginRetryWait: onWait, complete: async () => clear(), discard: clear })
      }),
  )
}

/**
 * While a stopped run is still its chat's reply operation, the host drops any message from a channel, and says nothing.
 * Closing a session and storing its rows takes us long enough for that. So the operation ends with the stop, and a
 * message that comes before `over` waits in the host's queue.
 *
 * A gateway client's message already waits for the operation. Through the queue, it would lose the id of its run.
 */
export const letNextMessageIn = ({ params }: HostTurn, over: Promise<void>): void => {
  const operation: Partial<typeof params.replyOperation> = params.replyOperation
  if (channelOf(params) === gatewayChannel || operation?.result?.kind !== "aborted") return
  operation.completeWithAfterClearBarrier?.(over)
}
