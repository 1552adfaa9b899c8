import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { promptWithContext } from "../domain/Attempt.ts"
import { needsShorterHistory, refusesOrigin } from "../domain/failure/classify.ts"
import { quoteHistory } from "../domain/quote.ts"
import type { LeftOut, TurnResult } from "../domain/TurnEvent.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import { logCrash, logWarning } from "../services/log.ts"
import { type HeldSession, type Holder, Sessions, type TurnRequest } from "../services/Sessions.ts"
import { withFailures } from "./failures.ts"
import type { Inbox } from "./inbox.ts"
import type { Beginning, Journal } from "./journal.ts"
import type { Progress } from "./progress.ts"
import { logRetry } from "./retry.ts"
import { traceparent } from "./telemetry.ts"
import type { TurnInput } from "./TurnInput.ts"

/** For a session that cannot go on from its history without a message. */
const nudge = "Go on from where the conversation stopped."

/** A session's part in a turn. */
interface Run {
  /** The prompt has been sent, and something has come of it. */
  readonly goesOn: boolean
  readonly overflowed: boolean
}

type Request = Pick<
  TurnRequest,
  "conversation" | "claim" | "lease" | "identity" | "setup" | "missed" | "updateLater" | "meter"
> &
  Pick<Beginning, "resumes">

/** Sends the prompt, and follows the turn to its end: on one session, or on the next each time that the window is full. */
export const converse = Effect.fnUntraced(function* <R>(
  input: TurnInput<R>,
  request: Request,
  parts: {
    readonly journal: Journal
    readonly inbox: Inbox
    readonly progress: Progress<R>
    readonly callbacks: Holder
  },
) {
  const { journal, inbox, progress, callbacks } = parts
  const sessions = yield* Sessions
  const scope = yield* Effect.scope
  const { images, endpoint, hooksConfig: hooks, historyEpoch, onCompaction } = input
  const prompt = promptWithContext(input)
  const starting = Effect.suspend(() => input.onStart?.(inbox.steer) ?? Effect.void)
  const started = yield* Effect.cached(
    input.onStart ? Effect.forkIn(Effect.catchCause(starting, logCrash("onStart")), scope) : Effect.void,
  )
  let format = request.setup.takesFormat ? input.format : undefined
  let leftOut: LeftOut = { messages: 0, images: 0 }

  const send = Effect.fnUntraced(function* (session: HeldSession, { goesOn }: Run) {
    journal.startRun(!goesOn)
    yield* session.send({
      text: [quoteHistory(session.unknown), goesOn ? nudge : prompt.text].filter(Boolean).join("\n\n"),
      images: goesOn ? undefined : images,
      goOn: goesOn && session.unknown.length === 0,
      format,
      traceparent: input.enableSessionTelemetry ? yield* traceparent : undefined,
    })
    yield* started
  })

  const runOnSession = Effect.fnUntraced(function* (run: Run) {
    const session = yield* sessions.hold({
      ...request,
      endpoint,
      hooks,
      historyEpoch,
      onCompaction,
      overflowed: run.overflowed,
      prompt: run.goesOn ? undefined : prompt,
      history: Effect.suspend(() => journal.history(run.goesOn)),
      onLeftOut: (reported) => void (leftOut = reported),
    })
    session.attend(yield* withFailures(callbacks, session, inbox))
    // The model may go silent, the runtime die, or the claim expire, before the run ends.
    return yield* Effect.andThen(send(session, run), progress.follow(session, input.mayBeEmpty ?? false)).pipe(
      Effect.raceFirst(inbox.watchdog),
      Effect.raceFirst(Effect.flatMap(request.lease.runtime.lost, () => new RuntimeLost({ replaySafe: true }))),
      Effect.raceFirst(request.claim.lost),
    )
  }, Effect.scoped)

  let forgotOrigins = false
  for (let run: Run = { goesOn: request.resumes, overflowed: false }; ;) {
    const groups = journal.groups()
    const outcome = yield* Effect.result(runOnSession(run))
    if (Result.isSuccess(outcome) && outcome.success === "over") break
    if (Result.isSuccess(outcome)) {
      run = { goesOn: true, overflowed: false }
      continue
    }
    const error = outcome.failure
    const { replaySafe } = yield* progress.turn
    if ("replaySafe" in error) Object.assign(error, { replaySafe })
    if (error._tag !== "ModelCallFailed") return yield* Effect.fail(error)
    // A second overflow is tried again only if the turn has got further since the first.
    const overflowed = needsShorterHistory(error) && !(run.overflowed && journal.groups() === groups)
    if (refusesOrigin(error) && !forgotOrigins) {
      journal.forgetOrigins()
      forgotOrigins = true
    } else if (format && error.reason === "rejected" && error.status) {
      // A wire takes only some schemas, and some servers none. The prompt asks for the format as well.
      format = undefined
    } else if (!overflowed) return yield* error
    yield* logRetry(error)
    run = { goesOn: run.goesOn || !replaySafe, overflowed }
  }

  const result: TurnResult = yield* progress.result
  if (leftOut.messages + leftOut.images === 0) return result
  yield* logWarning(`The model was not sent ${leftOut.messages} earlier messages and ${leftOut.images} images.`)
  return { ...result, leftOut }
})
