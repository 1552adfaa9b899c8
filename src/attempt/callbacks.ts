import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { AttemptInput } from "../domain/Attempt.ts"
import { textLimitBytes } from "../domain/Limits.ts"
import { clip } from "../domain/Message.ts"
import { askPolicy, type PermissionPolicy, rejectAllPolicy } from "../domain/Permission.ts"
import { noAnswer, readAnswer } from "../domain/Question.ts"
import type { Tool } from "../domain/Tool.ts"
import { logCrash } from "../services/log.ts"
import type { Holder } from "../services/Sessions.ts"
import { ToolBridge } from "../services/ToolBridge.ts"
import { asCallback } from "../waits/Task.ts"
import type { Inbox } from "./inbox.ts"

/** Makes a tool wait for `ready`. If the tool interrupts itself, `onInterrupt` is told, so that the turn can end too. */
export const asTurnRunsIt = <R>(
  tool: Tool<R>,
  ready: Effect.Effect<void>,
  onInterrupt: (cause: Cause.Cause<never>) => void,
): Tool<R> => ({
  ...tool,
  run: (call, progress) =>
    Effect.andThen(
      ready,
      asCallback(() => tool.run(call, progress)),
    ).pipe(Effect.onError((cause) => Effect.sync(() => Cause.hasInterruptsOnly(cause) && onInterrupt(cause)))),
})

/** What the session calls during a turn. Tool calls and questions are fibers of the scope, and end with it. */
export const openCallbacks = Effect.fnUntraced(function* <R>(input: AttemptInput<R>, inbox: Inbox) {
  const { onQuestion, permissionPolicy = rejectAllPolicy, tools = [] } = input
  const run = yield* FiberSet.makeRuntimePromise<R>()
  const log = (line: Effect.Effect<void>) => void run(line).catch(() => undefined)
  // In a turn that must run once, a call is in the transcript before its tool starts.
  const ready = input.once ? inbox.caughtUp : Effect.void
  const onInterrupt = (cause: Cause.Cause<never>) => inbox.put({ _tag: "Interrupted", cause })
  const runTool = yield* (yield* ToolBridge).open(
    tools.map((tool) => asTurnRunsIt(tool, ready, onInterrupt)),
    inbox.signal,
  )

  const policy: PermissionPolicy = async (request) => {
    if (input.once) await run(ready)
    const answer = permissionPolicy(request)
    return Effect.isEffect(answer) ? run(asCallback(() => answer)) : answer
  }

  return {
    signal: inbox.signal,
    keptAlive: inbox.keptAlive,
    sent: (message) => inbox.put({ _tag: "Sent", message }),
    log,
    callTool: async (call) => {
      const output = await runTool(call)
      // A result that passed an earlier steering message would start the next model call without it.
      const backlog = inbox.steeringBacklog()
      if (backlog) await run(backlog).catch(() => undefined)
      return output
    },
    permit: (request) => askPolicy(policy, request, (error) => log(logCrash("permissionPolicy")(Cause.die(error)))),
    ask: (question) =>
      asCallback(() => onQuestion?.(question) ?? Effect.succeed("")).pipe(
        Effect.map((typed) => readAnswer(question, clip(typed, textLimitBytes))),
        Effect.tapCause(logCrash("onQuestion")),
        (asking) => run(asking).catch(() => noAnswer),
      ),
  } satisfies Holder
})
