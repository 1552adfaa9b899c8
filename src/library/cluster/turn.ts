import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { SqlError } from "effect/sql/SqlError"
import * as Struct from "effect/Struct"
import { askApp } from "../../attempt/signIn.ts"
import { AuthIncomplete } from "../../domain/failure/refusals.ts"
import type { TurnEvent } from "../../domain/turn/TurnEvent.ts"
import { Answering, entityNameOf } from "../../layers/sql/clusterRequests.ts"
import { unavailable } from "../../layers/sql/statements.ts"
import { logWarning } from "../../services/log.ts"
import { type ConversationError, TurnStopped } from "../errors.ts"
import { type Request, resumeTurn, runTurn } from "../run.ts"
import { checkAccess, turnOf } from "./access.ts"
import { type Account, accountFields, CurrentTurn, type HostedAgent } from "./Agent.ts"
import type { Job } from "./Job.ts"

const findAccount = Effect.fnUntraced(function* <R>({ account }: HostedAgent<R>, turn: CurrentTurn["Service"]) {
  if (!account) return {}
  const whose = turn.user === undefined ? "a turn with no user" : `the user ${JSON.stringify(turn.user)}`
  const who = `For ${whose}, the agent's account function`
  // A database that fails is tried again, whoever has asked it.
  const found = yield* askApp(who, () =>
    Effect.catchIf(account(turn), (error) => error instanceof SqlError, Effect.succeed),
  )
  if (found instanceof SqlError) return yield* unavailable(found)
  // An app that reads the account from a database may give null for any field.
  const { credential, endpoint } = found ?? {}
  if (!found || !(credential || endpoint)) {
    const message = `${who} gave neither a credential nor an endpoint. Check the turn's user.`
    return yield* new AuthIncomplete({ reason: "unusable", message })
  }
  const chosen = accountFields.filter((field) => found[field] !== undefined && found[field] !== null)
  const given: Account<R> = {
    ...Struct.pick(found, chosen),
    credential: credential ?? undefined,
    endpoint: endpoint ?? undefined,
  }
  return given
})

/** The store failed, and not the turn itself. */
const mishaps = new Set<ConversationError["_tag"]>([
  "ClaimLost",
  "DatabaseUnavailable",
  "LayerClosed",
  "MirrorWriteFailed",
  "TranscriptUnreadable",
])

/** One run of the turn, from whatever the transcript has of it. It runs as its own user, whoever has decided on its calls. */
const runOnce = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>, { input, feed, onStart }: Job) {
  const { conversation, user, decisions } = input
  feed.startRun()
  const turn = decisions ? yield* turnOf(agent, input) : { conversation, user }
  yield* checkAccess(agent, { action: "decide", user, turn })
  const onEvent = (event: TurnEvent) =>
    Effect.suspend(() => (feed.publish(event), agent.onEvent?.(event) ?? Effect.void))
  const ofRun = { owner: turn.user ?? "", once: true, onEvent, onPickUp: feed.pickUp, onStart }
  return yield* Effect.flatMap(findAccount(agent, turn), (account) => {
    const request: Request<R> = { ...agent, ...account, ...input, ...ofRun }
    return decisions ? resumeTurn(request) : runTurn(request)
  }).pipe(
    Effect.provideService(CurrentTurn, turn),
    Effect.provideService(Answering, entityNameOf(agent.name, conversation)),
  )
})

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
