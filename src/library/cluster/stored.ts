import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type InputInvalid, malformed, type RequestRefused } from "../../domain/failure/refusals.ts"
import type { HistoryPage } from "../../domain/history/HistoryPage.ts"
import type { ListedConversation } from "../../domain/history/queries.ts"
import type { Entry } from "../../domain/history/Row.ts"
import { layer } from "../../layers/graph.ts"
import type { Bindings } from "../../services/Bindings.ts"
import type { Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import { checkConversation, flawInIds } from "../admit.ts"
import { conversationsIn, edits, type ListInput, readHistoryPage } from "../conversations.ts"
import type { ConversationError } from "../errors.ts"
import { describeIssues } from "../issues.ts"

export interface EntryInput {
  readonly conversation: string
  /** An entry's id. */
  readonly before?: string | undefined
}

/** The library's functions of the same names, on an agent's conversations. They work on the database, without a runner. */
export interface StoredConversations {
  readonly history: (
    input: EntryInput & { readonly limit?: number | undefined },
  ) => Effect.Effect<HistoryPage, InputInvalid | RequestRefused | TranscriptUnreadable>
  readonly conversations: (
    input?: Pick<ListInput, "prefix" | "after" | "limit">,
  ) => Effect.Effect<
    { readonly conversations: ReadonlyArray<ListedConversation>; readonly next: ListedConversation | undefined },
    InputInvalid | TranscriptUnreadable
  >
  /** This, `erase` and `rewind` wait for the turns that have been sent so far. */
  readonly reset: (input: { readonly conversation: string }) => Effect.Effect<void, ConversationError>
  readonly erase: (input: { readonly prefix: string }) => Effect.Effect<ReadonlyArray<string>, ConversationError>
  readonly rewind: (input: EntryInput) => Effect.Effect<ReadonlyArray<Entry>, ConversationError>
  readonly fork: (input: EntryInput & { readonly to: string }) => Effect.Effect<void, ConversationError>
}

/** The stores find a conversation by the agent's namespace, and ignore its home. */
export const storedAs = ({ conversation: id }: EntryInput) => ({ id, home: "" })

const decodeList = Schema.decodeEffect(
  Schema.Struct({ after: Schema.optional(Schema.Struct({ id: Schema.String, at: Schema.Finite })) }),
)

export const storedConversations = Effect.fnUntraced(function* (stores: Context.Context<Bindings | Transcript>) {
  // An edit needs the graph's locks. It starts no runtime.
  const withGraph = Effect.provide(Context.merge(yield* Effect.provide(Layer.build(layer()), stores), stores))
  const admit = (input: EntryInput) =>
    Effect.andThen(flawInIds({ before: input.before }) ?? Effect.void, checkConversation(storedAs(input)))
  const stored: StoredConversations = {
    history: (input) => withGraph(Effect.flatMap(admit(input), (ref) => readHistoryPage(ref, input))),
    conversations: (input = {}) =>
      decodeList(input).pipe(
        Effect.mapError((error) => malformed(`Mend the request: ${describeIssues(error)}.`)),
        Effect.andThen(conversationsIn("", input)),
        withGraph,
      ),
    reset: (input) => withGraph(Effect.flatMap(admit(input), edits.reset)),
    erase: ({ prefix }) => withGraph(edits.erase("", prefix)),
    rewind: (input) => withGraph(Effect.flatMap(admit(input), (ref) => edits.rewind(ref, input.before))),
    fork: (input) => withGraph(Effect.flatMap(admit(input), (ref) => edits.fork(ref, input.before, input.to))),
  }
  return stored
})
