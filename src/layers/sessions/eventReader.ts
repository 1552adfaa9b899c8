import type * as Redacted from "effect/Redacted"
import { makeProgressReader } from "../../domain/agent/toolProgress.ts"
import { withoutToken } from "../../domain/failure/scrub.ts"
import { makeCallMender } from "../../domain/runtime/brokenCalls.ts"
import { decodeSignal, decodeSubAgentSignal, type SdkEvent } from "../../domain/runtime/events.ts"
import { makeJoiner } from "../../domain/runtime/replyParts.ts"
import { makeSentReader } from "../../domain/runtime/sent.ts"
import type { Signal } from "../../domain/runtime/Signal.ts"
import { makeThinkTagReader } from "../../domain/runtime/thinkTags.ts"
import { type CallReport, type Charge, creditsIn } from "../../domain/turn/Charge.ts"
import { logUnreadableEvent } from "../../services/log.ts"
import type { Holder } from "../../services/Sessions.ts"
import type { Gauge } from "./gauge.ts"

/** Reads a session's events, and tells its holder what the model was sent and what has happened. */
export const makeEventReader = (session: {
  /** As in a message's `origin`. */
  readonly model: string
  readonly token: Redacted.Redacted | undefined
  readonly gauge: Gauge
  readonly remembers: boolean
  readonly holder: () => Partial<Holder> | undefined
  readonly meter: (call: CallReport) => Charge | undefined
}) => {
  const { holder, token } = session
  const unreadable = new Set<string>()
  const onUnreadable = (type: string) => {
    if (!unreadable.has(type)) holder()?.log?.(logUnreadableEvent(type))
    unreadable.add(type)
  }
  const readSent = makeSentReader(session.model)
  const readThinkTags = makeThinkTagReader()
  const readProgress = makeProgressReader()
  let isSummarizing = false

  /** Calls are counted here, since a holder hears nothing once its run has failed or been stopped. */
  const meteredAndScrubbed = (signal: Signal): Signal => {
    const charge = (signal._tag === "Billed" || signal._tag === "SummaryBilled") && session.meter(signal.call)
    if (charge && signal._tag === "Billed") return { ...signal, credits: creditsIn(charge) }
    if (!("report" in signal)) return signal
    const { message, body } = signal.report
    return {
      ...signal,
      report: { ...signal.report, message: withoutToken(token, message), body: body && withoutToken(token, body) },
    }
  }

  const tell = (signal: Signal) => {
    const sent = readSent(signal)
    session.gauge.observe(signal, sent)
    if (session.remembers) for (const message of sent) holder()?.sent?.(message)
    for (const each of readThinkTags(signal)) holder()?.signal?.(readProgress(each))
  }
  const read = makeCallMender(makeJoiner(tell))
  /** Says that the reply is complete, because the runtime is acting on it. */
  const flush = () => read({ _tag: "Acting" })

  const take = (event: SdkEvent) => {
    const { type, agentId } = event
    if (agentId !== undefined) flush()
    else isSummarizing = type === "session.compaction_start" || (isSummarizing && type !== "assistant.turn_start")
    const signal =
      agentId === undefined ? decodeSignal(event, onUnreadable, isSummarizing) : decodeSubAgentSignal(event, agentId)
    if (signal) read(meteredAndScrubbed(signal))
    else holder()?.signal?.(undefined)
  }
  return { take, flush }
}
