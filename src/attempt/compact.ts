import * as Effect from "effect/Effect"
import type { CompactInput } from "../domain/Attempt.ts"
import { Auth } from "../services/Auth.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { nothingToCompact, Sessions } from "../services/Sessions.ts"
import { Transcript } from "../services/Transcript.ts"
import { claimConversation } from "./claim.ts"
import { historyOf, unlessHung } from "./history.ts"
import { leaseWithSetup } from "./setup.ts"
import { type Tab, withTab } from "./tab.ts"
import { runTask } from "./task.ts"

const summarize = Effect.fnUntraced(function* (
  { instructions, unlessJustCompacted = false, ...input }: CompactInput,
  tab: Tab,
) {
  const identity = yield* (yield* Auth).resolve(input)
  const conversation = { id: input.conversation, home: identity.home }
  const claim = yield* claimConversation(conversation)
  const { summary, epoch } = claim.get()

  const page = yield* unlessHung((yield* Transcript).read(conversation, { from: summary?.entry }))
  if (page.entries.length === 0) return yield* nothingToCompact()
  const memory = (yield* SentMessages).of(conversation, epoch)
  const history = Effect.sync(() => historyOf({ conversation, claim, memory }, page))

  const { lease, setup } = yield* leaseWithSetup(input, identity, [])
  const meter = yield* tab.meterFor(lease, identity)
  const { endpoint, onCompaction } = input
  const request = { conversation, claim, lease, identity, setup, history, endpoint, onCompaction, meter }
  return yield* (yield* Sessions).compact(request, { instructions, unlessJustCompacted })
}, Effect.scoped)

/** Has the model summarize the conversation. Later turns start from the summary, and the transcript stays whole. */
export const compact = Effect.fn("compact")((input: CompactInput) =>
  withTab(input, (tab) => runTask(summarize(input, tab))).pipe(Effect.annotateLogs("conversation", input.conversation)),
)
