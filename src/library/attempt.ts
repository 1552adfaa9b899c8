import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Mailbox from "effect/Mailbox"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { AttemptInput } from "../domain/Attempt.ts"
import type { ModelCallFailed } from "../domain/Failure.ts"
import type { Tool } from "../domain/Tool.ts"
import type { TurnEvent, TurnResult } from "../domain/TurnEvent.ts"
import type { Copilot } from "../layers/graph.ts"
import * as Program from "../program.ts"
import type { AuthIncomplete } from "../services/Auth.ts"
import type { HomeNotWritable } from "../services/Bindings.ts"
import type { EndpointRefused } from "../services/ByokProxy.ts"
import type { CopilotSdkMissing, RuntimeLost, RuntimeStartFailed } from "../services/CopilotSdk.ts"
import type { SessionUnavailable } from "../services/Sessions.ts"
import type { ToolSchemaInvalid } from "../services/ToolBridge.ts"
import type { TranscriptUnreadable } from "../services/Transcript.ts"
import { describeIssues, jsonSchemaOf } from "./tool.ts"

export type AttemptError =
  | AuthIncomplete
  | CopilotSdkMissing
  | EndpointRefused
  | HomeNotWritable
  | ModelCallFailed
  | RuntimeLost
  | RuntimeStartFailed
  | SessionUnavailable
  | ToolSchemaInvalid
  | TranscriptUnreadable

export class AnswerInvalid extends Data.TaggedError("AnswerInvalid")<{
  readonly text: string
  readonly issues: string
}> {
  override get message(): string {
    return `The model's answer does not fit the schema (${this.issues}). Ask again, or describe the fields more fully.`
  }
}

/** The tools are a type parameter of their own, so that each may require different services. */
export type Input<R, T extends Tool<unknown>> = Omit<AttemptInput<R>, "tools"> & {
  readonly tools?: ReadonlyArray<T> | undefined
}

type Needs<T> = T extends Tool<infer R> ? R : never

/** One turn, to its result. Interrupting it aborts the model call and every running tool. */
export function attempt<R = never, T extends Tool<unknown> = never>(
  input: Input<R, T>,
): Effect.Effect<TurnResult, AttemptError, Copilot | R | Needs<T>>
export function attempt<R>(input: AttemptInput<R>): Effect.Effect<TurnResult, AttemptError, Copilot | R> {
  return Program.attempt(input)
}

/** One turn, as it happens. The last event is `Finished`. Ending the stream aborts the turn. */
export const stream = <R = never, T extends Tool<unknown> = never>(
  input: Input<R, T>,
): Stream.Stream<TurnEvent, AttemptError, Copilot | R | Needs<T>> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const events = yield* Mailbox.make<TurnEvent, AttemptError>()
      const onEvent = (event: TurnEvent) => Effect.zipRight(events.offer(event), input.onEvent?.(event) ?? Effect.void)
      yield* attempt<R, T>({ ...input, onEvent }).pipe(Mailbox.into(events), Effect.interruptible, Effect.forkScoped)
      return Mailbox.toStream(events)
    }),
  )

/** One turn whose reply is a value of `output`. */
export const answer = <A, I, OutputR, R = never, T extends Tool<unknown> = never>(
  output: Schema.Schema<A, I, OutputR>,
  input: Input<R, T>,
): Effect.Effect<A, AttemptError | AnswerInvalid, Copilot | OutputR | R | Needs<T>> =>
  Effect.gen(function* () {
    // Asked for in the prompt: the wires' own response formats accept only some schemas, on some models.
    const format = `Your final reply must be only JSON that fits this JSON Schema:\n${JSON.stringify(jsonSchemaOf(output.ast))}`
    const { text } = yield* attempt<R, T>({
      ...input,
      context: input.context ? `${input.context}\n\n${format}` : format,
    })
    const json = /^```\w*\s*\n([^]*)^```/m.exec(text)?.[1] ?? text
    return yield* Schema.decodeUnknown(Schema.parseJson(output), { errors: "all" })(json).pipe(
      Effect.mapError((error) => new AnswerInvalid({ text, issues: describeIssues(error) })),
    )
  })
