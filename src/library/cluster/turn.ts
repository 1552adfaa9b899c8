import { SqlError } from "@effect/sql/SqlError"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { Steer } from "../../domain/Attempt.ts"
import { chooseCredential } from "../../domain/Identity.ts"
import type { Tool } from "../../domain/Tool.ts"
import type { TurnEvent } from "../../domain/TurnEvent.ts"
import { explain } from "../../layers/sql/statements.ts"
import { AuthIncomplete } from "../../services/Auth.ts"
import { logCrash, logWarning } from "../../services/log.ts"
import { Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import { appTimeoutSeconds, timeLimit } from "../../waits/timeLimit.ts"
import type { ConversationError } from "../errors.ts"
import { type Request, resumeTurn, runTurn } from "../run.ts"
import { type Account, type AgentOptions, CurrentTurn } from "./Agent.ts"
import type { Feed } from "./Feed.ts"
import type { TurnRequest } from "./protocol.ts"

export type HostedAgent<R> = AgentOptions<R, Tool<R>, R> & { readonly copilotHome: string }

export interface Turn {
  readonly input: TurnRequest
  readonly feed: Feed
  readonly onStart: (steer: Steer) => void
}

const noAccount = (why: string) =>
  new AuthIncomplete({ reason: "unusable", message: `The agent's account function ${why}` })

/** One that names nobody would fall through to the runner's own token. */
const namesPayer = ({ credential = {}, endpoint }: Account) =>
  endpoint !== undefined ||
  credential.useLoggedInUser === true ||
  Either.getOrUndefined(chooseCredential(credential, {}))?._tag !== "LoggedInUser"

/** An error's text is stored with the answer, so the app's own, which may quote a secret, stays on the runner. */
const accountOf = <R>({ account, credential, endpoint }: HostedAgent<R>) =>
  account
    ? Effect.flatMap(CurrentTurn, account).pipe(
        timeLimit(appTimeoutSeconds, () => noAccount(`took over ${appTimeoutSeconds} seconds.`)),
        Effect.catchAllCause((cause): Effect.Effect<never, AuthIncomplete | TranscriptUnreadable> => {
          const error = Option.getOrUndefined(Cause.failureOption(cause))
          if (error instanceof AuthIncomplete) return error
          if (error instanceof SqlError) return new TranscriptUnreadable({ cause: explain(error) })
          return Effect.zipRight(logCrash("account")(cause), noAccount("failed. The runner's log says why."))
        }),
        Effect.flatMap((found) =>
          found && namesPayer(found)
            ? Effect.succeed({ credential: found.credential, endpoint: found.endpoint })
            : noAccount("gave neither a credential nor an endpoint for this user. Check the turn's user."),
        ),
      )
    : Effect.succeed({ credential, endpoint })

/** The store or the runtime failed, and not the turn itself. */
const isMishap = ({ _tag }: ConversationError) =>
  _tag === "TranscriptUnreadable" || _tag === "HomeNotWritable" || _tag === "RuntimeLost"

/** One run of the turn, from whatever the transcript has of it. */
const runOnce = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>, { input, feed, onStart }: Turn) {
  const store = yield* Transcript
  let unconfirmed = 0
  const counted = <A, E>(write: Effect.Effect<A, E>) =>
    Effect.suspend(() => (unconfirmed++, Effect.tap(write, () => void unconfirmed--)))
  const { truncate } = store
  const watched: typeof store = {
    ...store,
    append: (conversation, group) => counted(store.append(conversation, group)),
    truncate: truncate && ((conversation, entry) => counted(truncate(conversation, entry))),
  }

  // A row that is not stored may be written anew by the next run, and the caller would then have both.
  const onEvent = (event: TurnEvent) =>
    Effect.suspend(() => (unconfirmed > 0 ? Effect.void : (feed.publish(event), agent.onEvent?.(event) ?? Effect.void)))

  feed.startRun()
  const outcome = yield* accountOf(agent).pipe(
    Effect.flatMap((account) => {
      const request: Request<R> = {
        ...agent,
        ...account,
        ...input,
        once: true,
        onEvent,
        onPickUp: feed.pickUp,
        onStart: (steer) => Effect.sync(() => onStart(steer)),
      }
      return request.decisions ? resumeTurn(request) : runTurn(request)
    }),
    Effect.provideService(Transcript, watched),
    Effect.provideService(CurrentTurn, { conversation: input.conversation, user: input.user }),
    Effect.either,
  )
  return { outcome, needsAnotherRun: unconfirmed > 0 || (Either.isLeft(outcome) && isMishap(outcome.left)) }
})

const mostRuns = 5

/** Runs a turn to its end. After a mishap it goes on from the transcript, as another runner would. */
export const takeTurn = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>, turn: Turn) {
  for (let run = 1; ; run++) {
    const { outcome, needsAnotherRun } = yield* runOnce(agent, turn)
    if (!needsAnotherRun || run === mostRuns) return yield* outcome
    yield* logWarning("The database or the runtime failed during a turn, which will go on from its transcript.")
    yield* Effect.sleep("1 second")
  }
})
