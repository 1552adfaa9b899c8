import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { mayOutliveTurn } from "../domain/Agent.ts"
import { type Conversation, keyOf, withoutSession, withSession } from "../domain/Binding.ts"
import { type Cause, causeToRebuild, type Stamp } from "../domain/Continuity.ts"
import { digest } from "../domain/digest.ts"
import { endpointKey } from "../domain/Endpoint.ts"
import { coverable, coverableOnRequest } from "../domain/History.ts"
import { identityKey } from "../domain/Identity.ts"
import { WaitRefused } from "../domain/refusals.ts"
import { imageAllowance, weightOf } from "../domain/Window.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { type HeldSession, Sessions, type TurnRequest } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { makeCompactor } from "./sessions/compaction.ts"
import { ceilingOf, marksOf, measure, wantsBackgroundSummary } from "./sessions/measure.ts"
import { rebuild } from "./sessions/rebuild.ts"
import { makeSlot, type Slot } from "./sessions/Slot.ts"
import { sessionForTurn } from "./sessions/turnSession.ts"
import { makeLeases } from "./shared/Leases.ts"

const stampOf = ({ identity, endpoint, setup, historyEpoch, claim }: TurnRequest): Stamp => ({
  fingerprint: digest(identityKey(identity), setup.model, endpoint && endpointKey(endpoint)),
  // A new config can change the reasoning effort, but cannot remove it.
  variant: digest(historyEpoch, !setup.reasoningEffort, setup.vision, setup.agent, setup.contextTier),
  summary: claim.get().summary?.text,
})

/** The live session with the request's config, or the cause for which it cannot take the turn. */
const reuse = Effect.fnUntraced(function* (slot: Slot, request: TurnRequest) {
  const { claim, lease, missed, prompt } = request
  if (request.overflowed) return "full"
  if (!prompt) return "goesOn"
  const kept = slot.settled()
  const live = kept && { ...kept, id: kept.live.id }
  const cause = causeToRebuild({ bound: claim.get().sessionId, wanted: stampOf(request), live, missed })
  if (cause || kept?.live.runtime !== lease.runtime) return cause ?? "closed"

  const isConfigured = yield* kept.live.configure(request).pipe(
    Effect.as(true),
    Effect.catchTag("SdkRefused", () => Effect.succeed(false)),
  )
  if (!isConfigured) return "refused"
  const marks = marksOf(request)
  const size = yield* measure(request, kept.live, [prompt], marks.background)
  const crowded = kept.imageWeight > 0 && kept.imageWeight + weightOf(prompt.images) > imageAllowance
  if (size.total > ceilingOf(marks, size) || crowded) return "full"
  return { ...kept, size, reusable: true }
})

const make = Effect.gen(function* () {
  const settings = yield* Settings
  const withServices = Effect.provide(Context.make(ByokProxy, yield* ByokProxy).pipe(Context.add(Settings, settings)))
  const slots = yield* makeLeases<Slot, never>({
    capacity: settings.maxLiveSessions,
    idleSeconds: settings.idleTimeoutSeconds,
    isUsable: () => true,
    queueSeconds: settings.queueTimeoutSeconds,
    allBusy: () =>
      new WaitRefused({
        reason: "sessions-busy",
        message: `Every session has been busy for ${settings.queueTimeoutSeconds} seconds. Raise maxLiveSessions or queueTimeoutSeconds.`,
      }),
  })
  const compactor = yield* makeCompactor
  const slotOf = (conversation: Conversation) =>
    slots.lease(
      keyOf(conversation),
      Effect.acquireRelease(Effect.sync(makeSlot), (slot) => slot.close),
    )

  const rebuilt = Effect.fnUntraced(function* (slot: Slot, request: TurnRequest, cause: Cause) {
    const { live, size, history, leftOutByUs } = yield* rebuild(slot, request, cause, compactor)
    const imageWeight = history.passages.reduce((sum, passage) => sum + passage.imageWeight, 0)
    // Where a summary failed, the next turn rebuilds, and so tries it again.
    return { live, size, imageWeight, leftOut: history.leftOut, reusable: !leftOutByUs }
  })

  const hold = Effect.fn("Sessions.hold")(function* (request: TurnRequest) {
    const { conversation, claim, setup, history } = request
    const { value: slot, retain } = yield* slotOf(conversation)
    // A turn that does not end well leaves its session in a state that we cannot know, with events still to come.
    let settled = false
    yield* Effect.addFinalizer(() =>
      settled ? Effect.void : Effect.map(slot.closeSession, () => claim.update(withoutSession)),
    )

    const compaction = slot.compaction()
    if (compaction._tag === "Done") {
      claim.update(compaction.store)
      slot.setCompaction({ _tag: "None" })
    }
    const reused = yield* reuse(slot, request)
    const { live, size, leftOut, imageWeight, reusable } =
      typeof reused === "string" ? yield* rebuilt(slot, request, reused) : reused
    yield* Effect.annotateCurrentSpan("copilot.rebuilt", typeof reused === "string")
    request.onLeftOut(leftOut)

    const crowded = wantsBackgroundSummary(marksOf(request), size) && slot.compaction()._tag === "None"
    const past = crowded && reusable && request.prompt && request.updateLater && (yield* history)
    if (past && coverable(past) > 1) yield* compactor.compactInBackground(slot, request, past, retain)

    const session = yield* sessionForTurn(live, request, size, imageWeight)
    const settle = Effect.sync(() => {
      request.onLeftOut({ ...leftOut, images: leftOut.images + live.imagesLeftOut() })
      live.chargeTo(undefined)
      if (!claim.durable) return
      claim.update(withSession(live.id, setup.model === "auto" ? live.gauge.chosen() : undefined))
      slot.settle({ ...stampOf(request), live, setup, leftOut, imageWeight: session.imageWeight() })
      settled = reusable && !mayOutliveTurn(setup.agent)
    })
    return { ...session, unknown: live.missed, settle } satisfies HeldSession
  }, withServices)

  const compact: Sessions["Service"]["compact"] = Effect.fn("Sessions.compact")(
    function* (request, { instructions, unlessJustCompacted }) {
      const { value: slot } = yield* slotOf(request.conversation)
      const earlier = yield* slot.awaitSummary
      if (earlier) request.claim.update(earlier.store)
      if (earlier && unlessJustCompacted) return earlier.compaction

      const history = yield* request.history
      const last = slot.settled()?.setup
      const asInTurns = last?.model === request.setup.model ? { ...request, setup: last } : request
      const { limit } = marksOf(asInTurns)
      const { compaction, store } = yield* compactor.compact(asInTurns, history, coverableOnRequest(history), {
        limit,
        instructions,
      })
      request.claim.update(store)
      slot.setCompaction({ _tag: "Done", compaction, store })
      return compaction
    },
    Effect.scoped,
    withServices,
  )

  const forget = Effect.fn("Sessions.forget")(
    (conversation: Conversation) => slots.peek(keyOf(conversation))?.close ?? Effect.void,
  )

  return Sessions.of({ hold, compact, forget })
})

export const layer: Layer.Layer<Sessions, never, ByokProxy | Settings> = Layer.effect(Sessions, make)
