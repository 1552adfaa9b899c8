import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { type Cause, causes } from "../../domain/history/Continuity.ts"
import { countToCover, type History, leaveOutOldest, viewOf } from "../../domain/history/History.ts"
import { bytesOf } from "../../domain/history/Message.ts"
import { rebuilds } from "../../domain/metrics.ts"
import { logInfo } from "../../services/log.ts"
import type { TurnRequest } from "../../services/Sessions.ts"
import { type Compactor, logFailedSummary } from "./compaction.ts"
import { ceilingOf, marksOf, measure } from "./measure.ts"
import { awaitSummary, closeSession, reopen, type Slot } from "./Slot.ts"

/** Opens a session on the conversation's history, and on less of it only if the next request would not fit. */
export const rebuild = Effect.fnUntraced(function* (
  slot: Slot,
  request: TurnRequest,
  cause: Cause,
  compactor: Compactor,
) {
  const { conversation, prompt, history: read } = request
  const marks = marksOf(request)
  yield* closeSession(slot)

  const openOn = Effect.fnUntraced(function* (history: History, mark: number) {
    const live = yield* reopen(slot, request, viewOf(history))
    return { history, live, size: yield* measure(request, live, prompt ? [prompt] : [], mark) }
  })

  const history = yield* read
  const [reason, why] = causes[cause]
  yield* Metric.update(Metric.withAttributes(rebuilds, { reason: reason }), 1)
  // A turn that belongs to no conversation has never had a session.
  if (conversation.durable && history.passages.length > 0) yield* logInfo(`Rebuilding the session, because ${why}.`)
  let opened = yield* openOn(history, request.overflowed ? 0 : marks.background)

  // A model that refuses a request has a smaller window than it states, or counts otherwise. Half is a guess.
  const { fixed, coming, history: refused } = opened.size
  const squeezed = request.overflowed ? fixed + coming + refused / 2 : Infinity
  const ceiling = Math.min(ceilingOf(marks, opened.size), squeezed)
  const limit = Math.min(marks.limit, squeezed)
  const reopenOn = (shorter: History) => openOn(shorter, Math.min(ceiling, marks.background))
  const isOver = (tokens: number) => opened.size.total > tokens && opened.history.passages.length > 0

  /** The bytes of this history that a request of `tokens` has room for, with a margin. */
  const bytesFor = (tokens: number) => {
    const { size } = opened
    return (0.9 * (tokens - size.fixed - size.coming) * bytesOf(viewOf(opened.history))) / Math.max(1, size.history)
  }

  const pending = isOver(ceiling) ? yield* awaitSummary(slot) : undefined
  if (pending) {
    conversation.summarize(pending)
    slot.summary = undefined
    opened = yield* reopenOn(yield* read)
  }

  // A second summary, if the first left too much. A prompt that leaves no room would be no better off beside one.
  for (let round = 0; round < 2 && isOver(ceiling) && history.summarizable && bytesFor(ceiling) > 0; round++) {
    const count = countToCover(opened.history, bytesFor(ceiling))
    const summarized = yield* compactor
      .compact(request, opened.history, count, { limit: Math.min(marks.limit, Math.max(limit, fixed + 4000)) })
      .pipe(
        Effect.catchIf(
          (error) => error._tag !== "RuntimeLost",
          (error) => Effect.as(logFailedSummary(error), undefined),
        ),
      )
    if (!summarized) break
    conversation.summarize(summarized.made)
    opened = yield* reopenOn(summarized.history)
  }

  for (let round = 0; round < 4 && isOver(limit); round++) {
    opened = yield* reopenOn(leaveOutOldest(opened.history, bytesFor(ceiling)))
  }
  // A model that is not sent what its tool returned would call the tool again, and again.
  if (!prompt && history.passages.length > 0 && opened.history.passages.length === 0) {
    const detail = "the instructions and the tools leave no room for the turn"
    return yield* new ModelCallFailed({ reason: "context-overflow", detail, replaySafe: false })
  }

  if (opened.live.missed.length > 0) yield* logInfo("The runtime cannot take real messages, so the history is quoted.")
  const {
    live,
    size,
    history: { leftOut, passages },
  } = opened
  live.imageWeight = passages.reduce((sum, passage) => sum + passage.imageWeight, 0)
  // Where a summary failed, the next turn rebuilds, and so tries it again.
  return { live, size, leftOut, rhythm: history.rhythm, reusable: leftOut.messages <= history.leftOut.messages }
})
