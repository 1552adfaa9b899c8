import * as Effect from "effect/Effect"
import { openToSummarize } from "../conversation/Conversation.ts"
import type { CompactInput } from "../domain/Attempt.ts"
import { Auth } from "../services/Auth.ts"
import { nothingToCompact, Sessions } from "../services/Sessions.ts"
import { makeRuntimes } from "./setup.ts"
import { type Tab, withTab } from "./tab.ts"
import { runTask } from "./task.ts"

const summarize = Effect.fnUntraced(function* (
  { instructions, unlessJustCompacted = false, ...input }: CompactInput,
  tab: Tab,
) {
  const identity = yield* (yield* Auth).resolve(input)
  const { conversation, history, isEmpty } = yield* openToSummarize({ id: input.conversation, home: identity.home })
  if (isEmpty) return yield* nothingToCompact()

  const [sessions, runtimes, { endpoint, onCompaction }] = [
    yield* Sessions,
    makeRuntimes(input, identity, tab, []),
    input,
  ]
  const request = { conversation, identity, history, endpoint, onCompaction }
  return yield* runtimes.lease.pipe(
    Effect.flatMap((runtime) => sessions.compact({ ...request, ...runtime }, { instructions, unlessJustCompacted })),
    Effect.scoped,
    Effect.retry({ while: runtimes.replaces }),
  )
}, Effect.scoped)

/** Has the model summarize the conversation. Later turns start from the summary, and the transcript stays whole. */
export const compact = Effect.fn("compact")((input: CompactInput) =>
  withTab(input, (tab) => runTask(summarize(input, tab))).pipe(Effect.annotateLogs("conversation", input.conversation)),
)
