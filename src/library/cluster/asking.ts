import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import type {
  AlreadyProcessingMessage,
  EntityNotAssignedToRunner,
  MailboxFull,
  PersistenceError,
} from "effect/cluster/ClusterError"
import * as Effect from "effect/Effect"
import * as Headers from "effect/http/Headers"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as RpcClient from "effect/rpc/RpcClient"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { ClusterUnavailable } from "../errors.ts"
import { followMillis } from "./protocol.ts"

type Undelivered = AlreadyProcessingMessage | EntityNotAssignedToRunner | MailboxFull | PersistenceError

const isUndelivered = (error: unknown): error is Undelivered =>
  ["AlreadyProcessingMessage", "EntityNotAssignedToRunner", "MailboxFull", "PersistenceError"].some((tag) =>
    Predicate.isTagged(error, tag),
  )

/**
 * A call that only a live runner answers. Undefined if none did in time: the cluster itself waits for one without end,
 * and for up to ten seconds on a frozen one.
 */
export const askLiveRunner = <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A | undefined> =>
  Effect.catchCause(Effect.timeout(call, 2 * followMillis), () => Effect.as(Effect.sleep("100 millis"), undefined))

const isUnknownAgent = (defect: unknown) => /^Entity type .* not registered/.test(messageOf(defect))

const noSuchAgent = (agent: string) =>
  new ClusterUnavailable({ message: `The conversation's runner has no agent "${agent}". Register it on every runner.` })

/** Sends a stored request, and waits for as long as a runner `has` it. If no runner does, it sends it again. */
export const untilAnswered = (agent: string, waitSeconds: number) =>
  Effect.fnUntraced(function* <A, E>(
    send: Effect.Effect<A, E | Undelivered>,
    has: Effect.Effect<boolean, Undelivered>,
  ) {
    const noAnswer = Effect.as(Effect.sleep("250 millis"), Option.none<A>())
    const answered = send.pipe(
      // The cluster stores a message with its headers, in which an app may have put its own callers' credentials.
      Effect.provideService(RpcClient.CurrentHeaders, Headers.empty),
      Effect.asSome,
      Effect.catchIf(isUndelivered, () => noAnswer),
      // A runner that stops interrupts the calls that wait on it.
      Effect.catchCauseIf(Cause.hasInterruptsOnly, () => noAnswer),
      Effect.catchDefect((defect) => (isUnknownAgent(defect) ? noSuchAgent(agent) : Effect.die(defect))),
    )

    let lastSignOfLife = yield* Clock.currentTimeMillis
    const unattended = Effect.gen(function* () {
      while (yield* Effect.delay(askLiveRunner(has), Math.min(5, waitSeconds) * 1000))
        lastSignOfLife = yield* Clock.currentTimeMillis
      return Option.none<A>()
    })

    do {
      const answer = yield* Effect.raceFirst(answered, unattended)
      if (Option.isSome(answer)) return answer.value
    } while ((yield* Clock.currentTimeMillis) - lastSignOfLife < waitSeconds * 1000)
    return yield* new ClusterUnavailable({
      message:
        `No runner has taken the request in ${waitSeconds} seconds. Check the database, and that a runner has the ` +
        `agent "${agent}". A request that was stored still runs, so ask again with the same turnId.`,
    })
  })
