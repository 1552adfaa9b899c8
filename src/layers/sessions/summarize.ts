import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { inTier } from "../../domain/account/Model.ts"
import { classify, isUnplaced, refusesOrigin } from "../../domain/failure/classify.ts"
import { ModelCallFailed } from "../../domain/failure/Failure.ts"
import { makeJudge, type Verdict, withRefusal } from "../../domain/failure/judge.ts"
import { countWithin, halve, type Passage } from "../../domain/history/History.ts"
import { bytesOf, type Message, withoutOrigin } from "../../domain/history/Message.ts"
import { quoteHistory } from "../../domain/history/quote.ts"
import type { Signal } from "../../domain/runtime/Signal.ts"
import type { Compaction } from "../../domain/turn/TurnEvent.ts"
import { RuntimeLost, type SessionSetup } from "../../services/CopilotSdk.ts"
import { type SessionRequest, SessionUnavailable } from "../../services/Sessions.ts"
import { Settings } from "../../services/Settings.ts"
import { unlessSilent, unlessStalled } from "../../waits/timeLimit.ts"
import { bytesPerToken } from "./gauge.ts"
import { type LiveSession, openSession } from "./LiveSession.ts"
import { isNear, marksOf, tokensOf } from "./measure.ts"
import { recentOf, sendingAside } from "./Recent.ts"

/** What the runtime's own request for a summary takes. Past the limit it would drop messages, and tell no one. */
const requestTokens = 1500

const promptedRequest =
  "Write a detailed summary of this conversation, for someone who must go on with it and will see nothing else. " +
  "Keep every instruction, decision, name, number and open task. Reply with the summary alone."

const refused = (detail: string) => new SessionUnavailable({ reason: "refused", detail })

const ask = Effect.fnUntraced(function* (
  live: LiveSession,
  { choices }: SessionSetup,
  instructions: string | undefined,
  tokensBefore: number,
) {
  // The runtime cannot summarize a history that it does not hold, nor with `auto`.
  const inPrompt = live.missed.length > 0 || choices !== undefined
  const outcome = yield* Deferred.make<Compaction | undefined, Verdict["error"]>()
  const end = (result: Effect.Effect<Compaction | undefined, Verdict["error"]>) => Deferred.doneUnsafe(outcome, result)
  const judge = makeJudge(live.lastRefusal, (yield* Settings).rateLimitWaitSeconds)
  const clock = yield* Clock.Clock
  let [ended, isBilled]: [Extract<Signal, { _tag: "CompactionEnded" }> | undefined, boolean] = [undefined, false]
  const signal = (next: Signal | undefined) => {
    const verdict = next && judge(next, clock.currentTimeMillisUnsafe())
    if (verdict?.patienceMillis === 0) end(verdict.error)
    // The runtime takes even a filter's notice for a summary, and may report that before it reports how the call ended.
    if (next?._tag === "CompactionEnded") ended = next
    isBilled ||= next?._tag === "SummaryBilled"
    if (ended && (isBilled || !ended.calledModel)) end(Effect.succeed(ended.compaction))
    if (next?._tag !== "Message" || !inPrompt) return
    const tokensAfter = Math.ceil(Buffer.byteLength(next.text) / bytesPerToken)
    end(Effect.succeed({ summary: next.text, tokensBefore, tokensAfter, messagesRemoved: 0 }))
  }
  const fork = yield* FiberSet.makeRuntime()
  let lastKeepAlive = 0
  const keptAlive = () => void (lastKeepAlive = clock.currentTimeMillisUnsafe())
  live.holder = { signal, keptAlive, log: (line) => void fork(line) }

  const text = [quoteHistory(live.missed), promptedRequest, instructions].filter(Boolean).join("\n\n")
  const start = inPrompt ? live.sdk.send({ text }) : live.sdk.compact(instructions)
  const compaction = yield* start.pipe(
    Effect.catchTag("SdkRefused", (error) => {
      const statusCode = Number(/rethrow: (\d{3}) /.exec(error.message)?.[1]) || undefined
      const failure = classify(withRefusal({ message: error.message, statusCode }, live.lastRefusal()))
      // Without a status, the words may be about the session.
      return Effect.fail(failure.reason === "transient" && !failure.status ? refused(error.message) : failure)
    }),
    Effect.andThen(Deferred.await(outcome)),
    // The runtime would go on after a failed call, and after an overflow without the oldest messages.
    Effect.raceFirst(Effect.andThen(Deferred.await(outcome), Effect.never)),
    Effect.raceFirst(Effect.andThen(live.runtime.lost, new RuntimeLost({ replaySafe: true }))),
    unlessSilent(() => lastKeepAlive),
  )
  return compaction?.summary.trim() ? compaction : yield* refused("the compaction did not succeed. Try again.")
})

/** One request, on a session of its own. If the messages do not fit, it gives the share of them that would. */
const summarizeOnce = Effect.fnUntraced(function* (
  request: SessionRequest,
  messages: ReadonlyArray<Message>,
  { limit, instructions }: SummaryOptions,
  forbidsTools: boolean,
) {
  // The runtime refuses to summarize a single message.
  const filler: Array<Message> = messages.length > 1 ? [] : [{ role: "assistant", text: "…", toolCalls: [] }]
  const live = yield* openSession(request, [...messages, ...filler])
  const { fixed, history } = yield* unlessStalled(tokensOf(live))
  const room = limit - fixed - requestTokens - Buffer.byteLength(instructions ?? "")
  if (history > room) return { tokens: fixed + history, share: (0.95 * room) / history }

  live.meter = (call) => request.meter({ ...call, summary: true })
  let hasStrayed = false
  const onStrayCall = forbidsTools ? undefined : () => void (hasStrayed = true)
  yield* live.connect(request, { ...sendingAside(request, yield* recentOf(request)), onStrayCall })
  const compaction = yield* ask(live, request.setup, instructions, fixed + history).pipe(
    Effect.catchIf(
      (error) =>
        hasStrayed ||
        (error instanceof ModelCallFailed &&
          (error.reason === "context-overflow" || (isUnplaced(error) && isNear(marksOf(request), fixed + history)))),
      () => Effect.succeed(undefined),
    ),
  )
  return { tokens: fixed + history, share: 0.5, compaction, hasStrayed }
}, Effect.scoped)

/** The session's config for a summary. It has the turns' instructions and tools, so that the prompt cache serves it. */
const setupFor = ({ setup, conversation }: SessionRequest): SessionSetup => {
  if (!setup.choices) return setup
  const { chosen } = conversation.known()
  const named = setup.choices.find(({ id }) => !chosen || id === chosen.model)
  // A Free or Student plan can name no model. `auto` is then asked in a prompt, which it must not answer with a tool.
  if (!named) return { ...setup, tools: [], agent: undefined, asksUser: false }
  const { promptLimit } = inTier(named, setup.contextTier)
  // The runtime drops an effort that `auto`'s choice lacks.
  const reasoningEffort = named.efforts.includes(setup.reasoningEffort ?? "") ? setup.reasoningEffort : undefined
  return { ...setup, model: named.id, promptLimit, choices: undefined, autoTier: undefined, reasoningEffort }
}

export interface SummaryOptions {
  /** The most tokens of one request. */
  readonly limit: number
  readonly instructions?: string | undefined
}

/** One summary of all the passages. What one request cannot hold goes into the next, behind the summary so far. */
export const summarize = Effect.fnUntraced(function* (
  given: SessionRequest,
  passages: ReadonlyArray<Passage>,
  options: SummaryOptions,
) {
  const request = { ...given, hooks: undefined, setup: setupFor(given) }
  const limit = Math.min(options.limit, request.setup.promptLimit || Infinity)

  let rest: ReadonlyArray<Pick<Passage, "messages">> = passages
  let soFar: Compaction | undefined
  let [bytes, tokensBefore, forbidsTools] = [Infinity, 0, false]
  for (;;) {
    const head: Array<Message> = soFar ? [{ role: "summary", text: soFar.summary }] : []
    const count = Math.max(1, countWithin(rest, bytes - bytesOf(head)))
    const taken = rest.slice(0, count).flatMap(({ messages }) => messages)
    const once = (messages: ReadonlyArray<Message>) =>
      summarizeOnce(request, [...head, ...messages], { ...options, limit }, forbidsTools)
    const { tokens, share, compaction, hasStrayed } = yield* Effect.catchIf(
      once(taken),
      (error) => error instanceof ModelCallFailed && refusesOrigin(error),
      () => once(taken.map(withoutOrigin)),
    )
    tokensBefore ||= tokens
    // What a model says beside a tool call is no summary.
    if (hasStrayed) {
      forbidsTools = true
      continue
    }

    if (compaction) {
      soFar = { ...compaction, tokensBefore, messagesRemoved: (soFar?.messagesRemoved ?? 0) + taken.length }
      rest = rest.slice(count)
      if (rest.length === 0) return soFar
      continue
    }
    bytes = bytesOf([...head, ...taken]) * share
    if (count > 1) continue
    const halves = share > 0 && halve(taken)
    if (!halves) return yield* refused("the model's window has no room for a summary. Use a model with a larger one.")
    rest = [...halves.map((half) => ({ messages: [half] })), ...rest.slice(1)]
  }
})
