import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { TurnInput } from "../attempt/TurnInput.ts"
import { flawInAgent } from "../domain/agent/Agent.ts"
import { malformed } from "../domain/failure/refusals.ts"
import { Row } from "../domain/history/Row.ts"
import { Decision } from "../domain/turn/OpenCalls.ts"
import type { TurnEvent, TurnResult } from "../domain/turn/TurnEvent.ts"
import { attempt } from "../program.ts"
import { admitConversation, flawInIds } from "./admit.ts"
import { readAttachments } from "./attachments.ts"
import { describeIssues } from "./issues.ts"

// Checks an app's request, and turns it into the input of `attempt`.

/** A turn may have `messages` or `decisions` in its prompt's place. */
export type Request<R> = Omit<TurnInput<R>, "prompt"> & { readonly prompt?: string | undefined }

const flawOf = <R>({ once, turnId, conversation, messages, prompt, decisions }: Request<R>) => {
  if (once && !decisions && (turnId === undefined || conversation === undefined))
    return malformed("once cannot tell which turn this is. Give it a conversation and a turnId.")
  if (messages && conversation !== undefined)
    return malformed("The turn has both messages and a conversation. Give one history, and leave the other out.")
  const isEmpty = prompt === undefined && !decisions && !messages?.length
  return isEmpty ? malformed("There is nothing to send. Give a prompt, or messages.") : undefined
}

/** A user's message that ends `messages` is sent as the prompt, since GitHub bills a request by who started it. */
const withPrompt = <R>(request: Request<R>, messages: ReadonlyArray<Row> | undefined): TurnInput<R> => {
  const last = messages?.at(-1)
  if (request.prompt !== undefined) return { ...request, prompt: request.prompt, earlier: messages }
  if (last?.role !== "user") return { ...request, prompt: "", goesOn: true, earlier: messages }
  return { ...request, prompt: last.text, images: last.images, earlier: messages?.slice(0, -1) }
}

const decodeMessages = Schema.decodeUnknownEffect(Schema.UndefinedOr(Schema.Array(Row)))
const decodeDecisions = Schema.decodeUnknownEffect(Schema.Array(Decision))

const prepare = Effect.fnUntraced(function* <R>(request: Request<R>) {
  yield* flawOf(request) ?? flawInAgent(request) ?? Effect.void
  const { conversation, turnId, spent } = request
  // A repair's id is longer than the one that its first try was given.
  if (!spent) yield* flawInIds({ turnId }) ?? Effect.void
  if (conversation !== undefined) yield* admitConversation({ ...request, conversation })
  const messages = yield* decodeMessages(request.messages).pipe(
    Effect.mapError((error) => malformed(`messages has what is no Row (${describeIssues(error)}). Mend it.`)),
  )
  const input = withPrompt(request, messages)
  if (!request.attachments?.length) return input
  if (input.goesOn) return yield* malformed("There is no prompt for the attachments to go with. Give a prompt.")
  const files = yield* readAttachments(request.attachments, request.workingDirectory)
  const images = [...(input.images ?? []), ...files.filter((file) => typeof file !== "string")]
  const prompt = [input.prompt, ...files.filter((file) => typeof file === "string")].join("\n\n")
  return { ...input, prompt, images: images.length > 0 ? images : undefined }
})

/** With `messages` the caller keeps the history, so the result has the rows that the turn adds to it. */
const keepingRows = <R>(input: TurnInput<R>, promptIsInMessages: boolean) => {
  const rows: Array<Row> = []
  const withRows = (result: TurnResult) => ({ ...result, rows: rows.slice(Number(promptIsInMessages)) })
  return attempt({
    ...input,
    onRows: (group) => Effect.sync(() => rows.push(...group)),
    onEvent: (event) =>
      input.onEvent?.(event._tag === "Finished" ? { ...event, result: withRows(event.result) } : event) ?? Effect.void,
  }).pipe(Effect.map(withRows))
}

export const runTurn = <R>(request: Request<R>) =>
  Effect.flatMap(prepare(request), (input) =>
    request.messages ? keepingRows(input, request.prompt === undefined && !input.goesOn) : attempt(input),
  )

export const resumeTurn = <R>(request: Request<R>) =>
  decodeDecisions(request.decisions).pipe(
    Effect.mapError((error) => malformed(`Mend the decisions: ${describeIssues(error)}`)),
    Effect.flatMap((decisions) => runTurn({ ...request, decisions, once: true, prompt: undefined })),
  )

/** A turn's events. Ending the stream interrupts the turn. */
export const eventsOf = <E, R, Needs>(
  request: Request<R>,
  run: (request: Request<R>) => Effect.Effect<unknown, E, Needs>,
): Stream.Stream<TurnEvent, E, Needs> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const events = yield* Queue.unbounded<TurnEvent, E | Cause.Done>()
      const onEvent = (event: TurnEvent) =>
        Effect.andThen(Queue.offer(events, event), request.onEvent?.(event) ?? Effect.void)
      yield* run({ ...request, onEvent }).pipe(Queue.into(events), Effect.forkScoped)
      return Stream.fromQueue(events)
    }),
  )
