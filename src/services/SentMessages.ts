import * as Context from "effect/Context"
import type { Memory } from "../domain/history/Memory.ts"

/** What the process remembers of its conversations. Each `layer()` has its own. */
export class SentMessages extends Context.Service<SentMessages, Memory>()("copilot/SentMessages") {}
