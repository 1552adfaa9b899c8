import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import { withoutSession, withPendingDeletes } from "../../domain/Binding.ts"
import { type Cause, causes } from "../../domain/Continuity.ts"
import { countToCover, type History, leaveOutOldest, viewOf } from "../../domain/History.ts"
import { bytesOf } from "../../domain/Message.ts"
import { rebuilds } from "../../domain/metrics.ts"
import type { Claim } from "../../services/Bindings.ts"
import type { Lease } from "../../services/ClientPool.ts"
import type { TurnRequest } from "../../services/Sessions.ts"
import { bounded } from "../shared/bounded.ts"
import { type Compactor, logFailedSummary } from "./compaction.ts"
import { marksOf, measure, type Size } from "./measure.ts"
import type { Slot } from "./Slot.ts"

/** Deletes the sessions that a binding no longer uses: a server's, and those that the first release kept on disk. */
export const deleteOldSessions = Effect.fnUntraced(function* (claim: Claim, { runtime, server }: Lease) {
  claim.update(withoutSession)
  const left = yield* Effect.filter(
    claim.get().litter,
    (id) => (runtime.isAlive() ? bounded(runtime.remove(id), runtime.kill) : Effect.succeed(false)),
    { negate: true },
  )
  claim.update(withPendingDeletes(left, server))
})

const noHistory: History = { passages: [], leftOut: { messages: 0, images: 0 }, summarizable: false }

/** A summary, and a second if the first left too much. After that, messages are left out. */
const summaryRounds = 2
const mostRounds = 6

/** Opens a session on the conversation's history, and on less of it only if the next request would not fit. */
export const rebuild = Effect.fnUntraced(function* (
  slot: Slot,
  request: TurnRequest,
  cause: Cause,
  compactor: Compactor,
) {
  const { claim, lease, prompt, history: read = Effect.succeed(noHistory) } = request
  const marks = marksOf(request)
  yield* slot.closeSession
  yield* deleteOldSessions(claim, lease)

  const openOn = Effect.fnUntraced(function* (history: History, mark: number) {
    const live = yield* slot.rebuild(request, viewOf(history))
    return { history, live, size: yield* measure(request, live, prompt ? [prompt] : [], mark) }
  })

  const history = yield* read
  const [reason, why] = causes[cause]
  yield* Metric.increment(Metric.tagged(rebuilds, "reason", reason))
  if (history.passages.length > 0) yield* Effect.logInfo(`Rebuilding the session, because ${why}.`)
  let opened = yield* openOn(history, request.overflowed ? 0 : marks.background)

  // A model that refuses a request has a smaller window than it states, or counts otherwise. Half is a guess.
  const { fixed, coming, history: refused } = opened.size
  const squeezed = request.overflowed ? fixed + coming + refused / 2 : Infinity
  const allowed = Math.min(marks.blocking, squeezed)
  const limit = Math.min(marks.limit, Math.max(squeezed, fixed + 4000))
  const fits = ({ total }: Size) => total <= allowed

  const shrink = Effect.fnUntraced(function* ({ history: long, size }: typeof opened, round: number) {
    const bytesFor = (tokens: number) =>
      ((tokens - size.fixed - size.coming) * bytesOf(viewOf(long))) / Math.max(1, size.history)
    const bytes = bytesFor(allowed) * 0.9
    // A prompt that leaves no room would be no better off beside a summary.
    const count = long.summarizable && round < summaryRounds && bytes > 0 ? countToCover(long, bytes) : 0
    const summarized =
      count > 0 &&
      (yield* compactor.compact(request, long, count, { limit }).pipe(
        Effect.catchIf(
          (error) => error._tag !== "RuntimeLost",
          (error) => Effect.as(logFailedSummary(error), undefined),
        ),
      ))
    if (!summarized) return { history: leaveOutOldest(long, bytes), round: Math.max(round, summaryRounds) }
    claim.update(summarized.store)
    return { history: summarized.history, round }
  })

  const pending = fits(opened.size) ? undefined : yield* slot.awaitSummary
  if (pending) {
    claim.update(pending.store)
    slot.setCompaction({ _tag: "None" })
    opened = yield* openOn(yield* read, Math.min(allowed, marks.background))
  }
  for (let round = 0; !fits(opened.size) && opened.history.passages.length > 0 && round < mostRounds; round++) {
    const shrunk = yield* shrink(opened, round)
    round = shrunk.round
    opened = yield* openOn(shrunk.history, Math.min(allowed, marks.background))
  }

  if (opened.live.missed.length > 0)
    yield* Effect.logInfo("The runtime cannot take real messages, so the history is quoted.")
  if (lease.server) {
    // Noted until a turn has ended well on it, so that not even a crash leaves a session that nothing points to.
    claim.update(withPendingDeletes([...claim.get().litter, opened.live.id], lease.server))
    yield* claim.save
  }
  return { ...opened, leftOutByUs: opened.history.leftOut.messages > history.leftOut.messages }
})
