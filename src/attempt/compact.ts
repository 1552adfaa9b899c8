import * as Effect from "effect/Effect"
import { openToSummarize } from "../conversation/Conversation.ts"
import type { CompactInput } from "../domain/turn/Attempt.ts"
import { nothingToCompact, Sessions } from "../services/Sessions.ts"
import { type Bill, withBill } from "./bill.ts"
import { makeRuntimes } from "./setup.ts"
import { signIn } from "./signIn.ts"
import { runTask } from "./task.ts"

const summarize = Effect.fnUntraced(function* <R>(
  { instructions, unlessJustCompacted = false, ...input }: CompactInput<R>,
  bill: Bill,
) {
  const account = yield* signIn(input)
  const { conversation, history, isEmpty } = yield* openToSummarize(
    { id: input.conversation, home: account.home },
    input.model,
  )
  if (isEmpty) return yield* nothingToCompact()

  const [sessions, runtimes] = [yield* Sessions, makeRuntimes(input, account.identity, bill, [])]
  const { endpoint, onCompaction, cacheRetention } = input
  const request = { conversation, history, endpoint, onCompaction, cacheRetention }
  return yield* runtimes.lease.pipe(
    Effect.flatMap((runtime) => sessions.compact({ ...request, ...runtime }, { instructions, unlessJustCompacted })),
    Effect.scoped,
    Effect.retry({ while: runtimes.replaces }),
    account.withRenewal,
  )
}, Effect.scoped)

export const compact = <R = never>(input: CompactInput<R>) =>
  withBill(input, (bill) => runTask(summarize(input, bill))).pipe(
    Effect.annotateLogs("conversation", input.conversation),
    Effect.withSpan("compact"),
  )
