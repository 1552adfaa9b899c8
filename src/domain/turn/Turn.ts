import { atOutputLimit, type LimitReached, ModelCallFailed } from "../failure/Failure.ts"
import type { AssistantRow, Row, ToolCall, ToolRow, Work } from "../history/Row.ts"
import type { Reply, Signal } from "../runtime/Signal.ts"
import type { Cost } from "./Charge.ts"
import { complete, type Draft, emptyDraft, endRound, extend } from "./Draft.ts"
import {
  cutOff,
  notRun,
  flawsIn,
  type Open,
  pendingIn,
  resultFor,
  type ToolRules,
  unansweredIn,
  waitingAmong,
  waits,
} from "./OpenCalls.ts"
import { addSpent, type Budget, limitReached, nothingSpent, type Spent, spentWith } from "./Spent.ts"
import type { TurnEvent, TurnResult } from "./TurnEvent.ts"
import { addUsage, noUsage, type Usage } from "./Usage.ts"

export interface Rules extends Budget {
  /** Each row is stored as it comes, and a reply that may be the last holds the result. */
  readonly once: boolean
  readonly tools: ReadonlyArray<ToolRules>
  /** The id under which a call waits for its decision. */
  readonly idFor: (callId: string) => string
  readonly cost: () => Cost
  /** For a call of one of Copilot's own tools. */
  readonly rulesFor?: ((call: ToolCall) => ToolRules | undefined) | undefined
}

/** The newest reply, and what has become of its calls. */
interface Latest extends Open {
  readonly isStored: boolean
  readonly started: ReadonlyArray<string>
  /** What the model is told about each call whose arguments are wrong. */
  readonly flaws: ReadonlyMap<string, string>
  /** The runtime's own ids of the calls that wait. It is given a made-up result for them, which must not count. */
  readonly deferred: ReadonlyArray<string>
}

/** A turn so far: a pure fold over its signals. */
export interface Turn extends Pick<TurnResult, "text" | "finishReason" | "usage" | "model"> {
  readonly draft: Draft
  /** A retry would send the reasoning again, so it is muted until the reply is complete. */
  readonly reasoning: "none" | "shown" | "muted"
  readonly lastCall: Usage | undefined
  /** Billed since the last reply. One that hits the output limit takes several calls. */
  readonly credits: number | undefined
  readonly spent: Spent
  /** What a reader of its rows would take it to have spent. */
  readonly spentByRows: Spent
  readonly repliedInRound: boolean
  readonly latest: Latest | undefined
  /** The model has given a reply with a word or a tool call in it. */
  readonly answered: boolean
  /** No tool has started and no text has gone out. */
  readonly replaySafe: boolean
}

/** A turn that has stored these replies, the last of which is `open`. */
export const turnAfter = (replies: ReadonlyArray<AssistantRow> = [], open?: Open, usage = noUsage): Turn => {
  const spent = replies.reduce(spentWith, nothingSpent)
  return {
    text: replies.at(-1)?.text ?? "",
    finishReason: open ? "tool-calls" : "stop",
    usage,
    model: replies.at(-1)?.model,
    draft: emptyDraft,
    reasoning: "none",
    lastCall: undefined,
    credits: undefined,
    spent,
    spentByRows: spent,
    repliedInRound: false,
    latest: open && { ...open, isStored: true, started: [], flaws: new Map(), deferred: [] },
    answered: replies.length > 0,
    replaySafe: replies.length === 0,
  }
}

export interface Step {
  readonly turn: Turn
  readonly events: ReadonlyArray<TurnEvent>
  /** Rows that are ready for the transcript, as one group. */
  readonly rows?: ReadonlyArray<Row> | undefined
  readonly failure?: LimitReached | undefined
}

/** The calls that have started, or are about to, and have no result yet. */
export const callsDue = ({ latest }: Pick<Turn, "latest">): ReadonlyArray<ToolCall> =>
  latest ? unansweredIn(latest).filter(({ id }) => !waits(latest.reply, id) || latest.started.includes(id)) : []

/** The model is not to be called again: it has had its last word, a tool has ended the turn, or a call waits. */
export const isOver = (turn: Turn): boolean => {
  if (!turn.latest || callsDue(turn).length > 0) return false
  const { reply, results } = turn.latest
  return reply.toolCalls.length === 0 || pendingIn(turn.latest).length > 0 || results.some(({ endsTurn }) => endsTurn)
}

const started = (turn: Turn, { id }: ToolCall): Step => {
  const { latest } = turn
  const call = latest && unansweredIn(latest).find((open) => open.id === id)
  if (!call || latest.started.includes(id) || latest.deferred.includes(id)) return { turn, events: [] }
  const next = { ...latest, started: [...latest.started, id] }
  return { turn: { ...turn, latest: next }, events: [{ _tag: "ToolStarted", call }] }
}

/** Unless a reply is stored ahead of its results, they are all one group. */
const finished = (turn: Turn, callId: string, toResult: (call: ToolCall) => ToolRow): Step => {
  const { latest: before } = turn
  const call = before && unansweredIn(before).find(({ id }) => id === callId)
  if (!call || before.deferred.includes(callId)) return { turn, events: [] }
  const result = toResult(call)
  const latest = { ...before, results: [...before.results, result] }
  const events = [{ _tag: "ToolFinished", result } as const]
  if (latest.isStored) return { turn: { ...turn, latest }, events, rows: [result] }
  if (callsDue({ latest }).length > 0) return { turn: { ...turn, latest }, events }
  const inCallOrder = latest.reply.toolCalls.flatMap(({ id }) => latest.results.filter((row) => row.callId === id))
  return { turn: { ...turn, latest }, events, rows: [latest.reply, ...inCallOrder] }
}

const withResult = (reply: AssistantRow, { finishReason, usage }: Turn, rules: Rules, more?: object): AssistantRow => ({
  ...reply,
  result: { finishReason, usage, cost: rules.cost(), ...more },
})

/** A round counts as one step: at its first reply, or at its end if it has none. */
const spentWithRound = ({ spent, repliedInRound }: Turn): Spent =>
  repliedInRound ? spent : addSpent(spent, { steps: 1, credits: 0 })

const replied = (turn: Turn, message: Reply, rules: Rules): Step => {
  const [text, corrections] = complete(turn.draft, message.messageId, message.text)
  const flaws = flawsIn(message, rules.tools)
  const sound = message.toolCalls.filter(({ id }) => !flaws.has(id))
  const { pending, heldBack } = waitingAmong(
    sound,
    (call) => rules.tools.find(({ name }) => name === call.name) ?? rules.rulesFor?.(call),
  )
  const toolCalls = message.toolCalls.map((call) =>
    pending.includes(call.id) ? { ...call, id: rules.idFor(call.id) } : call,
  )
  const { model, lastCall: usage, credits } = turn
  const plain: AssistantRow = {
    role: "assistant",
    text,
    toolCalls,
    reasoning: message.reasoning,
    model,
    usage,
    ...(credits !== undefined && { credits }),
    ...(pending.length > 0 && { pending: pending.map(rules.idFor) }),
    ...(heldBack.length > 0 && { heldBack }),
  }
  const spent = spentWithRound(turn)
  // An earlier try under the same id may have rows too, which a resumed turn must not count.
  const addsUp = pending.length === 0 && spentWith(turn.spentByRows, plain).steps === spent.steps
  const reply = addsUp ? plain : { ...plain, spent }
  const isStored = rules.once || pending.length > 0
  const isEmpty = !text && toolCalls.length === 0
  const latest = { reply, results: [], isStored, started: [], flaws, deferred: [...pending, ...heldBack] }
  const next: Turn = {
    ...turn,
    text,
    finishReason: toolCalls.length > 0 ? "tool-calls" : turn.finishReason,
    draft: emptyDraft,
    reasoning: "none",
    // An empty reply is not stored, so the next one carries its cost.
    credits: isEmpty ? credits : undefined,
    spent,
    spentByRows: isEmpty ? turn.spentByRows : spent,
    repliedInRound: true,
    latest,
    answered: turn.answered || !isEmpty,
    replaySafe: turn.replaySafe && isEmpty,
  }
  const events = [...corrections, { _tag: "Replied", reply } as const]
  if (isEmpty || (!isStored && toolCalls.length > 0)) return { turn: next, events }
  const mayBeLast = rules.once && (toolCalls.length === 0 || pending.length > 0)
  return { turn: next, events, rows: [mayBeLast ? withResult(reply, next, rules) : reply] }
}

const billed = (turn: Turn, signal: Extract<Signal, { _tag: "Billed" }>, rules: Rules): Step => {
  const {
    call: { model, usage },
    millis,
    bySubAgent = false,
  } = signal
  const spent = addSpent(turn.spent, { steps: Number(bySubAgent), credits: signal.credits ?? 0 })
  const paid = { ...turn, spent, usage: addUsage(turn.usage, usage) }
  const events = [{ _tag: "ModelCalled", model, usage, millis } as const]
  // A sub-agent's calls are inside one tool call, which might otherwise never end.
  if (bySubAgent) return { turn: paid, events, failure: limitReached(rules, spent) }
  const credits = signal.credits === undefined ? turn.credits : (turn.credits ?? 0) + signal.credits
  const finishReason = /length|max_tokens/i.test(signal.finishReason ?? "") ? "length" : "stop"
  return { turn: { ...paid, model, credits, finishReason, lastCall: usage }, events }
}

/** The turn fails when the model still asks for tools in its last allowed call. Those tools have run. */
const roundEnded = (turn: Turn, rules: Rules): Step => {
  const spent = spentWithRound(turn)
  // The runtime also calls the model again for a steering message, and for a reply at the output limit.
  const counted = turn.repliedInRound && !isOver(turn) ? spent : { steps: spent.steps - 1, credits: -Infinity }
  const next = { ...turn, draft: endRound(turn.draft), spent, repliedInRound: false }
  return { turn: next, events: [], failure: limitReached(rules, counted) }
}

export const step = (turn: Turn, signal: Signal, rules: Rules): Step => {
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
    // A new session knows nothing of a reply that the last one left unfinished, and starts it again.
    case "RunStarted": {
      const draft = { ...emptyDraft, shown: turn.draft.shown }
      const reasoning = turn.reasoning === "none" ? "none" : "muted"
      return { turn: { ...turn, draft, reasoning, repliedInRound: false }, events: [] }
    }
    case "CallStarted":
    case "CutShort":
      return { turn: turn.latest?.reply.toolCalls.length === 0 ? { ...turn, latest: undefined } : turn, events: [] }
    case "Billed":
      return billed(turn, signal, rules)
    case "RoundEnded":
      return roundEnded(turn, rules)
    case "Message":
      return replied(turn, signal, rules)
    case "Steered": {
      const latest = isOver(turn) ? undefined : turn.latest
      return { turn: { ...turn, latest, replaySafe: false }, events: [signal], rows: [signal.message] }
    }
    // The runtime may go on with a reply of its own making, which no model call has paid for.
    case "Notice": {
      const latest = isOver(turn) ? undefined : turn.latest
      const rows = [{ role: "user", text: signal.text, notice: true } as const]
      return { turn: { ...turn, latest, lastCall: undefined }, events: [], rows }
    }
    case "ToolStarted":
      return started(turn, signal.call)
    case "ToolProgressed":
      return { turn, events: [signal] }
    case "ToolFinished":
      return finished(turn, signal.result.callId, () => signal.result)
    case "ToolClosed":
      return finished(turn, signal.callId, (call) => ({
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

/** For a turn that must run once, and has ended well with no reply that holds all of its result: an empty row that does. */
export const endMark = (turn: Turn, rules: Rules, work: Work, replyKey: string | undefined): ReadonlyArray<Row> => {
  const { latest, text, model } = turn
  if (!rules.once || pendingIn(latest).length > 0) return []
  const isHeld = latest?.reply.toolCalls.length === 0 && text !== ""
  if (isHeld && !work.changedFiles && !work.stoppedCommands) return []
  const more = { ...work, ...(isHeld && { replyKey }) }
  return [withResult({ role: "assistant", text: "", toolCalls: [], model }, turn, rules, more)]
}

/** What a turn that ends here still owes the transcript, so that no tool call is left without a result. */
export const leftovers = (turn: Turn, aborted: boolean, mayHaveRun: boolean): ReadonlyArray<Row> => {
  const [{ latest, draft }, due] = [turn, callsDue(turn).map(mayHaveRun ? cutOff : notRun)]
  if (latest && due.length > 0) return latest.isStored ? due : [latest.reply, ...latest.results, ...due]
  // After a failure the caller may try again, and half a reply would then stand beside the whole one.
  return aborted && draft.shown ? [{ role: "assistant", text: draft.shown, toolCalls: [], aborted }] : []
}
