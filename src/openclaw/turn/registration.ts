import * as Effect from "effect/Effect"
import { clearActiveEmbeddedRun, setActiveEmbeddedRun } from "openclaw/plugin-sdk/agent-harness-runtime"
import { type HostTurn, mayBeTriedAgain } from "./HostTurn.ts"

export type Handle = Parameters<typeof setActiveEmbeddedRun>[1]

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
    clearActiveEmbeddedRun(sessionId, handle, sessionKey, sessionFile)
    replyOperation?.detachBackend(handle)
  }
  return Effect.acquireRelease(
    host.call(() => {
      replyOperation?.attachBackend(handle)
      setActiveEmbeddedRun(sessionId, handle, sessionKey, sessionFile, agentId)
    }),
    (_, exit) =>
      host.tell(() => {
        if (!mayBeTriedAgain(turn, exit) || !params.deferTerminalLifecycle || !handOver) return clear()
        handOver({ beginRetryWait: onWait, complete: async () => clear(), discard: clear })
      }),
  )
}
