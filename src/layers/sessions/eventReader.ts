import type * as Redacted from "effect/Redacted"
import { withoutToken } from "../../domain/failure/scrub.ts"
import { type Joiner, makeJoiner } from "../../domain/replyParts.ts"
import { makeSentReader } from "../../domain/sent.ts"
import { decodeSignal, type SdkEvent, type Signal } from "../../domain/Signal.ts"
import { makeSummaryOrder } from "../../domain/summaryOrder.ts"
import { makeThinkTagReader } from "../../domain/thinkTags.ts"
import { logUnreadableEvent } from "../../services/log.ts"
import type { Holder } from "../../services/Sessions.ts"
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
}): Joiner => {
  const { holder } = session
  const unreadable = new Set<string>()
  const onUnreadable = (type: string) => {
    if (!unreadable.has(type)) holder()?.log?.(logUnreadableEvent(type))
    unreadable.add(type)
  }
  const readSent = makeSentReader(session.model, onUnreadable)
  const readThinkTags = session.byok ? makeThinkTagReader() : undefined
  const summary = makeSummaryOrder()

  const read = (event: SdkEvent) => {
    const sent = readSent(event)
    const signal = scrubbed(decodeSignal(event, onUnreadable, summary.isRunning()), session.token)
    session.gauge.observe(event, sent, signal)
    if (session.remembers) for (const message of sent) holder()?.sent?.(message)
    for (const each of signal && readThinkTags ? readThinkTags(signal) : [signal]) holder()?.signal?.(each)
  }
  return makeJoiner((event) => summary.inOrder(event).forEach(read))
}
