import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import { makeJudge, type Verdict } from "../domain/failure/judge.ts"
import type { HeldSession, Holder } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import type { Inbox } from "./inbox.ts"

/**
 * Ends a session's run when it has failed. The runtime may not think so, and is stopped at once, even while the turn is
 * busy with earlier events. Nothing that it does from then on counts.
 */
export const withFailures = Effect.fnUntraced(function* (holder: Holder, session: HeldSession, inbox: Inbox) {
  const judge = makeJudge(session.lastRefusal, (yield* Settings).rateLimitWaitSeconds)
  const clock = yield* Clock.Clock
  const runInstead = yield* FiberHandle.makeRuntime<never>()
  let state: "running" | "backing off" | "failed" = "running"

  const fail = (error: Verdict["error"]) => {
    state = "failed"
    inbox.put({ _tag: "Refused", error })
    return session.abort
  }

  return {
    ...holder,
    signal: (signal) => {
      if (state === "failed") return
      const verdict = signal && judge(signal, clock.currentTimeMillisUnsafe())
      // A reply that was broken off is still paid for. One that cannot be run must not be stored, nor end the turn well.
      if (!verdict || (signal?._tag !== "Message" && signal?._tag !== "Idle")) holder.signal(signal)
      if (verdict?.patienceMillis === 0) runInstead(fail(verdict.error))
      else if (verdict) {
        state = "backing off"
        runInstead(Effect.flatMap(Effect.sleep(verdict.patienceMillis), () => fail(verdict.error)))
      } else if (state === "backing off" && signal?._tag === "CallStarted") {
        state = "running"
        runInstead(Effect.void)
      }
    },
    sent: (message) => (state === "failed" ? undefined : holder.sent(message)),
    callTool: async (call) =>
      state === "failed" ? { text: "The turn has ended.", isError: true, endsTurn: true } : holder.callTool(call),
  } satisfies Holder
})
