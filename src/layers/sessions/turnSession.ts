import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { classify } from "../../domain/failure/classify.ts"
import { withoutHugeImages } from "../../domain/heavy.ts"
import { bytesOf, withoutImages } from "../../domain/Message.ts"
import type { UserRow } from "../../domain/Row.ts"
import type { ToolOutput } from "../../domain/Tool.ts"
import { imageAllowance, weightOf } from "../../domain/Window.ts"
import type { ByokProxy } from "../../services/ByokProxy.ts"
import type { HeldSession, Holder, TurnRequest } from "../../services/Sessions.ts"
import type { Settings } from "../../services/Settings.ts"
import type { LiveSession } from "./LiveSession.ts"
import { ceilingOf, marksOf, measure, type Size } from "./measure.ts"

/**
 * A live session as one turn uses it. Images that the model cannot see become notes,
 * and the run is paused when a tool's result would not fit, so that the turn can go on from a summary.
 */
export const sessionForTurn = Effect.fnUntraced(function* (
  live: LiveSession,
  request: TurnRequest,
  size: Size,
  carried: number,
) {
  const { vision } = request.setup
  const marks = marksOf(request)
  // A run that starts past the mark could not be made any shorter.
  const blocking = size.total > marks.blocking ? marks.limit : ceilingOf(marks, size)
  const run = yield* FiberSet.makeRuntimePromise<ByokProxy | Settings>()
  let imageWeight = carried
  let state: "running" | "paused" | "ended" = "running"
  let results: Array<UserRow> = []

  const scalable = <A extends Pick<ToolOutput, "text" | "images">>(message: A) => {
    const kept = withoutHugeImages(message)
    live.countLeftOut((message.images?.length ?? 0) - (kept.images?.length ?? 0))
    return kept
  }

  const wouldOverfill = async ({ text, images }: ToolOutput) => {
    const before = imageWeight
    imageWeight += weightOf(images)
    results.push({ role: "user", text, images })
    if (live.gauge.isClogged() || (before <= imageAllowance && imageWeight > imageAllowance)) return true
    if (live.gauge.atMost() + bytesOf(results) <= blocking) return false
    return run(measure(request, live, results, blocking)).then(
      ({ total }) => total > blocking,
      () => false,
    )
  }

  const attend = (holder: Holder) =>
    live.attend({
      ...holder,
      signal: (signal) => {
        if (signal?._tag === "Message") results = []
        holder.signal(signal?._tag === "Idle" && state === "paused" ? { ...signal, full: true } : signal)
      },
      callTool: async (call) => {
        const given = await holder.callTool(call)
        // The runtime drops a tool's images without a word unless it knows that the model sees them.
        const output = vision ? scalable(given) : withoutImages(given, "blind")
        if (output.endsTurn) state = "ended"
        if (!(await wouldOverfill(output)) || state !== "running") return output
        state = "paused"
        return { ...output, endsTurn: true }
      },
    })

  const send: HeldSession["send"] = (message) =>
    Effect.suspend(() => {
      imageWeight += weightOf(message.images)
      const seen = vision === false ? withoutImages(message, "blind") : scalable(message)
      return live.sdk().send({ ...seen, goOn: message.goOn && live.awaitsReply })
    }).pipe(Effect.catchTag("SdkRefused", (error) => classify(error)))

  live.chargeTo(request.meter)
  yield* live.connect(request)
  yield* Effect.addFinalizer(() => Effect.sync(() => live.attend(undefined)))
  return { attend, send, lastRefusal: live.lastRefusal, imageWeight: () => imageWeight }
})
