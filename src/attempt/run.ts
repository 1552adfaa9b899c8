import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { mayOutliveTurn } from "../domain/agent/Agent.ts"
import { isUnplaced, needsShorterHistory, refusesOrigin } from "../domain/failure/classify.ts"
import { ModelCallFailed } from "../domain/failure/Failure.ts"
import { quoteJson } from "../domain/history/quote.ts"
import { pendingIn } from "../domain/turn/OpenCalls.ts"
import { limitReached, type Spent } from "../domain/turn/Spent.ts"
import type { LeftOut } from "../domain/turn/TurnEvent.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import { logCrash, logWarning } from "../services/log.ts"
import { type HeldSession, type Holder, Sessions } from "../services/Sessions.ts"
import { ToolBridge } from "../services/ToolBridge.ts"
import type { Calls } from "./calls.ts"
import type { Parts } from "./Parts.ts"
import { makeRuntimes } from "./setup.ts"
import { openSteering } from "./steering.ts"
import { logRetry, traceparent } from "./telemetry.ts"
import type { TurnInput } from "./TurnInput.ts"
import { watchRun } from "./watch.ts"

/** The model may start its command again each time that it is told. */
const mostOverdue = 3

const stoppedNotice = (commands: ReadonlyArray<string>) =>
  `<system_notification>\nThese had not ended, and have been stopped: ${quoteJson(commands)}\n</system_notification>`

/** A run is one session's part in a turn. Most turns have one. */
export const makeRuns = Effect.fnUntraced(function* <R>(input: TurnInput<R>, parts: Parts<R>, calls: Calls<R>) {
  const { account, bill, conversation, agent, progress } = parts
  const { endpoint, hooksConfig: hooks, historyEpoch, onCompaction, onStart } = input
  const tools = yield* (yield* ToolBridge).describe(input.tools ?? [])
  const runtimes = makeRuntimes(input, account.identity, bill, tools, agent?.agent)
  const steering = yield* openSteering(progress, conversation)
  const starting = Effect.suspend(() => onStart?.(steering.steer) ?? Effect.void).pipe(
    Effect.catchCause(logCrash("onStart")),
  )
  const started = yield* Effect.cached(onStart ? Effect.forkIn(starting, yield* Effect.scope) : Effect.void)
  const caching = Struct.pick(input, ["cacheRetention", "isBackground", "passing", "heartbeatMinutes"])
  const always = { conversation, endpoint, hooks, historyEpoch, onCompaction, ...caching }

  // What earlier runs of the turn have shown.
  let { format } = input
  let leftOut: LeftOut = { messages: 0, images: 0 }
  let [overflowed, forgotOrigins, wasNearWindow, guessedOverflow] = [false, false, false, false]
  /** How far the turn had got when its token was last replaced. */
  let renewedAt: Spent | undefined
  let [untold, overdue]: [ReadonlyArray<string>, number] = [[], 0]

  const run = Effect.fnUntraced(function* () {
    // A turn that is refused here, as for a mistyped model, has stored nothing.
    const runtime = yield* runtimes.lease
    if (!runtime.setup.takesFormat) format = undefined
    const beginning = yield* conversation.enter
    const goesOn = beginning.goesOn || !progress.turn().replaySafe
    if (untold.length > 0) progress.absorb({ _tag: "Notice", text: stoppedNotice(untold) })
    untold = []

    // This runs after the session's release, which stops its commands.
    let held: HeldSession | undefined
    yield* Effect.addFinalizer(() => Effect.sync(() => agent?.noteStopped((untold = held?.stopped() ?? []))))

    // The SDK session is a cache of the transcript: reused if it is sound, and rebuilt if not.
    const told = { ...conversation.toSend(goesOn), history: conversation.history(goesOn) }
    const session = (held = yield* (yield* Sessions).hold({ ...always, ...runtime, ...beginning, ...told, overflowed }))
    const watch = yield* watchRun(session, progress, steering, input.commandWaitSeconds)
    const callbacks = calls.forSession(session.id)
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        steering.sendTo(undefined)
        leftOut = session.leftOut()
        wasNearWindow = session.isNearWindow()
        conversation.noteChosen(session.chosen())
      }),
    )
    progress.absorb({ _tag: "RunStarted" })
    conversation.startRun(!goesOn)
    const holder: Holder = {
      ...callbacks,
      signal: watch.signal,
      keptAlive: watch.keptAlive,
      isWaiting: () => pendingIn(progress.turn().latest).length > 0,
      sent: (message) => watch.isDone() || conversation.sent(message),
      callTool: async (call) => {
        if (watch.isDone()) return { text: "The turn has ended.", isError: true, endsTurn: true }
        const output = await callbacks.callTool(call)
        // A result that passed an earlier steering message would start the next model call without it.
        await steering.sendAll()
        // Otherwise the runtime would have made the next call before we could stop it.
        return limitReached(progress.rules, progress.turn().spent) ? { ...output, endsTurn: true } : output
      },
    }

    const send = session.run(holder, {
      format,
      traceparent: input.enableSessionTelemetry ? yield* traceparent : undefined,
    })
    const end = yield* Effect.raceAllFirst([
      send.pipe(
        Effect.map((promptId) => watch.isDone() || steering.sendTo({ session, promptId })),
        Effect.andThen(started),
        Effect.andThen(watch.ended),
      ),
      watch.silence,
      Effect.flatMap(runtime.lease.runtime.lost, () => new RuntimeLost({ replaySafe: true })),
    ])
    // The runtime's callback that has ended the run must return first.
    yield* Effect.yieldNow
    if (end === "idle") conversation.bind(session.settle())
    if (end !== "overdue" || ++overdue > mostOverdue) return end
    // The model's answer may rest on the command, so it is told, and answers again.
    progress.absorb({ _tag: "CutShort" })
    return "paused"
  }, Effect.scoped)

  /** Whether the next run can do without what has made this one fail. */
  const mend = (error: unknown, gotFurther: boolean) => {
    // A hook may have been about to refuse the last reply, or a sub-agent to report.
    if (hooks?.onAgentStop || mayOutliveTurn(agent?.agent)) progress.absorb({ _tag: "CutShort" })
    if (!(error instanceof ModelCallFailed)) return runtimes.replaces(error)
    // A second overflow is tried again only if the turn has got further since the first.
    overflowed = needsShorterHistory(error) && (!overflowed || gotFurther)
    if (refusesOrigin(error) && !forgotOrigins) return (conversation.forgetOrigins(), (forgotOrigins = true))
    // A wire takes only some schemas, and some servers none. The prompt asks for the format as well.
    if (format && error.reason === "rejected" && error.status) return ((format = undefined), true)
    // Servers keep finding new words for an overflow.
    if (isUnplaced(error) && wasNearWindow && !guessedOverflow) guessedOverflow = overflowed = true
    return overflowed
  }

  /** A new token that is refused before the turn gets any further has not expired, and another would not help. */
  const renew = (error: unknown) => {
    const { spentByRows } = progress.turn()
    if (spentByRows === renewedAt) return Effect.succeed(false)
    return Effect.tap(account.renewAfter(error), (isNew) => Effect.sync(() => isNew && (renewedAt = spentByRows)))
  }

  return {
    /** Calls the model until the turn is over, or must go on in another session. */
    next: Effect.suspend(() => {
      const before = progress.turn().spentByRows
      return run().pipe(
        Effect.map((end) => ((overflowed = false), end === "paused" ? "again" : "over")),
        Effect.catch((error) =>
          Effect.flatMap(
            mend(error, progress.turn().spentByRows !== before) ? Effect.succeed(true) : renew(error),
            (isMended) => (isMended ? Effect.as(logRetry(error), "again") : Effect.fail(error)),
          ),
        ),
      )
    }),
    leftOut: Effect.suspend(() => {
      if (leftOut.messages + leftOut.images === 0) return Effect.succeed({})
      const line = `The model was not sent ${leftOut.messages} earlier messages and ${leftOut.images} images.`
      return Effect.as(logWarning(line), { leftOut })
    }),
  }
})
