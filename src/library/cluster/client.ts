import type { Sharding } from "effect/cluster/Sharding"
import type { ConfigError } from "effect/Config"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { MigrationError } from "effect/sql/Migrator"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { entriesOf, newestOf } from "../../conversation/read.ts"
import { folderFor } from "../../domain/account/Identity.ts"
import { InputInvalid, RequestRefused } from "../../domain/failure/refusals.ts"
import { excessOf, oversizedPrompt } from "../../domain/sizes.ts"
import { retell } from "../../domain/turn/joinRuns.ts"
import type { TurnEvent, TurnResult } from "../../domain/turn/TurnEvent.ts"
import { unlessNoConnectionIsLeft, withoutTransaction } from "../../layers/sql/callersTransaction.ts"
import { entityIdOf } from "../../layers/sql/clusterRequests.ts"
import { rowLimitOf, unavailable } from "../../layers/sql/statements.ts"
import { checkSeconds } from "../../layers/sql/stores.ts"
import { checkConversation } from "../admit.ts"
import type { ClusterError } from "../errors.ts"
import { askLiveRunner, untilAnswered } from "./asking.ts"
import { followTurn } from "./follow.ts"
import * as Protocol from "./protocol.ts"
import { checked, tooLargeToRead } from "./requests.ts"
import { storedAs, type StoredConversations, storedConversations } from "./stored.ts"
import { storesOf } from "./stores.ts"

export type FollowInput = typeof Protocol.FollowInput.Type
export type PromptInput = typeof Protocol.PromptInput.Type
export type ResumeInput = typeof Protocol.ResumeInput.Type
export type SteerInput = typeof Protocol.SteerInput.Type
export type StopInput = typeof Protocol.StopInput.Type

export interface ClientOptions {
  /** How long a call waits while no runner has its request: 60 by default. */
  readonly waitSeconds?: number | undefined
}

/**
 * An agent's conversations, from any node. A turn goes on if its caller leaves, and only `stop` ends it. Only the `user`
 * who has sent its prompt may resume, follow, steer or stop it, unless the agent's `allow` lets others.
 */
export interface Client extends StoredConversations {
  readonly attempt: (input: PromptInput) => Effect.Effect<TurnResult, ClusterError>
  /** The last event is `Finished`. With the `turnId` of an earlier call, it follows that turn from its start. */
  readonly stream: (input: PromptInput) => Stream.Stream<TurnEvent, ClusterError>
  /** Stores the request, and gives its `turnId` without waiting for the turn. */
  readonly send: (input: PromptInput) => Effect.Effect<string, ClusterError>
  /** A turn's events from its start, whether it waits, runs or is over. It never starts one. */
  readonly follow: (input: FollowInput) => Stream.Stream<TurnEvent, ClusterError>
  readonly resume: (input: ResumeInput) => Effect.Effect<TurnResult, ClusterError>
  readonly streamResume: (input: ResumeInput) => Stream.Stream<TurnEvent, ClusterError>
  /** Stops one turn, or without a `turnId` all of the user's that run or wait. False if there was none. */
  readonly stop: (input: StopInput) => Effect.Effect<boolean, ClusterError>
  /** True once the model has the message. False if no turn is running, or it ended first. */
  readonly steer: (input: SteerInput) => Effect.Effect<boolean, ClusterError>
}

export const client = (
  agent: string,
  options: ClientOptions = {},
): Effect.Effect<Client, ConfigError | MigrationError | SqlError, Scope.Scope | Sharding | SqlClient> =>
  Effect.gen(function* () {
    const waitSeconds = yield* checkSeconds("waitSeconds", options.waitSeconds ?? 60)
    const [sql, entities, stores] = [yield* SqlClient, yield* Protocol.entityOf(agent).client, yield* storesOf(agent)]
    const withStores = Effect.provide(stores)
    const entityOf = ({ conversation }: StopInput) => entities(entityIdOf(conversation))

    const untilAnswer = untilAnswered(folderFor(agent), waitSeconds)
    /** A request that was stored in the caller's transaction would reach no runner until that has ended. */
    const answerTo: typeof untilAnswer = (send, has) => withoutTransaction(sql)(untilAnswer(send, has))

    const admit = Effect.fnUntraced(function* <A extends StopInput>(input: A) {
      yield* tooLargeToRead(input, rowLimitOf(sql)) ?? Effect.void
      yield* Effect.mapError(unlessNoConnectionIsLeft(sql), unavailable)
      yield* withStores(checkConversation(storedAs(input)))
      return input
    })

    const promptOf = Effect.fnUntraced(function* (given: PromptInput) {
      const input = yield* checked(Protocol.PromptInput, given)
      yield* oversizedPrompt(input) ?? Effect.void
      return yield* admit({ ...input, turnId: input.turnId ?? randomUUID() })
    })

    /** It waits for a database that is down for as long as a prompt would. */
    const lastTurnId = (input: ResumeInput) =>
      withStores(newestOf(storedAs(input))).pipe(
        Effect.retry(Schedule.upTo(Schedule.spaced("250 millis"), { duration: waitSeconds * 1000 })),
        Effect.map((newest) => newest?.turnId),
      )

    /** Fills in the `turnId` now, because another turn may be the last by the time the request is run or stopped. */
    const resumptionOf = Effect.fnUntraced(function* (given: ResumeInput) {
      const input = yield* Effect.flatMap(checked(Protocol.ResumeInput, given), admit)
      const turnId = input.turnId ?? (yield* lastTurnId(input))
      if (turnId !== undefined) return { ...input, turnId }
      const message = "The conversation has no turn to resume. Check its id."
      return yield* new RequestRefused({ reason: "not-pending", message })
    })

    const run = (input: Protocol.TurnRequest, ask: string = randomUUID()) =>
      answerTo(entityOf(input).Run({ ask, input }), entityOf(input).Has({ ask }))

    const join = (input: FollowInput, ask: string) =>
      answerTo(entityOf(input).Join({ ask, input }), entityOf(input).Has({ ask }))

    const eventsOf = (request: Effect.Effect<Protocol.TurnRequest, ClusterError>, answer: typeof join) =>
      followTurn(
        Effect.map(request, (input) => {
          const [ask, entries] = [randomUUID(), entriesOf(storedAs(input), { turnId: input.turnId })]
          return {
            answer: answer(input, ask),
            pull: (after, wait) => askLiveRunner(entityOf(input).Follow({ ask, after, wait })),
            stored: withStores(Effect.map(entries, (turn) => retell(turn, input.decisions))),
          }
        }),
      )

    return {
      ...(yield* storedConversations(stores)),
      attempt: (input) => Effect.flatMap(promptOf(input), (valid) => run(valid)),
      stream: (input) => eventsOf(promptOf(input), run),
      follow: (input) => eventsOf(Effect.flatMap(checked(Protocol.FollowInput, input), admit), join),
      resume: (input) => Effect.flatMap(resumptionOf(input), (valid) => run(valid)),
      streamResume: (input) => eventsOf(resumptionOf(input), run),

      send: Effect.fnUntraced(function* (given) {
        const [input, ask] = [yield* promptOf(given), randomUUID()]
        yield* answerTo(entityOf(input).Run({ ask, input }, { discard: true }), Effect.succeed(false))
        return input.turnId
      }),

      stop: Effect.fnUntraced(function* (given) {
        const [input, ask] = [yield* Effect.flatMap(checked(Protocol.StopInput, given), admit), randomUUID()]
        return yield* answerTo(entityOf(input).Stop({ ask, input }), entityOf(input).Has({ ask }))
      }),

      steer: Effect.fnUntraced(function* (given) {
        const input = yield* checked(Protocol.SteerInput, given)
        const excess = excessOf(input)
        if (excess)
          return yield* new InputInvalid({ reason: "too-large", message: `The message has ${excess}. Send less.` })
        yield* admit(input)
        const ask = randomUUID()
        return yield* answerTo(entityOf(input).Steer({ ask, input }), entityOf(input).Has({ ask }))
      }),
    } satisfies Client
  })
