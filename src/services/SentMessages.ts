import * as Context from "effect/Context"
import { makeMemory } from "../domain/Memory.ts"

/**
 * What the process remembers of its conversations. Each `layer()` has its own.
 * It is a reference and not a service, so that a graph that was built by hand has one too.
 */
export class SentMessages extends Context.Reference<SentMessages>()("copilot/SentMessages", {
  defaultValue: () => makeMemory(),
}) {}
