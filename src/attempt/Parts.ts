import type { OpenConversation } from "../conversation/Conversation.ts"
import type { OpenAgent } from "./agent/open.ts"
import type { Bill } from "./bill.ts"
import type { Progress } from "./progress.ts"
import type { SignedIn } from "./signIn.ts"

/** What a turn has opened before it calls a tool or the model. */
export interface Parts<R> {
  readonly account: SignedIn<R>
  readonly bill: Bill
  readonly conversation: OpenConversation
  readonly agent: OpenAgent | undefined
  readonly progress: Progress<R>
}
