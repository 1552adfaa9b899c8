import type * as Redacted from "effect/Redacted"
import { makeCallMender } from "../../domain/brokenCalls.ts"
import { creditsIn } from "../../domain/Charge.ts"
import { withoutToken } from "../../domain/failure/scrub.ts"
import { type Joiner, makeJoiner } from "../../domain/replyParts.ts"
import { makeSentReader } from "../../domain/sent.ts"
import { decodeSignal, decodeSubAgentSignal, type SdkEvent, type Signal } from "../../domain/Signal.ts"
import { makeSummaryOrder } from "../../domain/summaryOrder.ts"
import { makeThinkTagReader } from "../../domain/thinkTags.ts"
import { logUnreadableEvent } from "../../services/log.ts"
import type { Holder, Meter } from "../../services/Sessions.ts"
import type { Gauge } from "./gauge.ts"

const scrubbed = (signal: Signal | undefined, token: Redacted.Redacted | undefined): Signal | undefined => {
  if (!signal || !("report" in signal) || !signal.report) return signal
  const { message, body } = signal.report
  const clean = { message: withoutToken(token, message), body: body && withoutToken(token, body) }
  return { ...signal, report: { ...signal.report, ...clean } }
}

/** Reads a session's events, and tells its holder what the model was sent and what has happened. */
export const makeEventReader = (session: {
  /** As in a message's `origin`. */
  readonly model: string
  readonly token: Redacted.Redacted | undefined
  readonly byok: boolean
  readonly gauge: Gauge
  readonly remembers: boolean
  readonly holder: () => Partial<Holder> | undefined
  readonly meter: () => Meter | undefined
}): Joiner => {
  const { holder } = session
  const unreadable = new Set<string>()
  const onUnreadable = (type: string) => {
    if (!unreadable.has(type)) holder()?.log?.(logUnreadableEvent(type))
    unreadable.add(type)
  }
  const readSent = makeSentReader(session.model)
  const readThinkTags = session.byok ? makeThinkTagReader() : undefined
  const summary = makeSummaryOrder()

  /** Calls are counted here, since a holder hears nothing once its run has failed or been stopped. */
  const metered = (signal: Signal | undefined): Signal | undefined => {
    const charge = signal && "call" in signal && "usage" in signal.call && session.meter()?.(signal.call)
    return charge && signal._tag === "Billed" ? { ...signal, credits: creditsIn(charge) } : signal
  }

  const read = (event: SdkEvent) => {
    const signal = metered(scrubbed(decodeSignal(event, onUnreadable, summary.isRunning()), session.token))
    const sent = readSent(signal)
    session.gauge.observe(signal, sent)
    if (session.remembers) for (const message of sent) holder()?.sent?.(message)
    for (const each of signal && readThinkTags ? readThinkTags(signal) : [signal]) holder()?.signal?.(each)
  }
  const joiner = makeJoiner((event) => summary.inOrder(event).forEach(read))
  const mended = makeCallMender(joiner.take)

  const take = (event: SdkEvent) => {
    if (event.agentId === undefined) return mended(event)
    // The reply that has started the sub-agent is complete.
    joiner.flush()
    const signal = metered(decodeSubAgentSignal(event, event.agentId))
    holder()?.signal?.(signal)
  }
  return { ...joiner, take }
}
