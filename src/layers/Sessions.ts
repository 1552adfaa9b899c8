import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { endpointKey } from "../domain/account/Endpoint.ts"
import { identityKey } from "../domain/account/Identity.ts"
import { mayOutliveTurn } from "../domain/agent/Agent.ts"
import { coldAfter, minutesBetween, withBeat } from "../domain/cache/Rhythm.ts"
import { digest } from "../domain/digest.ts"
import { WaitRefused } from "../domain/failure/refusals.ts"
import { type Conversation, keyOf } from "../domain/history/Binding.ts"
import { causeToRebuild, type Stamp } from "../domain/history/Continuity.ts"
import { coverable, coverableOnRequest } from "../domain/history/History.ts"
import { imageAllowance, weightOf } from "../domain/history/Window.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { RuntimeLost } from "../services/CopilotSdk.ts"
import { type HeldSession, Sessions, type TurnRequest } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { makeLeases } from "../waits/Leases.ts"
import { makeCompactor, type SessionServices } from "./sessions/compaction.ts"
import { openSession } from "./sessions/LiveSession.ts"
import { ceilingOf, isNear, marksOf, measure, wantsBackgroundSummary } from "./sessions/measure.ts"
import { ModelLessons } from "./sessions/ModelLessons.ts"
import { rebuild } from "./sessions/rebuild.ts"
import { basisOfChoice, recentOf, Recents, sendingOfTurn } from "./sessions/Recent.ts"
import { awaitSummary, closeSession, closeSlot, type Slot } from "./sessions/Slot.ts"
import { sessionForTurn } from "./sessions/turnSession.ts"

const stampOf = ({ identity, endpoint, setup, historyEpoch, conversation }: TurnRequest): Stamp => ({
  fingerprint: digest(identityKey(identity), setup.model, endpoint && endpointKey(endpoint)),
  // A new config can change the reasoning effort, but cannot remove it.
  variant: digest(historyEpoch, !setup.reasoningEffort, setup.vision, setup.agent, setup.contextTier, setup.autoTier),
  summary: conversation.known().summary?.text,
})

/** The live session with the request's config, or the cause for which it cannot take the turn. */
const reuse = Effect.fnUntraced(function* (slot: Slot, request: TurnRequest) {
  const { bound, lease, missed, prompt } = request
  if (request.overflowed) return "full"
  if (!prompt) return "goesOn"
  const kept = slot.settled
  const live = kept && { ...kept, id: kept.live.id }
  const cause = causeToRebuild({ bound, wanted: stampOf(request), live, missed })
  if (cause || kept?.live.runtime !== lease.runtime) return cause ?? "closed"

  const { model } = (request.setup.choices && request.conversation.known().chosen) || request.setup
  if (minutesBetween(kept.rhythm.lastAt, yield* Clock.currentTimeMillis) > coldAfter(model)) return "cold"

  const isConfigured = yield* kept.live.configure(request).pipe(
    Effect.as(true),
    Effect.catchTag("SdkRefused", () => Effect.succeed(false)),
  )
  if (!isConfigured) return "refused"
  const marks = marksOf(request)
  const size = yield* measure(request, kept.live, [prompt], marks.background)
  const crowded = kept.live.imageWeight > 0 && kept.live.imageWeight + weightOf(prompt.images) > imageAllowance
  if (size.total > ceilingOf(marks, size) || crowded) return "full"
  return { ...kept, size, reusable: true }
})

const make = Effect.gen(function* () {
  const settings = yield* Settings
  const [recents, clock] = [yield* Recents, yield* Clock.Clock]
  const withServices = Effect.provide(
    Context.pick(ByokProxy, ModelLessons, Recents, Settings)(yield* Effect.context<SessionServices>()),
  )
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
  const newSlot = Effect.acquireRelease(
    Effect.sync((): Slot => ({ scaled: new Map() })),
    closeSlot,
  )

  const hold = Effect.fn("Sessions.hold")(function* (given: TurnRequest) {
    const { conversation, setup, history } = given
    const { value: slot, retain } = yield* slots.lease(keyOf(conversation.ref), newSlot)
    const request = { ...given, scaled: slot.scaled }
    // A turn that does not end well leaves its session in a state that we cannot know, with events still to come.
    let settled = false
    yield* Effect.addFinalizer(() => (settled ? Effect.void : closeSession(slot)))

    if (slot.summary) conversation.summarize(slot.summary)
    slot.summary = undefined
    const reused = yield* reuse(slot, request)
    const {
      live,
      size,
      leftOut,
      rhythm: before,
      reusable,
    } = typeof reused === "string" ? yield* rebuild(slot, request, reused, compactor) : reused
    yield* Effect.annotateCurrentSpan("copilot.rebuilt", typeof reused === "string")

    const crowded = wantsBackgroundSummary(marksOf(request), size) && !slot.summarizing && !slot.summary
    const past = crowded && reusable && request.prompt && conversation.durable && (yield* history)
    if (past && coverable(past) > 1) yield* compactor.compactInBackground(slot, request, past, retain)

    const recent = yield* recentOf(request)
    if (!request.isBackground) recent.setup = setup
    const isPassing = request.passing !== undefined
    const after = withBeat(before, { at: clock.currentTimeMillisUnsafe(), isPrompt: Boolean(given.prompt), isPassing })
    const prefix = digest(live.configured(), conversation.known().summary?.entry)
    const session = yield* sessionForTurn(
      live,
      request,
      size,
      sendingOfTurn(request, recent, { before, after, prefix }),
    )
    const settle = () => {
      live.meter = undefined
      const rhythm = withBeat(after, { at: clock.currentTimeMillisUnsafe(), isPrompt: false, isPassing })
      slot.settled = { ...stampOf(request), live, leftOut, rhythm }
      // A background turn's session may have messages that later ones leave out, or a model that it has chosen.
      const isOwn = !isPassing && !(request.isBackground && setup.choices)
      settled =
        conversation.durable &&
        reusable &&
        isOwn &&
        !live.gauge.isClogged() &&
        !mayOutliveTurn(setup.agent) &&
        !live.hasApprovals
      return { sessionId: settled ? live.id : undefined, refusedImages: live.refusedImages() }
    }
    const chosen = () => {
      const model = setup.model === "auto" && !request.isBackground ? live.gauge.chosen() : undefined
      return model && { ...model, basis: basisOfChoice(request) }
    }
    const leftOutNow = () => ({
      ...leftOut,
      images: leftOut.images + live.imagesWithheld + live.gauge.imagesRemoved() + live.imagesRefused(),
    })
    const isNearWindow = () => isNear(marksOf(request), live.gauge.counted())
    const { id, missed: unknown, lastRefusal } = live
    return {
      ...session,
      id,
      unknown,
      lastRefusal,
      leftOut: leftOutNow,
      isNearWindow,
      chosen,
      stopped: () => live.stopped,
      settle,
    } satisfies HeldSession
  }, withServices)

  const compact: Sessions["Service"]["compact"] = Effect.fn("Sessions.compact")(
    function* (request, { instructions, unlessJustCompacted }) {
      const { value: slot } = yield* slots.lease(keyOf(request.conversation.ref), newSlot)
      const earlier = yield* awaitSummary(slot)
      if (earlier) request.conversation.summarize(earlier)
      if (earlier && unlessJustCompacted) return earlier.compaction

      const history = yield* request.history
      const last = (yield* recentOf(request)).setup
      const asInTurns = {
        ...request,
        scaled: slot.scaled,
        setup: last?.model === request.setup.model ? last : request.setup,
      }
      const { limit } = marksOf(asInTurns)
      const { made } = yield* compactor.compact(asInTurns, history, coverableOnRequest(history), {
        limit,
        instructions,
      })
      request.conversation.summarize((slot.summary = made))
      return made.compaction
    },
    Effect.scoped,
    withServices,
  )

  const runTool: Sessions["Service"]["runTool"] = Effect.fn("Sessions.runTool")(function* (request, holder, call) {
    const [live, output] = yield* Effect.scoped(
      Effect.gen(function* () {
        const session = Object.assign(yield* openSession(request, []), { holder })
        return [
          session,
          yield* Effect.catchTag(session.sdk.runTool(call), "SdkRefused", ({ message }) =>
            Effect.succeed({ text: message, isError: true }),
          ),
        ] as const
      }).pipe(Effect.raceFirst(Effect.andThen(request.lease.runtime.lost, new RuntimeLost({ replaySafe: false })))),
    )
    return { output, stopped: live.stopped }
  }, withServices)

  const forget = Effect.fn("Sessions.forget")((ref: Conversation) =>
    Effect.andThen(closeSlot(slots.peek(keyOf(ref))), Cache.invalidate(recents, keyOf(ref))),
  )

  return Sessions.of({ hold, compact, runTool, forget })
})

export const layer: Layer.Layer<Sessions, never, ByokProxy | Settings> = Layer.provide(Layer.effect(Sessions, make), [
  ModelLessons.layer,
  Recents.layer,
])
