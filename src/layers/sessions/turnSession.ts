import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { classify } from "../../domain/failure/classify.ts"
import { bytesOf, withoutImages } from "../../domain/history/Message.ts"
import { quoteHistory } from "../../domain/history/quote.ts"
import type { UserRow } from "../../domain/history/Row.ts"
import { imageAllowance, weightOf } from "../../domain/history/Window.ts"
import { withoutHugeImages } from "../../domain/runtime/oversized.ts"
import type { ToolOutput } from "../../domain/turn/Tool.ts"
import type { ByokProxy } from "../../services/ByokProxy.ts"
import type { Outgoing } from "../../services/CopilotSdk.ts"
import type { HeldSession, TurnRequest } from "../../services/Sessions.ts"
import type { Settings } from "../../services/Settings.ts"
import type { LiveSession } from "./LiveSession.ts"
import { ceilingOf, marksOf, measure, type Size, withTail } from "./measure.ts"
import type { ModelLessons } from "./ModelLessons.ts"
import type { Sending } from "./sender.ts"

/** For a session that cannot go on from its history without a message. */
const nudge = { text: "Go on from where the conversation stopped.", images: undefined }

/**
 * A live session as one turn uses it. Images that the model cannot be given become notes,
 * and the run is paused when a tool's result would not fit, so that the turn can go on from a summary.
 */
export const sessionForTurn = Effect.fnUntraced(function* (
  live: LiveSession,
  request: TurnRequest,
  size: Size,
  sending: Sending,
) {
  const [{ vision }, marks, { gauge }] = [request.setup, marksOf(request), live]
  // A run that starts past the mark could not be made any shorter.
  const blocking = size.total > marks.blocking ? marks.limit : ceilingOf(marks, size)
  const runPromise = yield* FiberSet.makeRuntimePromise<ByokProxy | ModelLessons | Settings>()
  let state: "running" | "paused" | "ended" = "running"
  let results: Array<UserRow> = []

  const asSeen = <A extends Pick<ToolOutput, "text" | "images">>(given: A, seesImages: boolean | undefined) => {
    const seen = seesImages ? withoutHugeImages(given) : withoutImages(given, "blind")
    if (seesImages) live.imagesWithheld += (given.images?.length ?? 0) - (seen.images?.length ?? 0)
    live.imageWeight += weightOf(seen.images)
    return seen
  }

  const wouldOverfill = async ({ text, images }: ToolOutput) => {
    results.push({ role: "user", text, images })
    const isCrowded = live.imageWeight > imageAllowance && live.imageWeight - weightOf(images) <= imageAllowance
    if (isCrowded || gauge.isClogged()) return true
    if (gauge.atMost() + bytesOf(withTail(request, results)) <= blocking) return false
    const measured = await runPromise(measure(request, live, results, blocking)).catch(() => undefined)
    return measured !== undefined && measured.total > blocking
  }

  const send = (message: Outgoing) =>
    Effect.suspend(() => live.fit(asSeen(message, vision ?? true))).pipe(
      Effect.flatMap((fitted) => live.sdk.send(fitted)),
      Effect.catchTag("SdkRefused", (error) => classify(error)),
    )

  const run: HeldSession["run"] = (holder, how) => {
    live.holder = {
      ...holder,
      signal: (signal) => {
        if (signal?._tag === "Message") results = []
        // The end of a command would have the runtime call the model again.
        const endsRun = state !== "running" && (signal?._tag === "Idle" || signal?._tag === "Waiting")
        holder.signal(endsRun ? { _tag: "Idle", full: state === "paused" } : signal)
      },
      callTool: async (call) => {
        // The runtime drops a tool's images without a word unless it knows that the model sees them.
        const seen = asSeen(await holder.callTool(call), vision)
        if (seen.endsTurn) state = "ended"
        const overfills = await wouldOverfill(seen)
        const output = seen.images?.length ? await runPromise(live.fit(seen)).catch(() => seen) : seen
        if (!overfills || state !== "running") return output
        state = "paused"
        return { ...output, endsTurn: true }
      },
    }
    const { text, images } = request.prompt ?? nudge
    const goOn = !request.prompt && live.awaitsReply
    return send({
      ...how,
      text: [quoteHistory(live.missed), text].filter(Boolean).join("\n\n"),
      images,
      goOn,
      tail: request.tail,
    })
  }

  live.meter = request.meter
  yield* live.connect(request, sending)
  yield* Effect.addFinalizer(() => Effect.sync(() => (live.holder = undefined)))
  return { run, steer: (message: Outgoing) => send({ ...message, steering: true }) }
})
