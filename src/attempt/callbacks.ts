import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { AttemptInput } from "../domain/Attempt.ts"
import { askPolicy, rejectAllPolicy } from "../domain/Permission.ts"
import { noAnswer, readAnswer } from "../domain/Question.ts"
import type { Holder } from "../services/Sessions.ts"
import { ToolBridge } from "../services/ToolBridge.ts"
import type { Inbox } from "./inbox.ts"

/** What the session calls during a turn. Tool calls and questions are fibers of the scope, and end with it. */
export const openCallbacks = Effect.fnUntraced(function* <R>(input: AttemptInput<R>, inbox: Inbox) {
  const { onQuestion, permissionPolicy = rejectAllPolicy } = input
  const run = onQuestion && (yield* FiberSet.makeRuntimePromise<R>())

  return {
    signal: inbox.signal,
    sent: (message) => inbox.put({ _tag: "Sent", message }),
    callTool: yield* (yield* ToolBridge).open(input.tools ?? [], inbox.signal),
    permit: (request) => askPolicy(permissionPolicy, request),
    ask: async (question) =>
      run?.(Effect.suspend(() => onQuestion?.(question) ?? Effect.succeed(""))).then(
        (typed) => readAnswer(question, typed),
        () => noAnswer,
      ) ?? noAnswer,
  } satisfies Holder
})
