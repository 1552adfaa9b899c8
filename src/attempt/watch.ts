import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import type { LimitReached } from "../domain/failure/Failure.ts"
import { makeJudge, type Verdict } from "../domain/failure/judge.ts"
import { runtimeTimeoutSeconds } from "../domain/Limits.ts"
import type { Signal } from "../domain/runtime/Signal.ts"
import { pendingIn } from "../domain/turn/OpenCalls.ts"
import { isOver } from "../domain/turn/Turn.ts"
import { ProviderTimeout } from "../services/ProviderTimeout.ts"
import type { HeldSession } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { afterSilence, silentSince, untilOverdue } from "../waits/timeLimit.ts"
import type { Progress } from "./progress.ts"
import type { Steerer } from "./steering.ts"

/**
 * How a run has ended. After `idle` the session is fit for the next turn. After `spoilt` it is not, since it has made-up
 * results or a message of ours still queued. After `paused` the turn is not over: the next model call would not fit.
 * After `overdue` a command or a sub-agent has not ended in time.
 */
type End = Effect.Effect<"idle" | "spoilt" | "paused" | "overdue", LimitReached | Verdict["error"]>

/** A steering message that came just too late for one run starts another within this time. */
const nextRunMillis = 2000

/** Follows a session's run into the turn's state, and says when it has ended. Nothing that it does from then on counts. */
export const watchRun = Effect.fnUntraced(function* <R>(
  session: HeldSession,
  progress: Progress<R>,
  steering: Steerer,
  commandWaitSeconds: number | undefined,
) {
  const [settings, clock] = [yield* Settings, yield* Clock.Clock]
  const stallSeconds = (yield* ProviderTimeout) ?? settings.stallTimeoutSeconds
  const judge = makeJudge(session.lastRefusal, settings.rateLimitWaitSeconds)
  const ended = yield* Deferred.make<Effect.Success<End>, Effect.Error<End>>()
  const instead = yield* FiberHandle.makeRuntime<never>()
  /** Tool calls, questions and approvals that the model is waiting for. */
  const awaited = new Set<string>()
  /** Sub-agents that are waiting for the model. Its silence counts, though each is inside a tool call. */
  const delegates = new Set<string>()
  let [lastSign, lastKeepAlive] = [clock.currentTimeMillisUnsafe(), 0]
  /** Until the model is called it is the runtime that is silent. A new one takes seconds for that on a busy machine. */
  let limit = Math.max(stallSeconds, runtimeTimeoutSeconds)
  let [isEnding, isWaiting] = [false, false]
  const waitMillis = 1000 * (commandWaitSeconds ?? settings.stallTimeoutSeconds)

  /** With `millis`, the run ends only if the runtime does not call the model by then. */
  const end = (how: End, millis = 0): void => {
    isEnding = millis > 0
    if (isEnding) return void instead(Effect.map(Effect.sleep(millis), () => end(how)))
    steering.sendTo(undefined)
    Deferred.doneUnsafe(ended, how)
  }

  const follow = (signal: Signal) => {
    const failure = progress.absorb(signal)
    if (failure) return end(Effect.fail(failure))
    if (signal._tag === "SubAgent") delegates[signal.callsModel ? "add" : "delete"](signal.id)
    if (signal._tag === "Waiting" || (signal._tag === "SubAgent" && isWaiting)) {
      // A sub-agent that still calls its model is bound by the turn's steps and credits.
      isWaiting = true
      if (delegates.size > 0) instead(Effect.void)
      else end(Effect.succeed("overdue"), waitMillis)
    } else if (signal._tag === "ToolStarted") awaited.add(signal.call.id)
    else if (signal._tag === "ToolClosed") awaited.delete(signal.callId)
    else if (signal._tag === "Prompted") steering.prompted(signal.messageId)
    else if (signal._tag === "CallStarted" || signal._tag === "Notice") {
      if (isEnding) instead(Effect.void)
      ;[isEnding, isWaiting, limit] = [false, false, stallSeconds]
    } else if (signal._tag === "RoundEnded" || signal._tag === "Idle") {
      const turn = progress.turn()
      if (isOver(turn) && pendingIn(turn.latest).length > 0) end(Effect.succeed("spoilt"))
      else if (signal._tag === "RoundEnded") return
      else if (signal.full) end(Effect.succeed("paused"))
      else if (steering.isQueuedIn(session)) end(Effect.succeed("spoilt"), nextRunMillis)
      else end(Effect.succeed("idle"))
    }
  }

  const isDone = () => Deferred.isDoneUnsafe(ended)
  const quietSince = (now: number) =>
    (isWaiting || awaited.size > 0) && delegates.size === 0 ? now : silentSince(lastSign, lastKeepAlive, limit)

  return {
    isDone,
    ended: Deferred.await(ended),
    keptAlive: () => void (lastKeepAlive = clock.currentTimeMillisUnsafe()),
    signal: (signal: Signal | undefined) => {
      lastSign = clock.currentTimeMillisUnsafe()
      if (!signal || isDone()) return
      const verdict = judge(signal, lastSign)
      // A reply that was broken off is still paid for. One that cannot be run must not be stored, nor end the turn well.
      if (!verdict || (signal._tag !== "Message" && signal._tag !== "Idle")) follow(signal)
      if (verdict) end(Effect.fail(verdict.error), verdict.patienceMillis)
    },
    /** Fails when the model has been silent for too long. The SDK would wait for many minutes. */
    silence: Effect.flatMap(
      // It looks again within the shorter limit, which may by then be the one that counts.
      untilOverdue((now) => Math.min(stallSeconds * 1000, quietSince(now) + limit * 1000 - now)),
      () => afterSilence(lastSign, lastKeepAlive, limit),
    ),
  }
})
