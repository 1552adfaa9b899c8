import type { OpenConversation } from "../conversation/Conversation.ts"
import type { OpenAgent } from "./agent/open.ts"
import type { Progress } from "./progress.ts"
import type { SignedIn } from "./signIn.ts"
import type { Tab } from "./tab.ts"

/** What a turn has opened before it calls a tool or the model. */
export interface Parts<R> {
  readonly account: SignedIn<R>
  readonly tab: Tab
  readonly conversation: OpenConversation
  readonly agent: OpenAgent | undefined
  readonly progress: Progress<R>
}
