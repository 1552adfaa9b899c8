import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { SqlError } from "effect/sql/SqlError"
import { chooseCredential } from "../../domain/Identity.ts"
import type { Tool } from "../../domain/Tool.ts"
import type { TurnEvent } from "../../domain/TurnEvent.ts"
import { unavailable } from "../../layers/sql/statements.ts"
import { AuthIncomplete } from "../../services/Auth.ts"
import { logWarning } from "../../services/log.ts"
import { appTimeoutSeconds, timeLimit } from "../../waits/timeLimit.ts"
import type { ConversationError } from "../errors.ts"
import { type Request, resumeTurn, runTurn } from "../run.ts"
import { type Account, type AgentOptions, CurrentTurn } from "./Agent.ts"
import type { Job } from "./Job.ts"
import { TurnStopped } from "./protocol.ts"

export type HostedAgent<R> = AgentOptions<R, Tool<R>, R> & { readonly copilotHome: string }

const noAccount = (user: string | undefined, why: string) => {
  const whose = user === undefined ? "a turn with no user" : `the user ${JSON.stringify(user)}`
  return new AuthIncomplete({ reason: "unusable", message: `For ${whose}, the agent's account function ${why}` })
}

/**
 * An account that names no payer would fall through to the runner's own token. An app that reads the account from a
 * database may give null for either field.
 */
const namesPayer = ({ credential, endpoint }: Account) =>
  Boolean(endpoint || credential?.useLoggedInUser) ||
  Result.getOrUndefined(chooseCredential(credential ?? {}, {}))?._tag !== "LoggedInUser"

/** The app's own error may quote a secret, so only its name is passed on. */
const accountFailure = (user: string | undefined, error: unknown) => {
  if (error instanceof AuthIncomplete) return error
  if (error instanceof SqlError) return unavailable(error)
  const name = Predicate.hasProperty(error, "_tag") ? String(error._tag) : "an error"
  return noAccount(user, `failed with ${name}. To say why, have it fail with AuthIncomplete.`)
}

const findAccount = <R>({ account, credential, endpoint }: HostedAgent<R>, turn: CurrentTurn["Service"]) =>
  account
    ? Effect.suspend(() => account(turn)).pipe(
        timeLimit(appTimeoutSeconds, () => noAccount(turn.user, `took over ${appTimeoutSeconds} seconds.`)),
        Effect.catchCause((cause) => Effect.fail(accountFailure(turn.user, Cause.squash(cause)))),
        Effect.flatMap((found) =>
          found && namesPayer(found)
            ? Effect.succeed({ credential: found.credential ?? undefined, endpoint: found.endpoint ?? undefined })
            : noAccount(turn.user, "gave neither a credential nor an endpoint. Check the turn's user."),
        ),
      )
    : Effect.succeed({ credential, endpoint })

/** The store failed, and not the turn itself. */
const mishaps = new Set<ConversationError["_tag"]>([
  "ClaimLost",
  "DatabaseUnavailable",
  "LayerClosed",
  "MirrorWriteFailed",
  "TranscriptUnreadable",
])

/** One run of the turn, from whatever the transcript has of it. */
const runOnce = <R>(agent: HostedAgent<R>, { input, feed, onStart }: Job) => {
  const turn = { conversation: input.conversation, user: input.user }
  const onEvent = (event: TurnEvent) =>
    Effect.suspend(() => (feed.publish(event), agent.onEvent?.(event) ?? Effect.void))
  feed.startRun()
  return Effect.flatMap(findAccount(agent, turn), (account) => {
    const request: Request<R> = { ...agent, ...account, ...input, once: true, onEvent, onPickUp: feed.pickUp, onStart }
    return request.decisions ? resumeTurn(request) : runTurn(request)
  }).pipe(Effect.provideService(CurrentTurn, turn))
}

const mostRuns = 5

/** A tool or a listener may interrupt itself. The cluster would take that for a handover, and run the request again. */
const withoutInterruption = (
  cause: Cause.Cause<ConversationError>,
): Effect.Effect<never, ConversationError | TurnStopped> => {
  if (Cause.hasInterruptsOnly(cause)) return new TurnStopped()
  return Effect.failCause(Cause.hasInterrupts(cause) ? Cause.die(Cause.squash(cause)) : cause)
}

/** Runs a turn to its end. After a mishap it goes on from the transcript, as another runner would. */
export const takeTurn = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>, job: Job) {
  for (let run = 1; ; run++) {
    const outcome = yield* Effect.result(runOnce(agent, job))
    if (Result.isSuccess(outcome) || !mishaps.has(outcome.failure._tag) || run === mostRuns)
      return yield* Effect.fromResult(outcome)
    yield* logWarning("The database failed during a turn, which will go on from its transcript.")
    yield* Effect.sleep("1 second")
  }
}, Effect.catchCause(withoutInterruption))
