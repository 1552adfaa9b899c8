import { addCost, noCost } from "./Charge.ts"
import { complete, type Draft, emptyDraft, endRound, extend } from "./Draft.ts"
import { atOutputLimit, ModelCallFailed } from "./Failure.ts"
import { cutOff, resultFor, unansweredIn, waits } from "./OpenCalls.ts"
import type { AssistantRow, Row, ToolCall, ToolRow } from "./Row.ts"
import type { Signal } from "./Signal.ts"
import type { TurnEvent, TurnResult } from "./TurnEvent.ts"
import { addUsage, noUsage, type Usage } from "./Usage.ts"

/** A turn so far: a pure fold over its signals. */
export interface Turn extends Omit<TurnResult, "replyKey" | "leftOut" | "rows"> {
  readonly draft: Draft
  /** A retry would send the reasoning again, so it is muted until the reply is complete. */
  readonly reasoning: "none" | "shown" | "muted"
  readonly lastCall: Usage | undefined
  /** Billed since the last reply. One that hits the output limit takes several calls. */
  readonly credits: number | undefined
  /** A reply whose tool calls are not all answered yet. */
  readonly open: { readonly reply: AssistantRow; readonly results: ReadonlyArray<ToolRow> } | undefined
  /** The model has given a reply with a word or a tool call in it. */
  readonly answered: boolean
  /** No tool has started and no text has gone out. */
  readonly replaySafe: boolean
}

export const emptyTurn: Turn = {
  text: "",
  finishReason: "stop",
  usage: noUsage,
  model: undefined,
  cost: noCost,
  draft: emptyDraft,
  reasoning: "none",
  lastCall: undefined,
  credits: undefined,
  open: undefined,
  answered: false,
  replaySafe: true,
}

export interface Step {
  readonly turn: Turn
  readonly events: ReadonlyArray<TurnEvent>
  /** Rows that are ready for the transcript, as one group. */
  readonly group?: ReadonlyArray<Row>
}

/** The calls that have started, or are about to. Those that wait for the caller get no result in this run. */
const unanswered = ({ open }: Turn): ReadonlyArray<ToolCall> =>
  open ? unansweredIn(open.reply, open.results).filter(({ id }) => !waits(open.reply, id)) : []

const answer = (turn: Turn, callId: string, toResult: (call: ToolCall) => ToolRow): Step => {
  const waiting = unanswered(turn)
  const call = waiting.find(({ id }) => id === callId)
  if (!turn.open || !call) return { turn, events: [] }
  const { reply } = turn.open
  const result = toResult(call)
  const results = [...turn.open.results, result]
  const events = [{ _tag: "ToolFinished", result } as const]
  if (waiting.length > 1) return { turn: { ...turn, open: { reply, results } }, events }
  const inCallOrder = reply.toolCalls.flatMap(({ id }) => results.filter((row) => row.callId === id))
  return { turn: { ...turn, open: undefined }, events, group: [reply, ...inCallOrder] }
}

const replied = (turn: Turn, message: Extract<Signal, { _tag: "Message" }>): Step => {
  const [text, corrections] = complete(turn.draft, message.messageId, message.text)
  const { toolCalls, reasoning, waiting } = message
  const { model, lastCall: usage, credits } = turn
  const reply: AssistantRow = {
    role: "assistant",
    text,
    toolCalls,
    reasoning,
    model,
    usage,
    ...(credits !== undefined && { credits }),
    ...waiting,
  }
  const isEmpty = !text && toolCalls.length === 0
  const next: Turn = {
    ...turn,
    text,
    finishReason: toolCalls.length > 0 ? "tool-calls" : turn.finishReason,
    ...(waiting && { pending: toolCalls.filter(({ id }) => waiting.pending?.includes(id)) }),
    draft: emptyDraft,
    reasoning: "none",
    // An empty reply is not stored, so the next one carries its cost.
    credits: isEmpty ? credits : undefined,
    answered: turn.answered || !isEmpty,
    replaySafe: turn.replaySafe && isEmpty,
  }
  const events = [...corrections, { _tag: "Replied", reply } as const]
  if (toolCalls.some(({ id }) => !waits(reply, id))) return { turn: { ...next, open: { reply, results: [] } }, events }
  return isEmpty ? { turn: next, events } : { turn: next, events, group: [reply] }
}

export const step = (turn: Turn, signal: Signal): Step => {
  switch (signal._tag) {
    case "Delta": {
      const [draft, events] = extend(turn.draft, signal.messageId, signal.delta)
      return { turn: { ...turn, draft, replaySafe: false }, events }
    }
    case "ReasoningDelta":
      return turn.reasoning === "muted"
        ? { turn, events: [] }
        : { turn: { ...turn, reasoning: "shown" }, events: [signal] }
    case "CallFailed":
      return { turn: turn.reasoning === "shown" ? { ...turn, reasoning: "muted" } : turn, events: [] }
    case "Billed": {
      const { model, usage, millis } = signal
      const cost = addCost(turn.cost, signal)
      const paid = { ...turn, cost, usage: addUsage(turn.usage, usage) }
      const events = [{ _tag: "ModelCalled", model, usage, millis } as const]
      if (signal.bySubAgent) return { turn: paid, events }
      const credits = signal.credits === undefined ? turn.credits : (turn.credits ?? 0) + signal.credits
      const finishReason = /length|max_tokens/i.test(signal.finishReason ?? "") ? "length" : "stop"
      return { turn: { ...paid, model, credits, finishReason, lastCall: usage }, events }
    }
    case "RoundEnded":
      return { turn: { ...turn, draft: endRound(turn.draft) }, events: [] }
    case "Message":
      return replied(turn, signal)
    case "ToolStarted":
    case "ToolProgressed":
      return { turn, events: [signal] }
    case "ToolFinished":
      return answer(turn, signal.result.callId, () => signal.result)
    case "ToolClosed":
      return answer(turn, signal.callId, (call) => ({
        ...resultFor(call, signal.text, signal.isError),
        ...(signal.images?.length && { images: signal.images }),
      }))
    default:
      return { turn, events: [] }
  }
}

/** The failure of a turn that has ended with no word and no tool call. */
export const emptyReply = ({ answered, replaySafe, finishReason }: Turn): ModelCallFailed | undefined => {
  if (answered) return undefined
  if (finishReason === "length") return atOutputLimit("the model reached its output limit before its first word")
  return new ModelCallFailed({ reason: "transient", detail: "the model's reply was empty", replaySafe })
}

/** A new session knows nothing of a reply that the last one left unfinished, and starts it again. */
export const onNewSession = (turn: Turn): Turn => ({ ...turn, draft: { ...emptyDraft, shown: turn.draft.shown } })

/** What a turn that ends here still owes the transcript, so that no tool call is left without a result. */
export const leftovers = (turn: Turn, aborted: boolean): ReadonlyArray<Row> => {
  if (turn.open) return [turn.open.reply, ...turn.open.results, ...unanswered(turn).map(cutOff)]
  // After a failure the caller may try again, and half a reply would then stand beside the whole one.
  return aborted && turn.draft.shown ? [{ role: "assistant", text: turn.draft.shown, toolCalls: [], aborted }] : []
}
