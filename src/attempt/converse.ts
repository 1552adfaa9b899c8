import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { promptWithContext } from "../domain/Attempt.ts"
import { ModelCallFailed } from "../domain/Failure.ts"
import { needsShorterHistory, refusesOrigin } from "../domain/failure/classify.ts"
import { leaveOutOldest, viewOf } from "../domain/History.ts"
import { bytesOf } from "../domain/Message.ts"
import { defaultPromptLimit } from "../domain/Model.ts"
import { quoteHistory } from "../domain/quote.ts"
import type { Row } from "../domain/Row.ts"
import type { LeftOut, TurnResult } from "../domain/TurnEvent.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import { logCrash, logWarning } from "../services/log.ts"
import { type HeldSession, type Holder, Sessions, type TurnRequest } from "../services/Sessions.ts"
import { withFailures } from "./failures.ts"
import { unwrapUnreadable, wrapUnreadable } from "./history.ts"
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
  "conversation" | "claim" | "lease" | "identity" | "setup" | "missed" | "entry" | "updateLater" | "meter"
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
  const started = yield* Effect.once(
    input.onStart ? Effect.forkIn(Effect.catchAllCause(starting, logCrash("onStart")), scope) : Effect.void,
  )
  let format = request.setup.takesFormat ? input.format : undefined
  let leftOut: LeftOut = { messages: 0, images: 0 }

  /** An app's own `Sessions` may leave the history to us. With no tokenizer at hand, two bytes count as a token. */
  const room = () =>
    2 * (request.setup.promptLimit ?? defaultPromptLimit) - JSON.stringify([request.setup, prompt.text]).length
  const unknownTo = Effect.fnUntraced(function* ({ plan }: HeldSession, { goesOn, overflowed }: Run) {
    if (plan.missed) return plan.missed
    const history = leaveOutOldest(yield* journal.history(goesOn), overflowed ? room() / 4 : room())
    leftOut = history.leftOut
    return viewOf(history)
  })

  const send = Effect.fnUntraced(function* (session: HeldSession, unknown: ReadonlyArray<Row>, { goesOn }: Run) {
    journal.startRun(!goesOn)
    yield* session.send({
      text: [quoteHistory(unknown), goesOn ? nudge : prompt.text].filter(Boolean).join("\n\n"),
      images: goesOn ? undefined : images,
      goOn: goesOn && unknown.length === 0,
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
      history: wrapUnreadable(Effect.suspend(() => journal.history(run.goesOn))),
      fits: (rows) => bytesOf(rows) <= room() / 2,
      onLeftOut: (reported) => void (leftOut = reported),
    })
    session.attend(yield* withFailures(callbacks, session, inbox))
    const unknown = yield* unknownTo(session, run)
    // The model may go silent, the runtime die, or the claim expire, before the run ends.
    const running = Effect.raceFirst(
      Effect.zipRight(send(session, unknown, run), progress.follow(session, input.mayBeEmpty ?? false)),
      Effect.raceFirst(
        inbox.watchdog,
        Effect.flatMap(request.lease.runtime.lost, () => new RuntimeLost({ replaySafe: true })),
      ),
    )
    return yield* request.claim.lost ? Effect.raceFirst(running, request.claim.lost) : running
  }, Effect.scoped)

  let forgotOrigins = false
  for (let run: Run = { goesOn: request.resumes, overflowed: false }; ;) {
    const groups = journal.groups()
    const outcome = yield* Effect.either(runOnSession(run))
    if (Either.isRight(outcome) && outcome.right === "over") break
    if (Either.isRight(outcome)) {
      run = { goesOn: true, overflowed: false }
      continue
    }
    const error = outcome.left
    const { replaySafe } = yield* progress.turn
    if (error._tag === "RuntimeLost") return yield* new RuntimeLost({ replaySafe })
    if (error._tag !== "ModelCallFailed") return yield* Effect.fail(unwrapUnreadable(error))
    // A second overflow is tried again only if the turn has got further since the first.
    const overflowed = needsShorterHistory(error) && !(run.overflowed && journal.groups() === groups)
    if (refusesOrigin(error) && !forgotOrigins) {
      journal.forgetOrigins()
      forgotOrigins = true
    } else if (format && error.reason === "rejected" && error.status) {
      // A wire takes only some schemas, and some servers none. The prompt asks for the format as well.
      format = undefined
    } else if (!overflowed) {
      const { reason, detail, advice, status, retryAfterSeconds, limit } = error
      return yield* new ModelCallFailed({ reason, detail, advice, status, retryAfterSeconds, limit, replaySafe })
    }
    yield* logRetry(error)
    run = { goesOn: run.goesOn || !replaySafe, overflowed }
  }

  const result: TurnResult = yield* progress.result
  if (leftOut.messages + leftOut.images === 0) return result
  yield* logWarning(`The model was not sent ${leftOut.messages} earlier messages and ${leftOut.images} images.`)
  return { ...result, leftOut }
})
