import type { SessionHooks } from "@github/copilot-sdk"
import * as Predicate from "effect/Predicate"
import type { ToolDefinition } from "../../domain/turn/Tool.ts"
import { wellFormed } from "../sdk/wellFormed.ts"

/**
 * The hooks as the runtime gets them. One that throws is reported, since the SDK would go on and tell no one.
 * Those about our `tools` are left to the turn, which runs them for every call, however it comes about.
 */
export const watchedHooks = (
  hooks: SessionHooks,
  tools: ReadonlyArray<ToolDefinition>,
  running: Set<Promise<unknown>>,
  onThrow: (hook: string, error: unknown) => void,
): SessionHooks => {
  const watched = (name: string, hook: Function) => async (input: unknown, invocation: unknown) => {
    const tool = name !== "onPreMcpToolCall" && Predicate.hasProperty(input, "toolName") && input.toolName
    if (tools.some((own) => own.name === tool)) return undefined
    const call = Promise.try(() => hook(input, invocation)).then(wellFormed, (error) => onThrow(name, error))
    running.add(call)
    return call.finally(() => running.delete(call))
  }
  return Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, hook && watched(name, hook)]))
}
