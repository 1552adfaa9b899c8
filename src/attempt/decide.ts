import type * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { withoutSession, withOwed, withStarted } from "../domain/Binding.ts"
import { cutOff, denied, type openCallsOf, resultFor, startOf, waits } from "../domain/OpenCalls.ts"
import { malformed } from "../domain/refusals.ts"
import type { ToolCall, ToolRow } from "../domain/Row.ts"
import type { Signal } from "../domain/Signal.ts"
import { withinLimits } from "../domain/sizes.ts"
import type { Tool } from "../domain/Tool.ts"
import { ToolBridge } from "../services/ToolBridge.ts"
import { asTurnRunsIt } from "./callbacks.ts"
import type { Entered } from "./history.ts"
import { makeKeys } from "./keys.ts"
import { payOwed } from "./stored.ts"
import { publisher } from "./telemetry.ts"
import type { TurnInput } from "./TurnInput.ts"

type Open = NonNullable<ReturnType<typeof openCallsOf>>

/** What becomes of each open call: it gets a result, it runs, or it goes on waiting. */
const planFor = <R>(
  { entry, reply, calls }: Open,
  started: ReadonlyArray<string>,
  { decisions = [] }: TurnInput<R>,
) => {
  const [results, toRun, pending] = [new Array<ToolRow>(), new Array<ToolCall>(), new Array<ToolCall>()]
  for (const call of calls) {
    const decision = decisions.find(({ id }) => id === call.id)
    if (!waits(reply, call.id) || started.includes(startOf(entry, call))) results.push(cutOff(call))
    else if (!reply.pending?.includes(call.id)) toRun.push(call)
    else if (!decision) pending.push(call)
    else if ("result" in decision) {
      const { text, isError = false } = withinLimits({ text: decision.result, isError: decision.isError })
      results.push(resultFor(call, text, isError))
    } else if (decision.approved) toRun.push(call)
    else results.push(denied(call, decision.reason))
  }
  return { results, pending, toRun: toRun.filter(({ id }) => pending.length === 0 || reply.pending?.includes(id)) }
}

/** Gives the open calls of a turn's last reply their results, as far as the decisions go. Gives those that still wait. */
export const decide = Effect.fnUntraced(function* <R>(
  input: TurnInput<R>,
  { conversation, claim }: Entered,
  turnId: string,
  open: Open,
) {
  const { results, toRun, pending } = planFor(open, claim.get().started ?? [], input)
  const tools = input.tools ?? []
  const missing = toRun.find((call) => !tools.some(({ name }) => name === call.name))
  if (missing && input.decisions) {
    const message = `The call ${missing.id} is to run, but there is no tool ${missing.name}. Pass the turn's tools again.`
    return yield* malformed(message)
  }
  const keys = makeKeys(conversation.id, turnId, yield* Clock.Clock)
  keys.afresh()
  const publish = publisher(input)
  const running = new Set<ToolCall>()

  /** Noted as owed in the same step, so that neither a failed write nor an interruption loses it. */
  const note = (result: ToolRow) => {
    const call = open.calls.find(({ id }) => id === result.callId)
    if (!call) return
    running.delete(call)
    claim.update(withOwed([keys.one(result)]))
    claim.update(withStarted(startOf(open.entry, call), false))
    claim.update(withoutSession)
  }
  const stored = payOwed(conversation, claim)
  yield* Effect.addFinalizer(() => Effect.sync(() => running.forEach((call) => note(cutOff(call)))))

  results.forEach(note)
  yield* stored
  yield* publish(results.map((result) => ({ _tag: "ToolFinished", result })))

  const news = yield* Queue.unbounded<Signal, Cause.Done>()
  const interrupted = yield* Deferred.make<never>()
  const storingItsStart = (tool: Tool<R>): Tool<R> => ({
    ...tool,
    run: (call, progress) =>
      Effect.suspend(() => {
        running.add(call)
        claim.update(withStarted(startOf(open.entry, call), true))
        return claim.save
      }).pipe(
        Effect.matchEffect({
          onFailure: ({ message }) => Effect.succeed({ text: `The tool did not run. ${message}`, isError: true }),
          onSuccess: () => (Queue.offerUnsafe(news, { _tag: "ToolStarted", call }), tool.run(call, progress)),
        }),
      ),
  })
  const onInterrupt = (cause: Cause.Cause<never>) => Deferred.doneUnsafe(interrupted, Effect.failCause(cause))
  const runTool = yield* (yield* ToolBridge).open(
    tools.map((tool) => storingItsStart(asTurnRunsIt(tool, Effect.void, onInterrupt))),
    (signal) => (signal._tag === "ToolFinished" && note(signal.result), Queue.offerUnsafe(news, signal)),
  )
  void Promise.all(toRun.map(runTool)).then(() => Queue.endUnsafe(news))

  const relay = Effect.fnUntraced(function* (signal: Signal) {
    if (signal._tag === "ToolFinished") yield* stored
    if (signal._tag === "ToolFinished" || signal._tag === "ToolStarted" || signal._tag === "ToolProgressed")
      yield* publish([signal])
  })
  yield* Effect.raceFirst(Deferred.await(interrupted), Stream.runForEach(Stream.fromQueue(news), relay))
  if (yield* Deferred.isDone(interrupted)) yield* Deferred.await(interrupted)
  return pending
}, Effect.scoped)
