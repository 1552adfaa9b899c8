import type { SessionHooks } from "@github/copilot-sdk"
import * as Predicate from "effect/Predicate"
import type { ToolDefinition } from "../../domain/Tool.ts"

/**
 * The hooks as the runtime gets them, with word of each that throws: the SDK goes on without it, and tells no one.
 * Those about our `tools` are left to the turn, which runs them for every call, however it comes about.
 */
export const watchedHooks = (
  hooks: SessionHooks,
  tools: ReadonlyArray<ToolDefinition>,
  onThrow: (hook: string, error: unknown) => void,
): SessionHooks =>
  new Proxy(
    { ...hooks },
    {
      get: (target, name) => {
        const hook: unknown = Reflect.get(target, name)
        if (typeof hook !== "function") return hook
        return async (input: unknown, ...rest: Array<unknown>): Promise<unknown> => {
          const tool = name !== "onPreMcpToolCall" && Predicate.hasProperty(input, "toolName") && input.toolName
          try {
            return tools.some((own) => own.name === tool)
              ? undefined
              : await Reflect.apply(hook, undefined, [input, ...rest])
          } catch (error) {
            onThrow(String(name), error)
            throw error
          }
        }
      },
    },
  )
