import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Scope from "effect/Scope"
import type { Summary } from "../../domain/history/Binding.ts"
import { coverable, type History, openTask, summaryPassage } from "../../domain/history/History.ts"
import type { CompactionNotice } from "../../domain/turn/Attempt.ts"
import type { ByokProxy } from "../../services/ByokProxy.ts"
import { EndpointClient } from "../../services/EndpointClient.ts"
import { logCrash, logInfo, logWarning } from "../../services/log.ts"
import { nothingToCompact, type SessionRequest, type TurnRequest } from "../../services/Sessions.ts"
import type { Settings } from "../../services/Settings.ts"
import { marksOf } from "./measure.ts"
import type { ModelLessons } from "./ModelLessons.ts"
import type { Recents } from "./Recent.ts"
import type { Slot } from "./Slot.ts"
import { summarize, type SummaryOptions } from "./summarize.ts"

export type SessionServices = ByokProxy | ModelLessons | Recents | Settings

export const logFailedSummary = (error: { readonly _tag: string }): Effect.Effect<void> =>
  logWarning(`The conversation could not be summarized (${error._tag}).`)

export const makeCompactor = Effect.gen(function* () {
  const fork = yield* FiberSet.makeRuntime<SessionServices>()

  /** Summarizes the first `count` passages, and tells the caller. It stores nothing. */
  const compact = Effect.fnUntraced(function* (
    request: SessionRequest,
    history: History,
    count: number,
    options: SummaryOptions,
  ) {
    const basis = request.conversation.basis()
    const entry = history.passages[count - 1]?.last
    if (entry === undefined) return yield* nothingToCompact()
    const notify = (notice: CompactionNotice) =>
      Effect.suspend(() => request.onCompaction?.(notice) ?? Effect.void).pipe(
        Effect.catchCause(logCrash("onCompaction")),
        fork,
      )

    notify({ _tag: "Started" })
    const compaction = yield* summarize(request, history.passages.slice(0, count), options)
    const { messagesRemoved, tokensBefore } = compaction
    yield* logInfo(`Summarized ${messagesRemoved} messages, about ${tokensBefore} tokens.`)
    notify({ _tag: "Finished", compaction })

    const task = openTask(history.passages, count, options.limit)
    const summary: Summary = { text: compaction.summary, entry, inclusive: true, task }
    const passages = [summaryPassage(summary), ...history.passages.slice(count)]
    return { made: { compaction, summary, basis }, history: { ...history, passages } }
  })

  /** It holds up no reply, and keeps the runtime and the slot for as long as it takes. */
  const compactInBackground = Effect.fnUntraced(function* (
    slot: Slot,
    request: TurnRequest,
    history: History,
    keepSlot: Effect.Effect<void, never, Scope.Scope>,
  ) {
    const scope = yield* Scope.make()
    yield* Scope.provide(Effect.andThen(request.lease.retain, keepSlot), scope)
    const summarizing = compact(request, history, coverable(history), marksOf(request)).pipe(
      // A fiber apart: a turn that has the conversation may be waiting for this one.
      Effect.map(({ made }) => fork(request.conversation.summarizeLater((slot.summary = made)))),
      Effect.catch(logFailedSummary),
      Effect.catchCause(logCrash("The summary")),
      Effect.annotateLogs("conversation", request.conversation.ref.id),
      Effect.provideService(EndpointClient, yield* EndpointClient),
    )
    const release = Effect.suspend(() => ((slot.summarizing = undefined), Scope.close(scope, Exit.void)))
    slot.summarizing = fork(Effect.yieldNow.pipe(Effect.andThen(summarizing), Effect.ensuring(release)))
  }, Effect.uninterruptible)

  return { compact, compactInBackground }
})

export type Compactor = Effect.Success<typeof makeCompactor>
