import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { isDeepStrictEqual } from "node:util"
import { malformed } from "../domain/failure/refusals.ts"
import { clip } from "../domain/history/Message.ts"
import type { ToolCall } from "../domain/history/Row.ts"
import { textLimitBytes } from "../domain/Limits.ts"
import { withinLimits } from "../domain/sizes.ts"
import { cutOff, needsApproval, type Open, planFor, unansweredIn, waits } from "../domain/turn/OpenCalls.ts"
import { noAnswer, readAnswer } from "../domain/turn/Question.ts"
import type { Tool, ToolOutput } from "../domain/turn/Tool.ts"
import { callsDue } from "../domain/turn/Turn.ts"
import type { SessionCallbacks } from "../services/CopilotSdk.ts"
import { logCrash } from "../services/log.ts"
import { ToolBridge, unlessItCrashes } from "../services/ToolBridge.ts"
import { asCallback } from "../waits/Task.ts"
import { makePermits } from "./agent/permits.ts"
import { makeResumedTools } from "./agent/resumed.ts"
import type { Parts } from "./Parts.ts"
import { makeToolHooks } from "./toolHooks.ts"
import type { TurnInput } from "./TurnInput.ts"

type Report = (progress: string) => void

/** A turn's tool calls and questions. Each is a fiber of the turn's scope, whether or not a runtime has asked for it. */
export const openCalls = Effect.fnUntraced(function* <R>(input: TurnInput<R>, parts: Parts<R>) {
  const { conversation, agent, progress } = parts
  const { absorb, turn, caughtUp, halt, asTool, toolsEnded } = progress
  const { onQuestion, tools = [], decisions = [] } = input
  const run = yield* FiberSet.makeRuntimePromise<R>()
  const log = (line: Effect.Effect<void>) => void run(line).catch(() => undefined)
  const toolOf = (call: ToolCall) => tools.find(({ name }) => name === call.name)
  /** The reply that an earlier run has left open. */
  const inherited = turn().latest?.reply
  const running = new WeakMap<ToolCall, Promise<ToolOutput>>()
  const place = { sessionId: conversation.ref.id, workingDirectory: input.workingDirectory ?? conversation.ref.home }

  // In a turn that must run once, a call is in the transcript before it starts.
  const ready = input.once ? caughtUp : Effect.void
  const permits = makePermits(input, agent, progress, run, log)
  const hooks = makeToolHooks(input.hooksConfig ?? {}, place, permits.permit)
  const resumed = agent && inherited ? yield* makeResumedTools(input, { ...parts, agent }, permits, inherited) : []
  const all = [...tools, ...resumed]

  type Allowed = Effect.Success<ReturnType<typeof hooks.before>>
  const runCall = Effect.fnUntraced(function* (tool: Tool<R>, { call, refusal, withContext }: Allowed, report: Report) {
    if (inherited && turn().latest?.reply === inherited) yield* conversation.noteStart(call)
    absorb({ _tag: "ToolStarted", call })
    if (refusal) return withContext({ text: refusal, isError: true })
    if (input.toolsWaitForEvents) yield* caughtUp
    const handling = asCallback(() => tool.run(call, report))
    return withContext(yield* hooks.after(call, yield* unlessItCrashes(tool, handling)))
  })

  /** The one way in which a tool runs. If it interrupts itself, as a workflow does when it suspends, so does the turn. */
  const asTurnRunsIt = (tool: Tool<R>): Tool<R> => ({
    ...tool,
    run: (call, report) =>
      Effect.andThen(ready, hooks.before(call)).pipe(
        Effect.flatMap((allowed) => asTool(runCall(tool, allowed, report))),
        Effect.tapError(() => toolsEnded),
        Effect.onError(halt),
        Effect.catch(() => Effect.interrupt),
      ),
  })
  const bridged = yield* (yield* ToolBridge).open(all.map(asTurnRunsIt), absorb)

  /** Remembers the work on a call of the newest reply, for the case that its runtime is lost. */
  const track = (isIt: (call: ToolCall) => boolean, work: Promise<ToolOutput>) => {
    const call = callsDue(turn()).find((due) => !running.has(due) && isIt(due))
    if (call) running.set(call, work)
    return work
  }

  const callTool: SessionCallbacks["callTool"] = async (call) => {
    const { flaws, deferred } = turn().latest ?? {}
    const flaw = flaws?.get(call.id)
    if (flaw !== undefined) return { text: flaw, isError: true }
    // The runtime cannot leave a call open, so it is given a result that ends its run.
    if (deferred?.includes(call.id)) return { text: "This call waits for a decision.", endsTurn: true }
    // A sub-agent's call is in no reply of the turn, so it could never be resumed.
    const [tool, { id, name, arguments: given }] = [toolOf(call), call]
    const isInReply = () => callsDue(turn()).some((due) => isDeepStrictEqual(due, { id, name, arguments: given }))
    if (tool?.needsApproval && !isInReply() && needsApproval(tool, call))
      return { text: "Only the main agent may make this call, which needs an approval.", isError: true }
    return track((due) => due.id === id, bridged(call))
  }

  const ask: SessionCallbacks["ask"] = (question) => {
    const answering = asCallback(() => onQuestion?.(question) ?? Effect.succeed("")).pipe(
      Effect.map((typed) => readAnswer(question, clip(typed, textLimitBytes))),
      Effect.tapCause(logCrash("onQuestion")),
      (asking) => run(asking).catch(() => noAnswer),
    )
    const output = answering.then(({ answer }) => ({ text: `User responded: ${answer}` }))
    void track(({ name }) => name === "ask_user", output)
    return answering
  }

  /** The result of a call that no runtime will ask for. Undefined if the call goes on waiting. */
  const resultOf = (open: Open, call: ToolCall): Effect.Effect<ToolOutput> | undefined => {
    if (open.reply === inherited) {
      const plan = planFor(open, call, decisions, conversation.hasStarted)
      if (typeof plan === "string") return plan === "run" ? Effect.promise(() => bridged(call)) : undefined
      if ("role" in plan) return Effect.succeed(plan)
      return Effect.map(hooks.after(call, { text: plan.result, isError: plan.isError }), withinLimits)
    }
    // The runtime was lost, and its own tools with it.
    if (waits(open.reply, call.id)) return undefined
    const work = running.get(call)
    if (toolOf(call)) return Effect.promise(() => work ?? callTool(call))
    return work
      ? Effect.promise(() => work).pipe(Effect.flatMap((answer) => hooks.after(call, answer)))
      : Effect.succeed(cutOff(call))
  }

  const close = (open: Open, call: ToolCall) =>
    Effect.map(
      resultOf(open, call) ?? Effect.undefined,
      (output) =>
        output && absorb({ ...output, _tag: "ToolClosed", callId: call.id, isError: output.isError ?? false }),
    )

  /** Gives the newest reply's open calls their results, as far as the decisions go. */
  const finish = Effect.gen(function* () {
    const { latest: open } = turn()
    if (!open) return
    const isApproved = (call: ToolCall) => planFor(open, call, decisions, conversation.hasStarted) === "run"
    const lacking =
      open.reply === inherited &&
      unansweredIn(open).find((call) => !all.some(({ name }) => name === call.name) && isApproved(call))
    if (lacking && input.decisions)
      return yield* malformed(
        `There is no tool ${lacking.name} for the call ${lacking.id}. Pass the turn's tools again.`,
      )
    yield* Effect.forEach(unansweredIn(open), (call) => close(open, call), { concurrency: "unbounded" })
    // A sub-agent's call is in no reply.
    yield* Effect.andThen(toolsEnded, ready)
  })

  return {
    finish,
    /** What a session calls. */
    forSession: (sessionId: string) => ((place.sessionId = sessionId), { callTool, ask, ...permits, log }),
  }
})

export type Calls<R> = Effect.Success<ReturnType<typeof openCalls<R>>>
