import type { Sharding } from "effect/cluster/Sharding"
import type { ConfigError } from "effect/Config"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { MigrationError } from "effect/sql/Migrator"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { entriesOf, newestOf } from "../../conversation/read.ts"
import { folderFor } from "../../domain/Identity.ts"
import type { ListedConversation } from "../../domain/queries.ts"
import { InputInvalid, malformed, RequestRefused } from "../../domain/refusals.ts"
import { retell } from "../../domain/relay.ts"
import { excessOf, oversizedPrompt } from "../../domain/sizes.ts"
import type { TurnEvent, TurnResult } from "../../domain/TurnEvent.ts"
import { raiseRowLimit, rowLimitOf } from "../../layers/sql/statements.ts"
import { checkSeconds } from "../../layers/sql/stores.ts"
import type { TranscriptUnreadable } from "../../services/Transcript.ts"
import { conversationsIn, type HistoryPage, type ListInput, readHistoryPage } from "../conversations.ts"
import { describeIssues } from "../issues.ts"
import { askLiveRunner, untilAnswered } from "./asking.ts"
import { followTurn } from "./follow.ts"
import * as Protocol from "./protocol.ts"
import { storesOf } from "./stores.ts"

export type PromptInput = typeof Protocol.PromptInput.Type
export type ResumeInput = typeof Protocol.ResumeInput.Type
export type SteerInput = typeof Protocol.SteerInput.Type
export type StopInput = typeof Protocol.StopInput.Type

export interface ClientOptions {
  /** How long a call waits while no runner has its request: 60 by default. */
  readonly waitSeconds?: number | undefined
}

type Refusal = Protocol.ClusterUnavailable | InputInvalid

/** An agent's conversations, from any node. A turn goes on if its caller leaves, and only `stop` ends it. */
export interface Client {
  readonly attempt: (input: PromptInput) => Effect.Effect<TurnResult, Protocol.ClusterError>
  /** The last event is `Finished`. With the `turnId` of an earlier call, it follows that turn from its start. */
  readonly stream: (input: PromptInput) => Stream.Stream<TurnEvent, Protocol.ClusterError>
  /** Stores the request, and gives its `turnId` without waiting for the turn. */
  readonly send: (input: PromptInput) => Effect.Effect<string, Protocol.ClusterError>
  readonly resume: (input: ResumeInput) => Effect.Effect<TurnResult, Protocol.ClusterError>
  readonly streamResume: (input: ResumeInput) => Stream.Stream<TurnEvent, Protocol.ClusterError>
  /** Stops one turn, or without a `turnId` the running one and all that wait. False if there was none. */
  readonly stop: (input: StopInput) => Effect.Effect<boolean, Refusal>
  /** True once the model has the message. False if no turn is running, or it ended first. */
  readonly steer: (input: SteerInput) => Effect.Effect<boolean, Refusal>
  /** This and `conversations` read the database, and need no runner. */
  readonly history: (input: {
    readonly conversation: string
    readonly before?: string | undefined
    readonly limit?: number | undefined
  }) => Effect.Effect<HistoryPage, InputInvalid | RequestRefused | TranscriptUnreadable>
  readonly conversations: (
    input?: Pick<ListInput, "prefix" | "after" | "limit">,
  ) => Effect.Effect<
    { readonly conversations: ReadonlyArray<ListedConversation>; readonly next: ListedConversation | undefined },
    InputInvalid | TranscriptUnreadable
  >
}

/** A field such as `credential` is refused. To drop it would run the turn on another account than the caller meant. */
const checked = <A, I>(schema: Schema.Codec<A, I>, input: A, onExcessProperty: "error" | "ignore" = "error") =>
  Schema.decodeEffect(Schema.toType(schema))(input, { onExcessProperty }).pipe(
    Effect.mapError((error) =>
      malformed(`Mend the request: ${describeIssues(error)}. All else is set on the runner's agent.`),
    ),
  )

const checkedPrompt = (input: PromptInput) =>
  checked(Protocol.PromptInput, input).pipe(
    Effect.tap((valid) => oversizedPrompt(valid) ?? Effect.void),
    Effect.map((valid) => ({ ...valid, turnId: valid.turnId ?? randomUUID() })),
  )

/** A stored request that a runner cannot read would hold up all of that runner's other requests. */
const readableWithin =
  (rowLimit: number) =>
  <A>(input: A): Effect.Effect<A, InputInvalid> => {
    // 2 kB are left for the row's other columns.
    if (rowLimit >= 2 ** 30 || Buffer.byteLength(JSON.stringify(input)) + 2048 < rowLimit) return Effect.succeed(input)
    const message = `The request is larger than the database's client may read. ${raiseRowLimit}`
    return Effect.fail(new InputInvalid({ reason: "too-large", message }))
  }

const page = { limit: Schema.optional(Schema.Number) }
const HistoryInput = Schema.Struct({ ...page, conversation: Schema.String, before: Schema.optional(Schema.String) })
const ConversationsInput = Schema.Struct({
  ...page,
  prefix: Schema.optional(Schema.String),
  after: Schema.optional(Schema.Struct({ id: Schema.String, at: Schema.Number })),
})

export const client = (
  agent: string,
  options: ClientOptions = {},
): Effect.Effect<Client, ConfigError | MigrationError | SqlError, Scope.Scope | Sharding | SqlClient> =>
  Effect.gen(function* () {
    const answerTo = untilAnswered(folderFor(agent), yield* checkSeconds("waitSeconds", options.waitSeconds ?? 60))
    const entities = yield* Protocol.entityOf(agent).client
    const withStores = Effect.provide(yield* storesOf(agent))
    const readable = readableWithin(rowLimitOf(yield* SqlClient))
    const promptOf = (input: PromptInput) => Effect.flatMap(checkedPrompt(input), readable)
    const entityOf = ({ conversation }: StopInput) => entities(Protocol.entityIdOf(conversation))
    // The stores find a conversation by the agent's namespace, and ignore its home.
    const storedAs = ({ conversation: id }: StopInput) => ({ id, home: "" })

    const run = (input: Protocol.TurnRequest, ask = randomUUID()) =>
      answerTo(entityOf(input).Run({ ask, input }), entityOf(input).Has({ ask }))

    /** Fills in the `turnId` now, because another turn may be the last by the time the request is run or stopped. */
    const resumptionOf = Effect.fnUntraced(function* (given: ResumeInput) {
      const input = yield* checked(Protocol.ResumeInput, given)
      const turnId = input.turnId ?? (yield* withStores(newestOf(storedAs(input))))?.turnId
      if (turnId !== undefined) return yield* readable({ ...input, turnId })
      return yield* new RequestRefused({
        reason: "not-pending",
        message: "The conversation has no turn to resume. Check its id.",
      })
    })

    const storedEvents = (input: Protocol.TurnRequest) =>
      withStores(
        Effect.map(entriesOf(storedAs(input), { turnId: input.turnId }), (turn) => retell(turn, input.decisions)),
      )

    const follow = (request: Effect.Effect<Protocol.TurnRequest, Protocol.ClusterError>) =>
      followTurn(
        Effect.map(request, (input) => {
          const ask = randomUUID()
          return {
            answer: run(input, ask),
            pull: (after, wait) => askLiveRunner(entityOf(input).Follow({ ask, after, wait })),
            stored: storedEvents(input),
          }
        }),
      )

    return {
      attempt: (input) => Effect.flatMap(promptOf(input), (valid) => run(valid)),
      stream: (input) => follow(promptOf(input)),
      resume: (input) => Effect.flatMap(resumptionOf(input), (valid) => run(valid)),
      streamResume: (input) => follow(resumptionOf(input)),

      send: Effect.fnUntraced(function* (given) {
        const [input, ask] = [yield* promptOf(given), randomUUID()]
        yield* answerTo(entityOf(input).Run({ ask, input }, { discard: true }), Effect.succeed(false))
        return input.turnId
      }),

      stop: Effect.fnUntraced(function* (given) {
        const [input, ask] = [yield* Effect.flatMap(checked(Protocol.StopInput, given), readable), randomUUID()]
        return yield* answerTo(entityOf(input).Stop({ ask, input }), entityOf(input).Has({ ask }))
      }),

      steer: Effect.fnUntraced(function* (given) {
        const input = yield* checked(Protocol.SteerInput, given)
        const excess = excessOf(input)
        if (excess)
          return yield* new InputInvalid({ reason: "too-large", message: `The message has ${excess}. Send less.` })
        yield* readable(input)
        const ask = randomUUID()
        return yield* answerTo(entityOf(input).Steer({ ask, input }), entityOf(input).Has({ ask }))
      }),

      history: (input) =>
        withStores(
          Effect.flatMap(checked(HistoryInput, input, "ignore"), (valid) => readHistoryPage(storedAs(valid), valid)),
        ),
      conversations: (input = {}) =>
        withStores(Effect.flatMap(checked(ConversationsInput, input, "ignore"), (valid) => conversationsIn("", valid))),
    } satisfies Client
  })
